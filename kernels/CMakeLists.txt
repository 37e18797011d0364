# Every kernel file outside cpu/ and cuda/ is compiled once for each target: see launch/target.h.
file(GLOB_RECURSE bodies CONFIGURE_DEPENDS *.cpp)
# These are host code, which a build without CUDA also needs, to count a GPU's work.
set(host_code pending_sums.cpp cuda/catalog.cpp)
list(TRANSFORM host_code PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM bodies ${host_code})

include(CheckCXXSourceRuns)
if(NOT DEFINED HEADROOM_AVX2)
  check_cxx_source_runs([[
    int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }
  ]] this_machine_has_avx2)
endif()
option(HEADROOM_AVX2 "Compile the CPU kernels for AVX2 and FMA" ${this_machine_has_avx2})

add_library(kernels_cpu OBJECT ${bodies})
target_link_libraries(kernels_cpu PRIVATE headroom_options OpenMP::OpenMP_CXX)
# No -fno flag changes a result; they let loops with comparisons and roots vectorise.
target_compile_options(kernels_cpu PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-math-errno
  -fno-trapping-math "$<$<BOOL:${HEADROOM_AVX2}>:-mavx2;-mfma>"
  # So do taking a test for an absent row out of even a long loop, and leaving rows' loops apart.
  "$<$<CXX_COMPILER_ID:GNU>:--param=max-unswitch-insns=400;-fno-loop-unroll-and-jam>")

add_library(headroom_kernels STATIC ${host_code})
target_link_libraries(headroom_kernels PUBLIC headroom_options PRIVATE kernels_cpu OpenMP::OpenMP_CXX)
target_compile_definitions(headroom_kernels PUBLIC HEADROOM_AVX2=$<BOOL:${HEADROOM_AVX2}>)

if(HEADROOM_HAS_CUDA)
  list(FILTER bodies EXCLUDE REGEX "/cpu/[^/]*$")
  foreach(body ${bodies})
    cmake_path(GET body STEM name)
    cmake_path(RELATIVE_PATH body BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    file(CONFIGURE OUTPUT cuda/${name}.cu CONTENT "#include \"${body}\"\n")
    target_sources(headroom_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cuda/${name}.cu)
  endforeach()
  file(GLOB overrides CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(headroom_kernels PRIVATE ${overrides})
  target_compile_options(headroom_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;-Wno-deprecated-gpu-targets>")
  # CMake knows nvcc's C++20 flag only from version 3.25.2, and the kernels do not need it.
  set_target_properties(headroom_kernels PROPERTIES CUDA_STANDARD 17)
  headroom_link_nvidia(headroom_kernels PUBLIC CUDA::cudart_static)
endif()

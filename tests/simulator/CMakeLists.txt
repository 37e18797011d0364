# The simulated GPU, and the program linked against it. docs/simulator.md describes both.
if(NOT lz4_FOUND OR NOT zstd_FOUND)
  message(FATAL_ERROR "The simulated GPU needs LZ4 and Zstandard; run launch/setup")
endif()

# simulator_part(FOLDER) builds one folder as objects, so that they are linked whole.
function(simulator_part folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(simulator_${folder} OBJECT ${sources})
  target_link_libraries(simulator_${folder} PRIVATE simulator_dependencies)
  # It is never installed, so it may use all that this processor has. Registers are plain bytes, and
  # a sum of a product is fused only where the PTX says so.
  target_compile_options(simulator_${folder} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3> -march=native
    $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mprefer-vector-width=512>
    -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)
  target_sources(simulator INTERFACE $<TARGET_OBJECTS:simulator_${folder}>)
endfunction()

add_library(simulator_dependencies INTERFACE)
target_link_libraries(simulator_dependencies INTERFACE
  headroom_io Boost::headers PkgConfig::openblas PkgConfig::lz4 PkgConfig::zstd)
target_include_directories(simulator_dependencies SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

add_library(simulator INTERFACE)
target_link_libraries(simulator INTERFACE simulator_dependencies)
simulator_part(card)
simulator_part(ptx)
simulator_part(libraries)

# runs_on_simulator(TARGET) links the stand-ins in place of NVIDIA's libraries.
function(runs_on_simulator target)
  target_link_libraries(${target} PRIVATE simulator)
  set_target_properties(${target} PROPERTIES HEADROOM_WITHOUT_NVIDIA ON CUDA_RUNTIME_LIBRARY None)
endfunction()

add_executable(headroom-sim)
target_link_libraries(headroom-sim PRIVATE headroom_cli)
runs_on_simulator(headroom-sim)
set_target_properties(headroom-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${PROJECT_BINARY_DIR}/tests/share SYMBOLIC)

add_executable(headroom-estimate estimate/main.cpp)
target_link_libraries(headroom-estimate PRIVATE headroom_bench)
runs_on_simulator(headroom-estimate)
set_target_properties(headroom-estimate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The simulator's own tests. Their kernels need only PTX.
headroom_test(simulator simulator/checks)
runs_on_simulator(simulator_test)
add_library(simulator_test_kernels OBJECT checks/planted_kernels.cu checks/arithmetic_kernels.cu)
target_include_directories(simulator_test_kernels PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(simulator_test_kernels PROPERTIES
  CUDA_STANDARD 17 CUDA_ARCHITECTURES 80-virtual UNITY_BUILD OFF)
target_link_libraries(simulator_test PRIVATE simulator_test_kernels)

find_path(CUTLASS_INCLUDE_DIR cute/tensor.hpp
  HINTS $ENV{HEADROOM_DEPS}/cutlass/include ${PROJECT_SOURCE_DIR}/.deps/cutlass/include)
target_compile_definitions(simulator_test PRIVATE
  HEADROOM_HAS_CUTLASS=$<BOOL:${CUTLASS_INCLUDE_DIR}>)
if(CUTLASS_INCLUDE_DIR)
  target_sources(simulator_test_kernels PRIVATE checks/cutlass_kernels.cu)
  target_include_directories(simulator_test_kernels SYSTEM PRIVATE ${CUTLASS_INCLUDE_DIR})
  target_compile_options(simulator_test_kernels PRIVATE --expt-relaxed-constexpr)
endif()

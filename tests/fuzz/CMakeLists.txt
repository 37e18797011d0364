# A project of its own, as libFuzzer needs Clang, and the readers need neither MPI nor OpenMP.
cmake_minimum_required(VERSION 3.22)
project(headroom_fuzz LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(HDF5 REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  fmt icu-uc libarchive libmpg123 libutf8proc libxxhash nlohmann_json sentencepiece sndfile soxr spdlog
  vorbisfile yaml-cpp zlib)

pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
include(../../cmake/protobuf.cmake)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/src/base/*.cpp ${root}/src/io/*.cpp
  ${root}/src/formats/*.cpp ${root}/src/data/audio/*.cpp ${root}/src/data/sources/*.cpp
  ${root}/src/data/text/*.cpp ${root}/src/data/store/hdf5_*.cpp)
list(FILTER sources EXCLUDE REGEX "/open_sources.cpp$") # It would bring the stores in.
foreach(name pickled_config vocabulary icefall/tokens nemo/yaml)
  list(APPEND sources ${root}/src/interop/${name}.cpp)
endforeach()

add_executable(fuzz main.cpp parsers.cpp data_parsers.cpp model_parsers.cpp ${sources})
target_include_directories(fuzz PRIVATE ${root} ${root}/src)
target_compile_definitions(fuzz PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz PRIVATE -O1 -gline-tables-only -ffp-contract=off ${sanitizers})
target_link_options(fuzz PRIVATE ${sanitizers})
target_link_libraries(fuzz PRIVATE headroom_protobuf HDF5::HDF5 PkgConfig::libraries)

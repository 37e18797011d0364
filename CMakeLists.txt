cmake_minimum_required(VERSION 3.22)
project(headroom VERSION 0.1.0 LANGUAGES C CXX)

set(HEADROOM_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
option(HEADROOM_TESTS "Build the tests" ON)
option(HEADROOM_WERROR "Treat compiler warnings as errors" OFF)
option(HEADROOM_UNITY "Compile each library as one file: faster afresh, slower after an edit" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Only the kernels gain from -O3; they ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/targets.cmake)
include(cmake/protobuf.cmake)

add_subdirectory(kernels)
# The rest spends most of its compile time in the same few headers. A library goes in whole, so
# that two private names which clash do so in every build.
set(CMAKE_UNITY_BUILD ${HEADROOM_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_subdirectory(src)
include(cmake/install.cmake)

if(HEADROOM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

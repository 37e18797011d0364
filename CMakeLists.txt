cmake_minimum_required(VERSION 3.22)
project(headroom VERSION 0.1.0 LANGUAGES C CXX)

set(HEADROOM_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
option(HEADROOM_TESTS "Build the tests" ON)
option(HEADROOM_WERROR "Treat compiler warnings as errors" OFF)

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

add_subdirectory(kernels)
add_subdirectory(src)
include(cmake/install.cmake)

if(HEADROOM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

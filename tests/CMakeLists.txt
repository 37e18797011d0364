include(GoogleTest)

add_library(test_support STATIC support/files.cpp)
target_link_libraries(test_support PUBLIC headroom_base GTest::gmock GTest::gtest)
target_compile_definitions(test_support PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

# headroom_test(NAME[/SUBFOLDER] LIBRARY...) builds that folder of tests as NAME_test.
function(headroom_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  string(REGEX REPLACE "/.*" "" name ${folder})
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} test_support GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endfunction()

headroom_test(base)
add_subdirectory(data)
add_subdirectory(sources)
headroom_test(cluster headroom_cluster)
headroom_test(device headroom_selftest)
headroom_test(graph headroom_selftest)
headroom_test(ops headroom_selftest headroom_checkpoint)
headroom_test(models headroom_selftest headroom_train)
headroom_test(decode headroom_decode PkgConfig::sndfile)
headroom_test(interop headroom_interop)
headroom_test(plan headroom_train)
headroom_test(train headroom_train)
headroom_test(report headroom_report headroom_train)

add_executable(pretraining_pass EXCLUDE_FROM_ALL peers/pretraining_pass.cpp)
target_link_libraries(pretraining_pass PRIVATE headroom_interop)
add_executable(optimizer_steps EXCLUDE_FROM_ALL peers/optimizer_steps.cpp)
target_link_libraries(optimizer_steps PRIVATE headroom_checkpoint)
add_executable(score_pairs EXCLUDE_FROM_ALL peers/score_pairs.cpp)
target_link_libraries(score_pairs PRIVATE headroom_decode)
add_executable(zipformer_pass EXCLUDE_FROM_ALL peers/zipformer_pass.cpp)
target_link_libraries(zipformer_pass PRIVATE headroom_train)

if(HEADROOM_HAS_CUDA)
  add_subdirectory(simulator)
  headroom_test(cuda headroom_selftest headroom_train PkgConfig::sndfile)
  target_sources(cuda_test PRIVATE cli/program.cpp)
  target_compile_definitions(cuda_test PRIVATE PROGRAM="$<TARGET_FILE:headroom>"
    SIMULATED_PROGRAM="$<TARGET_FILE:headroom-sim>" MPIRUN="${MPIEXEC_EXECUTABLE}")
  add_dependencies(cuda_test headroom headroom-sim)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
    ${CMAKE_CURRENT_SOURCE_DIR}/cuda/time-limits.cmake)
  foreach(name cuda ops models decode)
    runs_on_simulator(${name}_test)
  endforeach()

  add_executable(cudnn_plans EXCLUDE_FROM_ALL peers/cudnn_plans.cpp)
  target_link_libraries(cudnn_plans PRIVATE headroom_device)
  target_link_options(cudnn_plans PRIVATE LINKER:--wrap=cudnnBackendSetAttribute)
endif()

headroom_test(cli headroom_checkpoint PkgConfig::sndfile)
add_library(cluster_faults MODULE cli/faults/cluster_faults.cpp)
target_link_libraries(cluster_faults PRIVATE headroom_options ${CMAKE_DL_LIBS})
add_dependencies(cli_test headroom cluster_faults)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  ${CMAKE_CURRENT_SOURCE_DIR}/slurm/one-at-a-time.cmake)
target_compile_definitions(cli_test PRIVATE CLUSTER_FAULTS="$<TARGET_FILE:cluster_faults>"
  PROGRAM="$<TARGET_FILE:headroom>" MPIRUN="${MPIEXEC_EXECUTABLE}")
if(HEADROOM_HAS_CUDA)
  set_property(SOURCE cli/slurm_test.cpp
    PROPERTY COMPILE_DEFINITIONS SIMULATED_PROGRAM="$<TARGET_FILE:headroom-sim>")
  add_dependencies(cli_test headroom-sim)
endif()

add_library(failing_disk MODULE faults/preload/failing_disk.cpp)
target_link_libraries(failing_disk PRIVATE headroom_options ${CMAKE_DL_LIBS})
# It is also loaded where no sanitizer is ready.
target_compile_options(failing_disk PRIVATE -fno-sanitize=all)
target_link_options(failing_disk PRIVATE -fno-sanitize=all)
headroom_test(faults headroom_checkpoint PkgConfig::sndfile)
target_sources(faults_test PRIVATE cli/job.cpp cli/program.cpp)
target_compile_definitions(faults_test PRIVATE PROGRAM="$<TARGET_FILE:headroom>"
  FAILING_DISK="$<TARGET_FILE:failing_disk>" MPIRUN="${MPIEXEC_EXECUTABLE}")
add_dependencies(faults_test headroom failing_disk)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  ${CMAKE_CURRENT_SOURCE_DIR}/faults/time-limits.cmake)

add_test(NAME Manual.CommandsRunAsWritten
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual/run $<TARGET_FILE:headroom>)
add_test(NAME Package.TrainsWithoutTheBuild
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package ${PROJECT_BINARY_DIR})
set_tests_properties(Manual.CommandsRunAsWritten Package.TrainsWithoutTheBuild PROPERTIES TIMEOUT 900)

include(GoogleTest)

add_library(test_support STATIC support/files.cpp)
target_link_libraries(test_support PUBLIC headroom_formats GTest::gmock GTest::gtest)
target_compile_definitions(test_support PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

add_executable(short_clips support/program/short_clips.cpp)
target_link_libraries(short_clips PRIVATE test_support headroom_data PkgConfig::sndfile)
target_compile_options(short_clips PRIVATE -O0)
set(clips ${CMAKE_CURRENT_BINARY_DIR}/clips)
set(manifest ${PROJECT_SOURCE_DIR}/launch/demo-data/train.jsonl)
add_custom_command(OUTPUT ${clips}/clips.jsonl COMMAND short_clips ${manifest} ${clips}
  DEPENDS short_clips ${manifest} VERBATIM)
add_custom_target(clips DEPENDS ${clips}/clips.jsonl)

# For tests that start the program.
add_library(program_support STATIC support/program/job.cpp support/program/program.cpp
  support/program/small_models.cpp)
target_link_libraries(program_support PUBLIC test_support headroom_checkpoint PkgConfig::sndfile)
target_compile_definitions(program_support PUBLIC
  PROGRAM="$<TARGET_FILE:headroom>" MPIRUN="${MPIEXEC_EXECUTABLE}")
target_compile_definitions(program_support PRIVATE SHORT_CLIPS="${clips}")
target_compile_options(program_support PRIVATE -O0)

# headroom_test(NAME FOLDER LIBRARY...) builds a folder of tests as NAME_test.
function(headroom_test name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} test_support GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endfunction()

function(unit_test name)
  headroom_test(${name} unit/${name} ${ARGN})
endfunction()

function(integration_test name)
  headroom_test(${name} integration/${name} program_support ${ARGN})
  add_dependencies(${name}_test headroom clips)
endfunction()

# Gives CTest a script that sets the properties of tests, once it has found them.
function(test_properties script)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

unit_test(base)
unit_test(data headroom_data PkgConfig::sndfile)
unit_test(sources headroom_interop PkgConfig::archive PkgConfig::sndfile)
target_sources(sources_test PRIVATE fuzz/parsers.cpp fuzz/data_parsers.cpp fuzz/model_parsers.cpp)
unit_test(cluster headroom_cluster)
unit_test(device headroom_selftest)
unit_test(graph headroom_selftest)
unit_test(ops headroom_selftest)
unit_test(families headroom_selftest headroom_train)
unit_test(infer headroom_infer PkgConfig::sndfile)
unit_test(interop headroom_families)
unit_test(plan headroom_train)
unit_test(train headroom_train)
unit_test(report headroom_report headroom_train)

foreach(name encoder_pass ngram_scores optimizer_steps pretraining_pass score_pairs whisper_pass
    zipformer_pass)
  add_executable(${name} EXCLUDE_FROM_ALL peers/${name}.cpp)
  target_link_libraries(${name} PRIVATE headroom_train)
endforeach()

if(HEADROOM_HAS_CUDA)
  add_subdirectory(simulator)
  integration_test(cuda headroom_selftest headroom_train)
  target_compile_definitions(cuda_test PRIVATE SIMULATED_PROGRAM="$<TARGET_FILE:headroom-sim>"
    ESTIMATE_PROGRAM="$<TARGET_FILE:headroom-estimate>")
  add_dependencies(cuda_test headroom-sim headroom-estimate)
  test_properties(integration/cuda/time-limits.cmake)
  foreach(name cuda ops families infer)
    runs_on_simulator(${name}_test)
  endforeach()

  add_executable(cudnn_plans EXCLUDE_FROM_ALL peers/cudnn_plans.cpp)
  target_link_libraries(cudnn_plans PRIVATE headroom_device)
  target_link_options(cudnn_plans PRIVATE LINKER:--wrap=cudnnBackendSetAttribute)
endif()

integration_test(cli headroom_data)
add_library(cluster_faults MODULE integration/cli/faults/cluster_faults.cpp)
target_link_libraries(cluster_faults PRIVATE headroom_options ${CMAKE_DL_LIBS})
add_dependencies(cli_test cluster_faults)
target_compile_definitions(cli_test PRIVATE CLUSTER_FAULTS="$<TARGET_FILE:cluster_faults>")
add_executable(headroom-toy integration/cli/toy_family/family.cpp)
target_link_libraries(headroom-toy PRIVATE headroom_cli)
add_dependencies(cli_test headroom-toy)
target_compile_definitions(cli_test PRIVATE TOY_PROGRAM="$<TARGET_FILE:headroom-toy>")
test_properties(integration/slurm/one-at-a-time.cmake)
if(HEADROOM_HAS_CUDA)
  target_compile_definitions(cli_test PRIVATE SIMULATED_PROGRAM="$<TARGET_FILE:headroom-sim>")
  add_dependencies(cli_test headroom-sim)
endif()

integration_test(hub headroom_families Boost::headers PkgConfig::crypto)
integration_test(jobs headroom_data)
integration_test(network)
integration_test(onnx headroom_families)
target_compile_definitions(onnx_test PRIVATE ONNX_PYTHON="$ENV{HEADROOM_DEPS}/onnx/bin/python")
integration_test(streaming headroom_data)

add_library(failing_disk MODULE integration/faults/preload/failing_disk.cpp)
target_link_libraries(failing_disk PRIVATE headroom_options ${CMAKE_DL_LIBS})
# It is also loaded where no sanitizer is ready.
target_compile_options(failing_disk PRIVATE -fno-sanitize=all)
target_link_options(failing_disk PRIVATE -fno-sanitize=all)
integration_test(faults)
target_compile_definitions(faults_test PRIVATE FAILING_DISK="$<TARGET_FILE:failing_disk>")
add_dependencies(faults_test failing_disk)
test_properties(integration/faults/time-limits.cmake)

add_test(NAME Manual.CommandsRunAsWritten
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual/run $<TARGET_FILE:headroom>)
add_test(NAME Package.TrainsWithoutTheBuild
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package ${PROJECT_BINARY_DIR})
set_tests_properties(Manual.CommandsRunAsWritten Package.TrainsWithoutTheBuild PROPERTIES TIMEOUT 900)

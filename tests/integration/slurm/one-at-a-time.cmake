# Read by CTest. On cores that other tests keep busy, Open MPI now and then crashes in MPI_Init,
# and the job's restarts are then not those that a test counts.
foreach(test IN LISTS cli_test_TESTS)
  if(test MATCHES "^Slurm")
    set_tests_properties(${test} PROPERTIES RUN_SERIAL TRUE)
  endif()
endforeach()

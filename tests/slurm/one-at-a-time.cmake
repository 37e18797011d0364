# Read by CTest. Beside a second busy cluster, Open MPI now and then crashes in MPI_Init, and the
# job's restarts are then not those that a test counts.
foreach(test IN LISTS cli_test_TESTS)
  if(test MATCHES "^Slurm")
    set_tests_properties(${test} PROPERTIES RESOURCE_LOCK cluster)
  endif()
endforeach()

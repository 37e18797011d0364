# Read by CTest. A whole sweep or soak runs its command hundreds of times.
foreach(test IN LISTS faults_test_TESTS)
  if(DEFINED ENV{HEADROOM_LONG_TESTS} AND test MATCHES "^(Sweep|Soak)\\.")
    set_tests_properties(${test} PROPERTIES TIMEOUT 3600)
  endif()
endforeach()

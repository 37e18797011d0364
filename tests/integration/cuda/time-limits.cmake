# Read by CTest. In their long form, these take more than any other test may.
foreach(test IN LISTS cuda_test_TESTS)
  if(DEFINED ENV{HEADROOM_LONG_TESTS} AND test MATCHES "^Sweeps")
    set_tests_properties(${test} PROPERTIES TIMEOUT 7200 RUN_SERIAL TRUE)
  elseif(test MATCHES "LearnsTheSpokenDigits")
    set_tests_properties(${test} PROPERTIES TIMEOUT 1200 RUN_SERIAL TRUE)
  endif()
endforeach()

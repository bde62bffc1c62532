pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# latchpipe_test(NAME SOURCES...) adds a cmocka program. One that exits with 77 shows as skipped.
function(latchpipe_test name)
  add_executable(test_${name} ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE latchpipe PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "LATCHPIPE_TEST_DATA=${LATCHPIPE_TEST_DATA}")
endfunction()

latchpipe_test(misuse misuse.c)

# The public headers, alone. The example is compiled here so that it is linted.
add_library(public_users OBJECT abi.c ${PROJECT_SOURCE_DIR}/examples/track.c)
target_link_libraries(public_users PRIVATE latchpipe::latchpipe)
set(strict -Wall -Wextra -pedantic -Werror -fsyntax-only -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/abi.c)
latchpipe_command_test(headers_c ${CMAKE_C_COMPILER} -std=c11 ${strict})
latchpipe_command_test(headers_cxx ${CMAKE_C_COMPILER} -xc++ -std=c++11 ${strict})

# The installed product, the installed Python package, and the examples on each page of the manual.
latchpipe_command_test(installed python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/installed.py ${PROJECT_BINARY_DIR})
latchpipe_command_test(python sh -c "(python3 -m pip show --quiet latchpipe || exit 77) &&
  python3 -B -m pytest -ra -p no:cacheprovider \"$LATCHPIPE_SOURCE/python/tests\"")
set_tests_properties(installed python PROPERTIES LABELS external TIMEOUT 1200)
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page README.md ${pages})
  cmake_path(GET page STEM name)
  latchpipe_command_test(docs_${name} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/docs.py ${PROJECT_BINARY_DIR} ${page})
  set_tests_properties(docs_${name} PROPERTIES LABELS external)
endforeach()

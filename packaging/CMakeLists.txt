# What is installed. The Python package takes the component 'runtime' alone: the library and the program.

# The installed program finds the library from its own place, so the tree can be moved. It is linked apart from
# the build's: to leave room for rewriting a search path, CMake pads it with entries that mean the working folder.
add_executable(installed_cli $<TARGET_OBJECTS:latchpipe_cli>)
target_link_libraries(installed_cli PRIVATE cli_common latchpipe::latchpipe)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(installed_cli PROPERTIES OUTPUT_NAME latchpipe INSTALL_RPATH $ORIGIN/${bin_to_lib}
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(installed_cli latchpipe_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH_USE_LINK_PATH ON) # FFmpeg may be in a prefix of its own

install(TARGETS installed_cli COMPONENT runtime)
install(TARGETS latchpipe_shared EXPORT latchpipe
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(SKBUILD)
  return() # a wheel holds no symbolic links, so its library is the one file that SOVERSION names
endif()
set_target_properties(latchpipe_shared PROPERTIES VERSION ${PROJECT_VERSION})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/latchpipe TYPE INCLUDE COMPONENT development)

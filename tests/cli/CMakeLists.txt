latchpipe_test(command_line command_line.c)
latchpipe_command_test(exports python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/exports.py)
latchpipe_command_test(cameras python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/cameras.py)

add_executable(render_sample ${PROJECT_SOURCE_DIR}/data/render_sample.c)
target_link_libraries(render_sample PRIVATE m)
foreach(tool colmap pycolmap)
  latchpipe_command_test(reconstruction_${tool}
    python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/reconstruction.py ${tool} $<TARGET_FILE:render_sample>)
  set_tests_properties(reconstruction_${tool} PROPERTIES LABELS external)
endforeach()

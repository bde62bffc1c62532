# The sanitizers have an allocator of their own, and need more address space than the limits allow.
if(NOT LATCHPIPE_SANITIZE)
  add_library(fault_injector MODULE injector.c)
  target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  set_target_properties(fault_injector PROPERTIES C_VISIBILITY_PRESET default)
  latchpipe_command_test(injected_faults
    python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/injected.py $<TARGET_FILE:fault_injector>)
  latchpipe_command_test(real_faults python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/real.py)
endif()

add_library(test_support STATIC cases.c footage.c odd_streams.c reference.c sample_frames.c scene.c support.c support_gpu.c)
target_link_libraries(test_support PUBLIC latchpipe pictures PkgConfig::CMOCKA)

# A test that links this gets it in place of the driver.
add_library(mock_nvdec OBJECT mock_nvdec.c)
target_link_libraries(mock_nvdec PUBLIC test_support)

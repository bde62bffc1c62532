latchpipe_test(feature_file feature_file.c)
latchpipe_test(old_versions old_versions.c)

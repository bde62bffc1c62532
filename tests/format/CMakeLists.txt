latchpipe_test(feature_file feature_file.c)
latchpipe_test(old_versions old_versions.c)
latchpipe_test(changed_files changed_files.c)
latchpipe_test(fingerprints fingerprints.c)

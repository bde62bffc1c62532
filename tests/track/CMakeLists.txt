latchpipe_test(tracker tracker.c)
latchpipe_test(track_job job.c)
latchpipe_command_test(tracker_cuda test_tracker cuda)

latchpipe_test(images images.c)

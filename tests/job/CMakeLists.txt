latchpipe_test(keyframes keyframes.c)
latchpipe_test(masks masks.c)
latchpipe_test(resume resume.c)
latchpipe_test(streaming streaming.c)

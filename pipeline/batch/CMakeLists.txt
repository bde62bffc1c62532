target_sources(latchpipe PRIVATE batch.c dataset.c gpu_balancer.c task.c)

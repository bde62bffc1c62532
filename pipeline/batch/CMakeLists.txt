target_sources(latchpipe PRIVATE batch.c dataset.c earlier_output.c gpu_balancer.c task.c)

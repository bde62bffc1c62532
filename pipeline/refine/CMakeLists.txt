target_sources(latchpipe PRIVATE aligner.c files.c pairs.c refinement.c refiner.c store.c workers.c)

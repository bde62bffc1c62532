target_sources(latchpipe PRIVATE assessment.c captures.c colmap_program.c features.c mapping.c outputs.c reconstruct.c report.c
  self_calibration.c track_choice.c work_folder.c)

if(NOT LATCHPIPE_CUDA)
  target_sources(latchpipe PRIVATE no_cuda.c)
  return()
endif()

target_sources(latchpipe PRIVATE
  backend.cu
  colour.cu
  graph.cu
  describe.cu
  device.cu
  gpus.cu
  ingest.cu
  hamming.cu
  mask.cu
  matcher.cu
  pinned.cu
  shape.cu
  pyramid.cu
  response.cu
  select.cu
  slot.cu
  statistics.cu
  texture.cu
  upload.cu
)

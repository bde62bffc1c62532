if(NOT LATCHPIPE_CUDA)
  target_sources(latchpipe PRIVATE absent.c)
  return()
endif()

target_sources(latchpipe PRIVATE
  backend.cu
  chain.cu
  describe.cu
  device.cu
  gpus.cu
  ingest.cu
  match.cu
  matcher.cu
  pinned.cu
  pose.cu
  pyramid.cu
  response.cu
  select.cu
  slot.cu
  texture.cu
  upload.cu
)

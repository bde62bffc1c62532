# Run by CPack on the files that it is about to pack: Debian wants compressed man pages, and the licence under
# the name 'copyright'.
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
file(GLOB pages ${share}/man/man1/*.1)
foreach(page IN LISTS pages)
  execute_process(COMMAND gzip -9n ${page} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
file(RENAME ${share}/doc/latchpipe/LICENSE ${share}/doc/latchpipe/copyright)

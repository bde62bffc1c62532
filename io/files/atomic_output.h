/* An output that appears under its name only when it is whole, and that never costs the user another file.
 *
 * Bytes go to NAME.partial, which is locked against a second run, and a rename ends the work. Standard
 * output, pipes and devices are written directly. */
#ifndef LATCHPIPE_IO_FILES_ATOMIC_OUTPUT_H
#define LATCHPIPE_IO_FILES_ATOMIC_OUTPUT_H

#include "common/errors.h"
#include "io/files/overwrite_guard.h"
#include "io/files/paths.h"
#include "io/files/write_behind.h"

#include <latchpipe/file.h>
#include <sys/uio.h>

/* How to recognize an earlier result of the same kind, which may be replaced. */
typedef struct lp_file_kind {
    const char *noun;      /* for messages: "feature file" */
    const char *signature; /* at most 64 bytes that every such file has at `signature_offset` */
    int signature_offset;
} lp_file_kind;

typedef struct lp_atomic_output {
    int fd;
    char *name;       /* for messages */
    char *target;     /* the name with links followed; NULL when writing directly */
    char *partial;    /* NULL when writing directly, and once the file has its name */
    int64_t size;     /* of the partial file, which may hold an earlier run's bytes */
    int64_t written;  /* how much of that the system has; the rest is with `behind` */
    int64_t flushing; /* the bytes before this are already on their way to the disk */
    bool broken;      /* a write failed, so later ones must too: they would leave a gap */

    /* The owner may set this after the last truncation, if it does not move this struct or read the partial
     * file. Once that is large, a thread then writes it, and a later call reports a write that failed. */
    bool writes_behind;
    lp_write_behind *behind;
} lp_atomic_output;

/* Fails if something at the destination may not be replaced. lp_atomic_output_open checks this itself. */
latchpipe_status lp_atomic_output_check(const latchpipe_destination *destination, const lp_file_kind *kind,
                                        latchpipe_error *error);

/* Whether bytes for `path` go straight there, with no partial file. */
bool lp_atomic_output_is_direct(const char *path);

/* Opens the partial file and leaves its contents alone: call lp_atomic_output_truncate before writing.
 * lp_atomic_output_close is due whether or not this succeeds. */
latchpipe_status lp_atomic_output_open(lp_atomic_output *file, const latchpipe_destination *destination,
                                       const lp_file_kind *kind, const char *suffix, latchpipe_error *error);

/* Protects `inputs`, opens the partial file and empties it. */
latchpipe_status lp_atomic_output_create(lp_atomic_output *file, const latchpipe_destination *destination,
                                         const lp_file_kind *kind, const char *const *inputs,
                                         int64_t input_count, latchpipe_error *error);

latchpipe_status lp_atomic_output_truncate(lp_atomic_output *file, int64_t size, latchpipe_error *error);

/* Appends every part. `parts` is used up in the process. A signal whose handler lacks SA_RESTART ends a wait
 * for a pipe with LATCHPIPE_ERROR_STOPPED. */
latchpipe_status lp_atomic_output_write_parts(lp_atomic_output *file, struct iovec *parts, int count,
                                              latchpipe_error *error);
latchpipe_status lp_atomic_output_write(lp_atomic_output *file, const void *data, size_t size,
                                        latchpipe_error *error);

/* Waits until what was written is on the disk, then replaces some of the partial file's bytes. */
latchpipe_status lp_atomic_output_patch(lp_atomic_output *file, int64_t offset, const void *data, size_t size,
                                        latchpipe_error *error);

/* Waits until what was written is on the disk, then gives the file its name. */
latchpipe_status lp_atomic_output_commit(lp_atomic_output *file, latchpipe_error *error);

/* A file that was not committed is deleted, unless `keep_partial` is set. A zeroed `file` is allowed. */
void lp_atomic_output_close(lp_atomic_output *file, bool keep_partial);

/* All of the above, for bytes that are at hand. */
latchpipe_status lp_save_file(const latchpipe_destination *destination, const lp_file_kind *kind,
                              const void *bytes, size_t size, latchpipe_error *error);

#endif

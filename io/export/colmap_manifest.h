/* The hidden list of a COLMAP project's images, which tells a later export what it may remove.
 *
 * A copied still bears no mark, and may have become the only one left. So each entry has a hash of the image,
 * and says where its original was. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_MANIFEST_H
#define LATCHPIPE_IO_EXPORT_COLMAP_MANIFEST_H

#include "io/files/atomic_output.h"

/* What is at a path. All is zero if nothing is. */
typedef struct lp_file_facts {
    bool exists, regular;
    bool encoded_here; /* it has the mark that lp_rgb_save gives */
    struct lp_file_identity {
        uint64_t device, inode;
    } identity;
    int64_t modified; /* in nanoseconds */
    uint64_t hash;
} lp_file_facts;

/* lp_stat_file does not read the file, and leaves `encoded_here` and `hash` zero. */
latchpipe_status lp_stat_file(const char *path, lp_file_facts *facts, latchpipe_error *error);
latchpipe_status lp_hash_file(const char *path, lp_file_facts *facts, latchpipe_error *error);

/* The values are those in the file. */
typedef enum lp_image_owner {
    LP_OWNER_EXPORT = 'e',
    LP_OWNER_USER = 'u',    /* it was there before the export, which used it as it was */
    LP_OWNER_UNKNOWN = '?', /* an unmarked image of a project that had no manifest */
} lp_image_owner;

typedef struct lp_manifest_entry {
    char *name;   /* within images/ */
    char *source; /* the absolute path of a still's original; empty for a frame of video */
    lp_image_owner owner;
    uint64_t hash, source_hash;
    int64_t source_modified;
} lp_manifest_entry;

/* Starts at zero. */
typedef struct lp_manifest {
    lp_manifest_entry *entries;
    size_t count;
    unsigned capacity; /* in bytes */
} lp_manifest;

extern const lp_file_kind lp_manifest_kind;

/* Appends a copy of the entry and its strings. */
latchpipe_status lp_manifest_add(lp_manifest *manifest, const lp_manifest_entry *entry,
                                 latchpipe_error *error);

/* `found` is false if there is no such file. */
latchpipe_status lp_manifest_read(lp_manifest *manifest, const char *path, bool *found,
                                  latchpipe_error *error);

/* The file must begin with the kind's signature. */
latchpipe_status lp_manifest_write_entry(lp_atomic_output *file, const lp_manifest_entry *entry,
                                         latchpipe_error *error);

/* Fails unless the entry's image, which is at `path` and unchanged, can go without loss to the user. `force`
 * allows the loss of a copy whose original is gone, but never that of an original. */
latchpipe_status lp_manifest_check_removal(const lp_manifest_entry *entry, const char *path, bool force,
                                           latchpipe_error *error);

void lp_manifest_entry_free(lp_manifest_entry *entry);
void lp_manifest_free(lp_manifest *manifest);

#endif

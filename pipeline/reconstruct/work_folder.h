/* A project's files, and the hidden folder in which its steps leave their results for a later run. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_WORK_FOLDER_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_WORK_FOLDER_H

#include "pipeline/reconstruct/project.h"

#define LP_WORK ".latchpipe/"

typedef struct lp_path {
    char text[PATH_MAX];
} lp_path;

/* A path within the project's folder, of at most 500 bytes from there. */
__attribute__((format(printf, 2, 3))) lp_path lp_path_of(const lp_project *self, const char *format, ...);

latchpipe_status lp_name_project_folder(lp_project *self, latchpipe_error *error);

/* Makes the work folder, and keeps other runs out of it until the caller closes `*lock`, unless that is -1.
 */
latchpipe_status lp_lock_work_folder(const lp_project *self, int *lock, latchpipe_error *error);

/* A file that a step makes. */
typedef struct lp_product {
    lp_path path;
    char recipe[2048]; /* all that its bytes depend on, besides the release */
    latchpipe_status (*make)(lp_project *self, const struct lp_product *product, latchpipe_error *error);
    void *argument;
    const char *name; /* of its marker in the work folder; NULL for the file's own name, if that is unique */
} lp_product;

/* Calls `make`, unless the file is as an earlier call left it, by the same recipe. `hash` is of its bytes. */
latchpipe_status lp_ensure(lp_project *self, const lp_product *product, uint64_t *hash,
                           latchpipe_error *error);

/* Makes the next lp_ensure call `make`. */
latchpipe_status lp_forget(const lp_project *self, const lp_product *product, latchpipe_error *error);

/* Folds text or a hash into a hash, for recipes that would be too long. */
uint64_t lp_fold(uint64_t hash, const void *bytes, size_t size);

/* Adds every file of a tree to `paths`, and each folder after its files, with a slash at its end. Links are
 * not followed. A tree that does not exist is empty. */
latchpipe_status lp_list_tree(const char *root, lp_paths *paths, latchpipe_error *error);

/* These replace what is there, so they are for the work folder alone. */
latchpipe_status lp_remove_tree(const char *root, latchpipe_error *error);
latchpipe_status lp_make_empty_folder(const char *folder, latchpipe_error *error);
latchpipe_status lp_copy_file(const char *from, const char *to, latchpipe_error *error);
latchpipe_status lp_move(const char *from, const char *to, latchpipe_error *error);
/* Also finalizes `text`. */
latchpipe_status lp_save_text(const char *path, AVBPrint *text, latchpipe_error *error);

#endif

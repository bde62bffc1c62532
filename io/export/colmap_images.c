#include "io/export/colmap_images.h"

#include "io/export/colmap_database.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"

#include <dirent.h>
#include <libavutil/avstring.h>
#include <unistd.h>

/* What becomes of an earlier export's image. */
enum lp_image_fate {
    UNUSED,   /* this export has no image of its name */
    REUSED,   /* this export has the same image */
    REPLACED, /* this export has another image of its name */
};

static int compare_identities(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct lp_file_identity));
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const lp_manifest_entry *)a)->name, ((const lp_manifest_entry *)b)->name);
}

static bool is_original(const lp_colmap_images *images, const lp_file_facts *file) {
    return file->exists && bsearch(&file->identity, images->originals, images->original_count,
                                   sizeof file->identity, compare_identities);
}

static bool should_stop(const lp_colmap_images *images) {
    return images->request->should_stop && images->request->should_stop(images->request->user);
}

static latchpipe_status note_original(lp_colmap_images *images, const char *folder, const char *name,
                                      latchpipe_error *error) {
    char path[PATH_MAX];
    lp_file_facts file = {0};
    latchpipe_status status = lp_path_in(folder, name, path, error);
    if (!status)
        status = lp_stat_file(path, &file, error);
    if (file.exists)
        images->originals[images->original_count++] = file.identity;
    return status;
}

static latchpipe_status note_first_place(lp_colmap_images *images, const latchpipe_file *file,
                                         const char *name, latchpipe_error *error) {
    char folder[PATH_MAX];
    latchpipe_error cause = {0};
    latchpipe_status status = lp_find_source(file, &(latchpipe_frame){.name = name}, NULL, folder, &cause);
    if (!status)
        return note_original(images, folder, name, error);
    return cause.system_error ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
}

/* The stills count both where the export reads them, and where they were at extraction. */
static latchpipe_status note_originals(lp_colmap_images *images, latchpipe_error *error) {
    const lp_image_names *names = images->names;
    images->originals = calloc(2 * names->still_count + 1, sizeof *images->originals);
    if (!images->originals)
        return lp_out_of_memory(error);
    latchpipe_status status = LATCHPIPE_OK;
    for (const lp_named_file *own = names->files; own < names->files + names->file_count; own++)
        for (size_t i = 0; !status && i < own->still_count; i++) {
            status = note_original(images, own->origin, own->stills[i], error);
            if (!status && own->source)
                status = note_first_place(images, own->file, own->stills[i], error);
        }
    qsort(images->originals, images->original_count, sizeof *images->originals, compare_identities);
    return status;
}

/* Whether `path` is the existing `folder`, or is within it. */
static latchpipe_status is_within(const char *path, const char *folder, bool *within,
                                  latchpipe_error *error) {
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!realpath(path, inner) || !realpath(folder, outer))
        return lp_cannot_read(path, errno, error);
    const char *rest = NULL;
    *within = av_strstart(inner, outer, &rest) && (!*rest || *rest == '/');
    return LATCHPIPE_OK;
}

static latchpipe_status list_name(void *manifest, const char *name, latchpipe_error *error) {
    if (!lp_stays_inside(name))
        return LATCHPIPE_OK;
    return lp_manifest_add(
        manifest, &(lp_manifest_entry){.name = (char *)name, .source = "", .owner = LP_OWNER_UNKNOWN}, error);
}

/* Adds an entry to `earlier`, unless its image has gone or the user has changed it. */
static latchpipe_status keep_if_present(lp_colmap_images *images, lp_manifest_entry entry, bool has_hash,
                                        bool in_source, latchpipe_error *error) {
    char path[PATH_MAX];
    lp_file_facts file = {0};
    latchpipe_status status = lp_path_in(images->folder, entry.name, path, error);
    if (!status)
        status = lp_hash_file(path, &file, error);
    if (status || !file.regular || (has_hash && file.hash != entry.hash))
        return status;
    entry.hash = file.hash;
    if (in_source || is_original(images, &file))
        entry.owner = LP_OWNER_USER;
    else if (!has_hash && file.encoded_here)
        entry.owner = LP_OWNER_EXPORT;
    return lp_manifest_add(&images->earlier, &entry, error);
}

/* A project that has no manifest, as those of version 0.1.0 have none, names its images in its database. */
static latchpipe_status read_earlier(lp_colmap_images *images, const char *database, latchpipe_error *error) {
    lp_manifest listed = {0};
    bool has_manifest = false, in_source = false;
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && !in_source && i < images->names->file_count; i++)
        if (images->names->files[i].still_count > 0)
            status = is_within(images->names->files[i].origin, images->folder, &in_source, error);
    if (!status)
        status = lp_manifest_read(&listed, images->manifest.target, &has_manifest, error);
    if (!status && !has_manifest)
        status = lp_colmap_database_list_images(database, list_name, &listed, error);
    for (size_t i = 0; !status && i < listed.count; i++)
        status = should_stop(images)
                     ? lp_stopped(error)
                     : keep_if_present(images, listed.entries[i], has_manifest, in_source, error);
    lp_manifest_free(&listed);
    if (status || !images->earlier.count)
        return status;
    qsort(images->earlier.entries, images->earlier.count, sizeof *images->earlier.entries, compare_entries);
    images->fates = calloc(images->earlier.count, sizeof *images->fates);
    return images->fates ? LATCHPIPE_OK : lp_out_of_memory(error);
}

/* Removes the hidden folder, which a failed or killed export leaves files in. */
static void remove_staging(const lp_colmap_images *images) {
    DIR *folder = rmdir(images->staging) == 0 ? NULL : opendir(images->staging);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        (void)unlinkat(dirfd(folder), file->d_name, 0);
    closedir(folder);
    (void)rmdir(images->staging);
}

latchpipe_status lp_colmap_images_open(lp_colmap_images *images, const latchpipe_colmap_export *request,
                                       const lp_image_names *names, const char *database,
                                       latchpipe_error *error) {
    images->request = request;
    images->names = names;
    images->entries = calloc((size_t)names->count, sizeof *images->entries);
    images->staged = calloc((size_t)names->count, sizeof *images->staged);
    if (!images->entries || !images->staged)
        return lp_out_of_memory(error);
    char manifest[PATH_MAX];
    latchpipe_status status = lp_path_in(request->folder.path, ".latchpipe-images", manifest, error);
    if (!status)
        status = lp_path_in(request->folder.path, "images", images->folder, error);
    if (!status)
        status = lp_path_in(images->folder, ".latchpipe.partial/", images->staging, error);
    if (!status && lp_atomic_output_is_direct(manifest))
        status = latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: is not a regular file", manifest);
    if (status)
        return status;
    remove_staging(images);
    status = lp_atomic_output_create(&images->manifest, &(latchpipe_destination){.path = manifest},
                                     &lp_manifest_kind, NULL, 0, error);
    if (!status)
        status = lp_make_folders_for(images->staging, error);
    if (!status)
        status = note_originals(images, error);
    return status ? status : read_earlier(images, database, error);
}

static latchpipe_status staged_path(const lp_colmap_images *images, int64_t place, char path[PATH_MAX],
                                    latchpipe_error *error) {
    char number[24];
    (void)snprintf(number, sizeof number, "%" PRId64, place);
    return lp_path_in(images->staging, number, path, error);
}

static latchpipe_status check_replacement(const lp_colmap_images *images, const char *path,
                                          const lp_file_facts *existing, const lp_manifest_entry *earlier,
                                          latchpipe_error *error) {
    bool force = images->request->folder.force;
    if (is_original(images, existing))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: is an input, and will not be overwritten; choose another output", path);
    if (!existing->regular)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: is not a regular file", path);
    if (access(path, W_OK) != 0) /* a rename would replace even a write-protected file */
        return lp_cannot_write(path, errno, error);
    if (earlier)
        return lp_manifest_check_removal(earlier, path, force, error);
    if (!force && !existing->encoded_here)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: exists and is not a latchpipe picture; --force replaces it", path);
    return LATCHPIPE_OK;
}

/* Decides whether the entry's image is there already, or else may take the place of what is. */
static latchpipe_status claim_name(lp_colmap_images *images, lp_manifest_entry *entry, bool *already_there,
                                   latchpipe_error *error) {
    char path[PATH_MAX];
    lp_file_facts existing = {0};
    latchpipe_status status = lp_path_in(images->folder, entry->name, path, error);
    if (!status)
        status = lp_hash_file(path, &existing, error);
    if (status)
        return status;
    if (!existing.exists)
        return lp_make_folders_for(path, error);
    const lp_manifest *manifest = &images->earlier;
    const lp_manifest_entry *earlier =
        manifest->count ? bsearch(entry, manifest->entries, manifest->count, sizeof *entry, compare_entries)
                        : NULL;
    *already_there = existing.regular && existing.hash == entry->hash;
    if (earlier)
        images->fates[earlier - manifest->entries] = *already_there ? REUSED : REPLACED;
    if (!*already_there)
        return check_replacement(images, path, &existing, earlier, error);
    bool exported = earlier ? earlier->owner != LP_OWNER_USER : existing.encoded_here;
    if (!exported || is_original(images, &existing))
        entry->owner = LP_OWNER_USER;
    return LATCHPIPE_OK;
}

/* `still` is the path of the original, or NULL for a frame of video. */
static latchpipe_status start_entry(lp_manifest_entry *entry, const char *name, const char *still,
                                    latchpipe_error *error) {
    char absolute[PATH_MAX] = "";
    lp_file_facts original = {0};
    if (still && !realpath(still, absolute))
        return lp_cannot_read(still, errno, error);
    latchpipe_status status = still ? lp_hash_file(still, &original, error) : LATCHPIPE_OK;
    *entry = (lp_manifest_entry){.name = strdup(name),
                                 .source = strdup(absolute),
                                 .owner = LP_OWNER_EXPORT,
                                 .hash = original.hash,
                                 .source_hash = original.hash,
                                 .source_modified = original.modified};
    return entry->name && entry->source ? status : lp_out_of_memory(error);
}

latchpipe_status lp_colmap_images_stage(lp_colmap_images *images, int64_t place, const char *source,
                                        const lp_picture *decoded, latchpipe_error *error) {
    const latchpipe_frame *frame = &images->names->frames[place];
    lp_manifest_entry *entry = &images->entries[place];
    bool unchanged = lp_is_usable_unchanged(images->names, frame, decoded), already_there = false;
    char name[PATH_MAX], staged[PATH_MAX];
    latchpipe_status status = lp_name_image(images->names, frame, unchanged, name, error);
    if (!status)
        status = staged_path(images, place, staged, error);
    if (!status)
        status = start_entry(entry, name, frame->name ? source : NULL, error);
    if (!status && !unchanged) {
        lp_file_facts encoded = {0};
        status = lp_encode_image(images->names, frame, decoded, name, staged, error);
        if (!status)
            status = lp_hash_file(staged, &encoded, error);
        entry->hash = encoded.hash;
    }
    if (!status)
        status = claim_name(images, entry, &already_there, error);
    if (!status && unchanged && !already_there)
        status = lp_copy_image(source, staged, error);
    if (already_there)
        (void)unlink(staged);
    images->staged[place] = !already_there;
    return status;
}

static bool is_stale(const lp_colmap_images *images, size_t i) {
    return images->fates[i] == UNUSED && images->earlier.entries[i].owner != LP_OWNER_USER;
}

/* The manifest also lists the images that are about to go, in case the commit is interrupted. */
latchpipe_status lp_colmap_images_finish(lp_colmap_images *images, latchpipe_error *error) {
    const char *signature = lp_manifest_kind.signature;
    latchpipe_status status = lp_atomic_output_write(&images->manifest, signature, strlen(signature), error);
    for (int64_t i = 0; !status && i < images->names->count; i++)
        status = lp_manifest_write_entry(&images->manifest, &images->entries[i], error);
    for (size_t i = 0; !status && i < images->earlier.count; i++) {
        const lp_manifest_entry *entry = &images->earlier.entries[i];
        char path[PATH_MAX];
        status =
            should_stop(images) ? lp_stopped(error) : lp_path_in(images->folder, entry->name, path, error);
        if (!status && is_stale(images, i))
            status = lp_manifest_check_removal(entry, path, images->request->folder.force, error);
        if (!status && images->fates[i] != REUSED)
            status = lp_manifest_write_entry(&images->manifest, entry, error);
    }
    return status ? status : lp_atomic_output_commit(&images->manifest, error);
}

/* Also removes the sub-folders that this leaves empty. */
static latchpipe_status remove_image(const lp_colmap_images *images, const char *name,
                                     latchpipe_error *error) {
    char path[PATH_MAX];
    latchpipe_status status = lp_path_in(images->folder, name, path, error);
    if (status)
        return status;
    if (unlink(path) != 0 && errno != ENOENT)
        return lp_cannot_write(path, errno, error);
    for (char *slash; (slash = strrchr(path, '/')) > path + strlen(images->folder);) {
        *slash = 0;
        (void)rmdir(path);
    }
    return LATCHPIPE_OK;
}

static latchpipe_status give_name(const lp_colmap_images *images, int64_t place, latchpipe_error *error) {
    char staged[PATH_MAX], path[PATH_MAX];
    latchpipe_status status = staged_path(images, place, staged, error);
    if (!status)
        status = lp_path_in(images->folder, images->entries[place].name, path, error);
    if (!status && rename(staged, path) != 0)
        return lp_cannot_write(path, errno, error);
    return status;
}

latchpipe_status lp_colmap_images_commit(lp_colmap_images *images, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < images->names->count; i++)
        if (images->staged[i])
            status = give_name(images, i, error);
    for (size_t i = 0; !status && i < images->earlier.count; i++)
        if (is_stale(images, i))
            status = remove_image(images, images->earlier.entries[i].name, error);
    return status;
}

void lp_colmap_images_close(lp_colmap_images *images) {
    if (*images->staging)
        remove_staging(images);
    for (int64_t i = 0; images->entries && i < images->names->count; i++)
        lp_manifest_entry_free(&images->entries[i]);
    lp_atomic_output_close(&images->manifest, false);
    lp_manifest_free(&images->earlier);
    free(images->entries);
    free(images->staged);
    free(images->fates);
    free(images->originals);
}

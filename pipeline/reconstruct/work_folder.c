#include "pipeline/reconstruct/work_folder.h"

#include "io/export/colmap_manifest.h"
#include "io/files/read_file.h"

#include <fcntl.h>
#include <fts.h>
#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { ROOM_FOR_NAMES = 512 };

static const lp_file_kind any_kind = {.noun = "file", .signature = ""};

lp_path lp_path_of(const lp_project *self, const char *format, ...) {
    lp_path path;
    size_t length = av_strlcpy(path.text, self->folder, sizeof path.text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

latchpipe_status lp_name_project_folder(lp_project *self, latchpipe_error *error) {
    const char *folder = self->request->folder.path;
    if (!folder || !*folder || lp_is_standard_stream(folder))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a reconstruction needs a folder as its output");
    if (strlen(folder) > PATH_MAX - ROOM_FOR_NAMES)
        return lp_cannot_write(folder, ENAMETOOLONG, error);
    return lp_path_in(folder, "", self->folder, error);
}

latchpipe_status lp_lock_work_folder(const lp_project *self, int *lock, latchpipe_error *error) {
    lp_path path = lp_path_of(self, LP_WORK "lock");
    latchpipe_status status = lp_make_folders_for(path.text, error);
    if (status)
        return status;
    *lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (*lock < 0)
        return lp_cannot_write(path.text, errno, error);
    if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: another run is writing it", self->folder);
    return LATCHPIPE_OK;
}

static lp_path marker_of(const lp_project *self, const lp_product *product) {
    return lp_path_of(self, LP_WORK "%s.done",
                      product->name ? product->name : av_basename(product->path.text));
}

/* What the product's marker holds if the product is up to date. */
static latchpipe_status describe(const lp_product *product, char *text, size_t size, uint64_t *hash,
                                 latchpipe_error *error) {
    lp_file_facts facts = {0};
    latchpipe_status status = lp_hash_file(product->path.text, &facts, error);
    *hash = facts.hash;
    (void)snprintf(text, size, "%016" PRIx64 " by %s\n%s\n", *hash, latchpipe_version(), product->recipe);
    return status;
}

latchpipe_status lp_ensure(lp_project *self, const lp_product *product, uint64_t *hash,
                           latchpipe_error *error) {
    lp_path marker = marker_of(self, product);
    char found[sizeof product->recipe + 64] = "", wanted[sizeof found];
    if (lp_read_part(marker.text, 0, found, sizeof found - 1) < 0 && errno != ENOENT)
        return lp_cannot_read(marker.text, errno, error);
    latchpipe_status status = describe(product, wanted, sizeof wanted, hash, error);
    if (status || strcmp(found, wanted) == 0)
        return status;
    status = lp_forget(self, product, error);
    if (!status)
        status = product->make(self, product, error);
    if (!status)
        status = describe(product, wanted, sizeof wanted, hash, error);
    if (!status)
        status = lp_save_file(&(latchpipe_destination){marker.text, .force = true}, &any_kind, wanted,
                              strlen(wanted), error);
    return status;
}

latchpipe_status lp_forget(const lp_project *self, const lp_product *product, latchpipe_error *error) {
    return lp_remove_tree(marker_of(self, product).text, error);
}

/* FNV-1a. */
uint64_t lp_fold(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

latchpipe_status lp_list_tree(const char *root, lp_paths *paths, latchpipe_error *error) {
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return lp_cannot_read(root, errno, error);
    latchpipe_status status = LATCHPIPE_OK;
    const FTSENT *entry = NULL;
    while (!status && (entry = fts_read(tree))) {
        int kind = entry->fts_info;
        if (kind == FTS_NS || kind == FTS_DNR || kind == FTS_ERR)
            status = entry->fts_errno == ENOENT ? LATCHPIPE_OK
                                                : lp_cannot_read(entry->fts_path, entry->fts_errno, error);
        else if (kind != FTS_D)
            status =
                lp_paths_add(paths, av_asprintf("%s%s", entry->fts_path, kind == FTS_DP ? "/" : ""), error);
    }
    if (!entry && errno)
        status = lp_cannot_read(root, errno, error);
    fts_close(tree);
    return status;
}

latchpipe_status lp_remove_tree(const char *root, latchpipe_error *error) {
    lp_paths paths = {0};
    latchpipe_status status = lp_list_tree(root, &paths, error);
    for (int i = 0; !status && i < paths.count; i++)
        if (remove(paths.items[i]) != 0)
            status = lp_cannot_write(paths.items[i], errno, error);
    lp_paths_free(&paths);
    return status;
}

latchpipe_status lp_make_empty_folder(const char *folder, latchpipe_error *error) {
    latchpipe_status status = lp_remove_tree(folder, error);
    if (!status && mkdir(folder, ACCESSPERMS) != 0)
        return lp_cannot_write(folder, errno, error);
    return status;
}

latchpipe_status lp_copy_file(const char *from, const char *to, latchpipe_error *error) {
    latchpipe_status status = lp_make_folders_for(to, error);
    if (status)
        return status;
    int input = open(from, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return lp_cannot_read(from, errno, error);
    int output = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
    ssize_t sent = output < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(output, input, NULL, INT_MAX);
    if (sent < 0)
        status = lp_cannot_write(to, errno, error);
    if (output >= 0 && close(output) != 0)
        status = lp_cannot_write(to, errno, error);
    close(input);
    return status;
}

latchpipe_status lp_move(const char *from, const char *to, latchpipe_error *error) {
    latchpipe_status status = lp_make_folders_for(to, error);
    if (!status && rename(from, to) != 0)
        return lp_cannot_write(to, errno, error);
    return status;
}

latchpipe_status lp_save_text(const char *path, AVBPrint *text, latchpipe_error *error) {
    latchpipe_status status = av_bprint_is_complete(text)
                                  ? lp_save_file(&(latchpipe_destination){path, .force = true}, &any_kind,
                                                 text->str, text->len, error)
                                  : lp_out_of_memory(error);
    av_bprint_finalize(text, NULL);
    return status;
}

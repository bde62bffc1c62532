#include "io/lists/image_list.h"

#include "io/files/paths.h"
#include "io/image/read.h"
#include "io/video/demuxer.h"

#include <dirent.h>
#include <fcntl.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 32768 }; /* enough to tell a file's format */

static const char EXTENSIONS[] =
    "jpg,jpeg,jpe,jfif,mpo,png,tif,tiff,pgm,ppm,pbm,pnm,pam,webp,bmp,jp2,jxl,dpx,exr,avif,heic,heif";
static const char DIGITS[] = "0123456789";

/* A pipe, say, which could be awaited for ever. A broken link is not one: reading it names the fault. */
static bool is_irregular(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

/* A file that cannot be read counts as an image, whose reader then names the cause. */
static bool holds_still_image(const char *path) {
    uint8_t head[HEAD_BYTES];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return true;
    ssize_t size = read(descriptor, head, sizeof head);
    close(descriptor);
    lp_image_kind kind = size < 0 ? LP_STILL_IMAGE : lp_image_kind_of(head, (size_t)size);
    return kind == LP_STILL_IMAGE || (kind == LP_IMAGE_OR_ANIMATION && !lp_video_moves(path));
}

bool lp_names_images(const char *path) {
    if (strcmp(path, "-") == 0)
        return false;
    return lp_is_folder(path) ||
           (av_match_ext(path, EXTENSIONS) && !is_irregular(path) && holds_still_image(path));
}

static bool append(char ***strings, int count, char *string) {
    if (string && av_dynarray_add_nofree(strings, &count, string) >= 0)
        return true;
    av_free(string);
    return false;
}

/* Takes over `path`. Until `shorten_names`, a name is absolute. */
static latchpipe_status add_image(lp_image_list *list, char *path, const char *real_folder,
                                  latchpipe_error *error) {
    if (!append(&list->paths, list->count, path))
        return lp_out_of_memory(error);
    if (!append(&list->names, list->count, av_append_path_component(real_folder, av_basename(path)))) {
        av_free(path);
        return lp_out_of_memory(error);
    }
    list->count++;
    return LATCHPIPE_OK;
}

static int is_image_entry(const struct dirent *entry) {
    return entry->d_name[0] != '.' && av_match_ext(entry->d_name, EXTENSIONS);
}

static latchpipe_status add_folder(lp_image_list *list, const char *folder, latchpipe_error *error) {
    char real_folder[PATH_MAX];
    struct dirent **entries = NULL;
    int count = realpath(folder, real_folder) ? scandir(folder, &entries, is_image_entry, versionsort) : -1;
    if (count < 0)
        return lp_cannot_read(folder, errno, error);
    latchpipe_status status = LATCHPIPE_OK;
    int earlier = list->count;
    for (int i = 0; i < count; i++) {
        char *path = av_append_path_component(folder, entries[i]->d_name);
        if (status != LATCHPIPE_OK || (path && entries[i]->d_type != DT_REG && is_irregular(path)))
            av_free(path);
        else
            status = add_image(list, path, real_folder, error);
        free(entries[i]);
    }
    free((void *)entries);
    if (status == LATCHPIPE_OK && list->count == earlier)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: the folder has no images, and subfolders are not searched; "
                              "'latchpipe batch' takes folders of videos",
                              folder);
    return status;
}

static latchpipe_status add_file(lp_image_list *list, const char *path, latchpipe_error *error) {
    char copy[PATH_MAX], real_folder[PATH_MAX];
    av_strlcpy(copy, path, sizeof copy);
    if (strcmp(path, "-") != 0 && (access(path, F_OK) != 0 || !realpath(dirname(copy), real_folder)))
        return lp_cannot_read(path, errno, error);
    if (!av_match_ext(path, EXTENSIONS))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s is not an image; a job takes one video, or any number of images, and "
                              "'latchpipe batch' many videos",
                              path);
    if (is_irregular(path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: a pipe or a device cannot be one of several images", path);
    return add_image(list, av_strdup(path), real_folder, error);
}

static bool differ_only_in_numbers(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (av_tolower(*a) != av_tolower(*b) || !*a)
            return !*a && !*b;
    }
}

static int compare_numerically(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A shell expands *.jpg to 1.jpg 10.jpg 2.jpg. Neighbours that differ only in numbers of unequal width are
 * put in numeric order; any other order is taken as meant. */
static void undo_shell_order(const char **inputs, int count) {
    for (int first = 0, end = 0; first < count; first = end) {
        bool padded = true;
        for (end = first + 1; end < count && differ_only_in_numbers(inputs[first], inputs[end]); end++)
            padded &= strlen(inputs[first]) == strlen(inputs[end]);
        if (!padded)
            qsort((void *)(inputs + first), (size_t)(end - first), sizeof *inputs, compare_numerically);
    }
}

static void shorten_names(lp_image_list *list) {
    const char *first = list->names[0];
    size_t shared = strlen(first);
    for (int i = 0; i < list->count; i++)
        while (shared > 0 && (first[shared - 1] != '/' || strncmp(first, list->names[i], shared) != 0))
            shared--;
    for (int i = 0; i < list->count; i++)
        memmove(list->names[i], list->names[i] + shared, strlen(list->names[i] + shared) + 1);
}

latchpipe_status lp_image_list_make(const char *const *inputs, int input_count, latchpipe_order order,
                                    lp_image_list *list, latchpipe_error *error) {
    *list = (lp_image_list){0};
    const char **ordered = av_memdup(inputs, (size_t)input_count * sizeof *inputs);
    if (!ordered)
        return lp_out_of_memory(error);
    if (order != LATCHPIPE_ORDER_GIVEN)
        undo_shell_order(ordered, input_count);
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < input_count && status == LATCHPIPE_OK; i++)
        status = lp_is_folder(ordered[i]) ? add_folder(list, ordered[i], error)
                                          : add_file(list, ordered[i], error);
    av_free((void *)ordered);
    if (status == LATCHPIPE_OK && list->count > 0)
        shorten_names(list);
    return status;
}

void lp_image_list_free(lp_image_list *list) {
    for (int i = 0; i < list->count; i++) {
        av_free(list->paths[i]);
        av_free(list->names[i]);
    }
    av_free((void *)list->paths);
    av_free((void *)list->names);
}

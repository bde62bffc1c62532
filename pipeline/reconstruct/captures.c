/* Sorts the inputs into captures, and names them. Whatever is reached twice is taken once. */
#include "io/export/colmap_manifest.h"
#include "io/lists/image_folder.h"
#include "io/lists/image_list.h"
#include "io/lists/name_order.h"
#include "io/lists/video_list.h"
#include "io/video/demuxer.h"
#include "pipeline/reconstruct/work_folder.h"

#include <libavutil/avstring.h>
#include <libgen.h>
#include <search.h>
#include <unistd.h>

typedef struct finder {
    lp_project *project;
    void *seen;      /* a tree of the real paths of folders and files, which are taken or to be passed over */
    lp_paths videos; /* that the inputs name or hold */
    bool has_copies; /* the tree that is being read has converted copies of its photographs */
} finder;

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

static latchpipe_status visit(finder *self, const char *path, bool *is_new, latchpipe_error *error) {
    char *real = realpath(path, NULL);
    if (!real)
        return lp_cannot_read(path, errno, error);
    char **found = (char **)tsearch(real, &self->seen, compare_texts);
    *is_new = found && *found == real;
    if (!*is_new)
        free(real);
    return found ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static bool has_seen(const finder *self, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) && tfind(real, &self->seen, compare_texts);
}

static bool is_output(const finder *self, const char *path) {
    struct stat facts, output;
    return stat(path, &facts) == 0 && stat(self->project->folder, &output) == 0 &&
           lp_same_file(&facts, &output);
}

static bool is_taken(const lp_project *project, const char *name) {
    for (int i = 0; i < project->capture_count; i++)
        if (av_strcasecmp(project->captures[i].name, name) == 0) /* as some file systems compare */
            return true;
    return false;
}

/* Takes over `inputs`. The name is the first `length` bytes of `stem`, with a number if that is taken. */
static latchpipe_status add_capture(lp_project *project, const char *stem, size_t length, lp_capture capture,
                                    lp_paths *inputs, latchpipe_error *error) {
    lp_capture *captures =
        reallocarray(project->captures, (size_t)project->capture_count + 1, sizeof *captures);
    if (!captures)
        return lp_out_of_memory(error);
    project->captures = captures;
    size_t dots = FFMIN(strspn(stem, "./"), length);
    av_strlcpy(capture.name, stem + dots, FFMIN(length - dots, LP_MAX_CAPTURE_NAME) + 1);
    if (!*capture.name)
        av_strlcpy(capture.name, "input", sizeof capture.name);
    if (capture.stream >= 0)
        av_strlcatf(capture.name, sizeof capture.name, "-stream%d", capture.stream);
    length = strlen(capture.name);
    for (int number = 2; is_taken(project, capture.name); number++)
        (void)snprintf(capture.name + length, sizeof capture.name - length, "-%d", number);
    capture.inputs = *inputs;
    *inputs = (lp_paths){0};
    captures[project->capture_count++] = capture;
    return LATCHPIPE_OK;
}

static latchpipe_status add_stream(lp_project *project, const char *path, int stream,
                                   latchpipe_error *error) {
    const char *name = av_basename(path), *dot = strrchr(name, '.');
    lp_paths inputs = {0};
    latchpipe_status status = lp_paths_add(&inputs, av_strdup(path), error);
    if (!status)
        status = add_capture(project, name, dot ? (size_t)(dot - name) : strlen(name),
                             (lp_capture){.is_video = true, .stream = stream}, &inputs, error);
    lp_paths_free(&inputs);
    return status;
}

static latchpipe_status add_video(finder *self, const char *path, latchpipe_error *error) {
    bool is_new = false;
    lp_demuxer *video = NULL;
    latchpipe_status status = visit(self, path, &is_new, error);
    if (status || !is_new)
        return status;
    status = lp_demuxer_open(&(lp_demuxer_request){path, .stream = -1}, &video, error);
    if (status)
        return status;
    const lp_video_info *info = lp_demuxer_get_info(video);
    status = add_stream(self->project, path, info->other_stream < 0 ? -1 : info->stream, error);
    if (!status && info->other_stream >= 0)
        status = add_stream(self->project, path, info->other_stream, error);
    lp_demuxer_close(video);
    return status;
}

static latchpipe_status note_video(void *context, const char *path, latchpipe_error *error) {
    return lp_paths_add(&((finder *)context)->videos, av_strdup(path), error);
}

/* The photographs are named after the folder. */
static latchpipe_status add_photographs(lp_project *project, const char *folder, lp_paths *inputs,
                                        latchpipe_error *error) {
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return lp_cannot_read(folder, errno, error);
    const char *name = av_basename(real);
    return add_capture(project, name, strlen(name), (lp_capture){.stream = -1}, inputs, error);
}

/* The pictures in this project's folder, or in another's, are copies. */
static bool is_project(const finder *self, const char *folder) {
    char manifest[PATH_MAX];
    return is_output(self, folder) ||
           (!lp_path_in(folder, ".latchpipe-images", manifest, NULL) && access(manifest, F_OK) == 0);
}

/* Where the photographs are in a project's images/, the export saves a converted one beside its original, as
 * NAME.png or NAME.jpg. */
static bool is_converted_copy(const char *path) {
    char original[PATH_MAX];
    const char *dot = strrchr(av_basename(path), '.');
    lp_file_facts copy = {0};
    av_strlcpy(original, path, dot ? FFMIN((size_t)(dot - path) + 1, sizeof original) : 1);
    return lp_has_image_extension(original) && access(original, F_OK) == 0 &&
           !lp_hash_file(path, &copy, NULL) && copy.encoded_here;
}

/* Appends the folder's own sub-folders to the tree, counts its images, and lists those that are no copies. */
static latchpipe_status read_folder(finder *self, const char *path, lp_paths *tree, int *images,
                                    lp_paths *originals, latchpipe_error *error) {
    lp_image_folder folder;
    latchpipe_status status = lp_image_folder_read(path, &folder, error);
    *images += folder.images.count + folder.raws.count; /* the job says why it leaves the latter out */
    for (int i = 0; !status && i < folder.images.count; i++)
        if (!is_converted_copy(folder.images.items[i]))
            status = lp_paths_add(originals, av_strdup(folder.images.items[i]), error);
        else
            self->has_copies = true;
    lp_sort_names((const char **)folder.subfolders.items, folder.subfolders.count, LATCHPIPE_ORDER_NUMERIC,
                  NULL);
    for (int i = 0; !status && i < folder.subfolders.count; i++) {
        const char *below = folder.subfolders.items[i];
        bool is_new = false;
        if (!is_project(self, below))
            status = visit(self, below, &is_new, error);
        if (!status && is_new)
            status = lp_paths_add(tree, av_strdup(below), error);
    }
    lp_image_folder_free(&folder);
    return status;
}

static latchpipe_status add_tree(finder *self, const char *root, latchpipe_error *error) {
    bool is_new = false;
    latchpipe_status status = visit(self, root, &is_new, error);
    if (status || !is_new)
        return status;
    lp_paths tree = {0}, originals = {0};
    self->has_copies = false;
    int images = 0, videos = self->videos.count;
    status = lp_paths_add(&tree, av_strdup(root), error);
    for (int i = 0; !status && i < tree.count; i++)
        status = read_folder(self, tree.items[i], &tree, &images, &originals, error);
    if (self->has_copies)
        lp_sort_names((const char **)originals.items, originals.count, LATCHPIPE_ORDER_NUMERIC, NULL);
    if (!status && images > 0)
        status = add_photographs(self->project, root, self->has_copies ? &originals : &tree, error);
    lp_paths_free(&tree);
    lp_paths_free(&originals);
    if (!status)
        status = lp_search_input(&(lp_video_search){note_video, self, lp_project_should_stop, self->project},
                                 root, error);
    if (!status && images == 0 && videos == self->videos.count)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: the folder has no images or videos", root);
    if (self->videos.count > videos)
        lp_sort_names((const char **)self->videos.items + videos, self->videos.count - videos,
                      LATCHPIPE_ORDER_NUMERIC, NULL);
    return status;
}

/* The images that are named one by one make one capture, but for those that a folder has brought. */
static latchpipe_status add_loose_images(finder *self, const lp_paths *named, latchpipe_error *error) {
    char folder[PATH_MAX];
    lp_paths images = {0};
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < named->count; i++) {
        bool is_new = false;
        av_strlcpy(folder, named->items[i], sizeof folder);
        if (!has_seen(self, dirname(folder)) && !is_converted_copy(named->items[i]))
            status = visit(self, named->items[i], &is_new, error);
        if (!status && is_new)
            status = lp_paths_add(&images, av_strdup(named->items[i]), error);
    }
    if (!status && images.count > 0) {
        av_strlcpy(folder, images.items[0], sizeof folder);
        status = add_photographs(self->project, dirname(folder), &images, error);
    }
    lp_paths_free(&images);
    return status;
}

static latchpipe_status add_input(finder *self, const char *path, lp_paths *images, latchpipe_error *error) {
    struct stat facts = {0};
    if (!lp_is_standard_stream(path) && stat(path, &facts) != 0)
        return lp_cannot_read(path, errno, error);
    if (is_output(self, path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: is both an input and the output; name a sub-folder as the output", path);
    if (S_ISDIR(facts.st_mode))
        return add_tree(self, path, error);
    if (!S_ISREG(facts.st_mode))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: a reconstruction reads its inputs several times, so it takes no pipe",
                              path);
    bool is_image = false;
    latchpipe_status status = lp_names_images(path, &is_image, error);
    return status ? status : lp_paths_add(is_image ? images : &self->videos, av_strdup(path), error);
}

/* A video's frames, and the copies of several captures, go to images/, where the next run would take them for
 * input. */
static latchpipe_status check_images_folder(const finder *self, latchpipe_error *error) {
    lp_path images = lp_path_of(self->project, "images");
    bool only_photographs = self->project->capture_count == 1 && !self->project->captures->is_video;
    if (only_photographs || !has_seen(self, images.text))
        return LATCHPIPE_OK;
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_ARGUMENT,
        "%s: can be an input only if it is the only one, and has no video; choose another output",
        images.text);
}

latchpipe_status lp_find_captures(lp_project *project, latchpipe_error *error) {
    const latchpipe_reconstruction *request = project->request;
    finder self = {.project = project};
    lp_paths images = {0};
    latchpipe_status status =
        request->masks_folder ? visit(&self, request->masks_folder, &(bool){0}, error) : LATCHPIPE_OK;
    for (int i = 0; !status && i < request->input_count; i++)
        status = add_input(&self, request->inputs[i], &images, error);
    if (!status)
        status = add_loose_images(&self, &images, error);
    for (int i = 0; !status && i < self.videos.count; i++)
        status = add_video(&self, self.videos.items[i], error);
    if (!status)
        status = check_images_folder(&self, error);
    if (!status && project->capture_count == 0)
        status = latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no input besides the masks");
    for (int i = 0; !status && request->masks_folder && i < project->capture_count; i++)
        status =
            lp_path_in(request->masks_folder, project->capture_count > 1 ? project->captures[i].name : "",
                       project->captures[i].masks, error);
    tdestroy(self.seen, free);
    lp_paths_free(&self.videos);
    lp_paths_free(&images);
    return status;
}

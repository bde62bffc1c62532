/* The outputs are made in the work folder, and then moved to their places. A list there has the hash and the
 * name of each, ended by a zero byte, so that a later run can tell them from the user's files. */
#include "io/export/colmap_manifest.h"
#include "io/export/colmap_model.h"
#include "io/files/read_file.h"
#include "io/image/mask.h"
#include "io/image/write.h"
#include "io/model/model_formats.h"
#include "pipeline/job/mask_list.h"
#include "pipeline/reconstruct/work_folder.h"

#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <libgen.h>
#include <unistd.h>

#define STAGED LP_WORK "staged"
#define ASIDE LP_WORK "replaced"
#define LIST LP_WORK "outputs"
#define POINTS "points.ply"

enum { MAX_LIST_BYTES = 1 << 30 };

/* Lists the earlier run's outputs that are still as it left them. */
static latchpipe_status list_unchanged(const lp_project *self, lp_paths *paths, latchpipe_error *error) {
    char *list = NULL;
    size_t size = 0;
    latchpipe_error cause = {0};
    latchpipe_status status = lp_read_file(lp_path_of(self, LIST).text, MAX_LIST_BYTES, (uint8_t **)&list,
                                           &(unsigned){0}, &size, &cause);
    status = status && cause.system_error != ENOENT ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
    for (size_t at = 0; !status && at < size; at += strlen(list + at) + 1) {
        char *name = NULL, path[PATH_MAX];
        uint64_t hash = strtoull(list + at, &name, 16);
        lp_file_facts file = {0};
        if (*name++ != ' ' || !lp_stays_inside(name))
            continue;
        status = lp_path_in(self->folder, name, path, error);
        if (!status)
            status = lp_hash_file(path, &file, error);
        if (!status && file.regular && file.hash == hash)
            status = lp_paths_add(paths, av_strdup(path), error);
    }
    av_free(list);
    return status;
}

static latchpipe_status refuse(const char *path, latchpipe_error *error) {
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_OUTPUT,
        "%s: is not as an earlier reconstruction left it; move it away, choose another folder, or "
        "--force replaces it",
        path);
}

latchpipe_status lp_check_outputs(const lp_project *self, latchpipe_error *error) {
    static const char *const names[] = {"transforms.json", POINTS, "model.png", "report.txt", "undistorted"};
    if (self->request->folder.force)
        return LATCHPIPE_OK;
    lp_paths own = {0}, found = {0};
    latchpipe_status status = list_unchanged(self, &own, error);
    if (!status)
        status = lp_colmap_models_find(&found, lp_path_of(self, "sparse/0").text, error);
    for (size_t i = 0; !status && i < FF_ARRAY_ELEMS(names) - !self->request->undistort; i++)
        status = lp_list_tree(lp_path_of(self, "%s", names[i]).text, &found, error);
    if (own.count)
        qsort((void *)own.items, (size_t)own.count, sizeof *own.items, lp_compare_paths);
    for (int i = 0; !status && i < found.count; i++) {
        bool is_folder = found.items[i][strlen(found.items[i]) - 1] == '/';
        if (!is_folder && !(own.count && bsearch((void *)&found.items[i], (void *)own.items,
                                                 (size_t)own.count, sizeof *own.items, lp_compare_paths)))
            status = refuse(found.items[i], error);
    }
    lp_paths_free(&own);
    lp_paths_free(&found);
    return status;
}

/* But for sparse/, which is the export's. */
static void remove_empty_folders_of(const lp_project *self, char *path) {
    const lp_path sparse = lp_path_of(self, "sparse");
    do
        path = dirname(path);
    while (strlen(path) >= strlen(self->folder) && strcmp(path, sparse.text) != 0 && rmdir(path) == 0);
}

latchpipe_status lp_replace_outputs(lp_project *self,
                                    latchpipe_status (*replace)(lp_project *self, latchpipe_error *error),
                                    latchpipe_error *error) {
    lp_paths own = {0};
    int moved = 0;
    latchpipe_status status = list_unchanged(self, &own, error);
    for (; !status && moved < own.count; moved += !status)
        status = lp_move(own.items[moved], lp_path_of(self, ASIDE "/%d", moved).text, error);
    if (!status)
        status = replace(self, error);
    for (int i = 0; i < moved; i++) {
        char *path = own.items[i];
        if (status)
            (void)lp_move(lp_path_of(self, ASIDE "/%d", i).text, path, NULL);
        remove_empty_folders_of(self, path);
    }
    lp_paths_free(&own);
    return status ? status : lp_remove_tree(lp_path_of(self, ASIDE).text, error);
}

static latchpipe_status save_transforms(const lp_project *self, const lp_sparse_model *model,
                                        char *const *masks, const char *points, const lp_path *path,
                                        latchpipe_error *error) {
    if (!lp_fits_transforms(model)) {
        lp_project_notice(
            self, "transforms.json cannot describe these lenses, and is left out; --undistort writes one "
                  "for the undistorted pictures");
        return LATCHPIPE_OK;
    }
    AVBPrint text;
    av_bprint_init(&text, 0, AV_BPRINT_SIZE_UNLIMITED);
    lp_print_transforms(&text, model, masks, points);
    return lp_save_text(path->text, &text, error);
}

/* Saves a mask anew, as a PNG of black and white alone. */
static latchpipe_status copy_mask(const lp_path *from, const char *name, const lp_path *to,
                                  const char *new_name, latchpipe_error *error) {
    char source[PATH_MAX], target[PATH_MAX];
    lp_mask_reader reader = {0};
    AVFrame *mask = NULL;
    latchpipe_status status = lp_path_in(from->text, name, source, error);
    if (!status)
        status = lp_path_in(to->text, new_name, target, error);
    if (!status)
        status = lp_make_folders_for(target, error);
    if (!status)
        status = lp_mask_read(&reader, source, &mask, error);
    if (!status)
        status = lp_mask_save(mask, (lp_size){mask->width, mask->height},
                              &(latchpipe_destination){.path = target}, error);
    av_frame_free(&mask);
    lp_mask_reader_free(&reader);
    return status;
}

/* The undistorter knows nothing of masks, so it is given them under their images' names. */
static latchpipe_status stage_undistorted_masks(lp_project *self, char *const *masks, const lp_path *made,
                                                latchpipe_error *error) {
    const lp_path originals = lp_path_of(self, "masks"), renamed = lp_path_of(self, STAGED "/masks");
    const lp_path results = lp_path_of(self, LP_WORK "undistorted/images"),
                  staged = lp_path_of(self, STAGED "/undistorted/masks");
    const lp_model_image *images = self->model.images;
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < self->model.size; i++)
        if (images[i].camera)
            status = copy_mask(&originals, masks[i], &renamed, images[i].name, error);
    if (!status)
        status = lp_undistort_into(self, renamed.text, made->text, error);
    for (int i = 0; !status && i < self->model.size; i++)
        if (images[i].camera)
            status = copy_mask(&results, images[i].name, &staged, masks[i], error);
    return status ? status : lp_remove_tree(renamed.text, error);
}

/* Lays the undistorter's results out as the project's own are. */
static latchpipe_status stage_undistorted(lp_project *self, char *const *masks, latchpipe_error *error) {
    const lp_path made = lp_path_of(self, LP_WORK "undistorted"),
                  sparse = lp_path_of(self, STAGED "/undistorted/sparse/0");
    const lp_path transforms = lp_path_of(self, STAGED "/undistorted/transforms.json");
    lp_sparse_model model = {0};
    latchpipe_status status = lp_undistort_into(self, lp_path_of(self, "images").text, made.text, error);
    if (!status)
        status = lp_move(lp_path_of(self, LP_WORK "undistorted/sparse").text, sparse.text, error);
    if (!status)
        status = lp_move(lp_path_of(self, LP_WORK "undistorted/images").text,
                         lp_path_of(self, STAGED "/undistorted/images").text, error);
    if (!status)
        status = lp_sparse_model_read(sparse.text, self->graph.image_count, &model, error);
    if (!status && masks)
        status = stage_undistorted_masks(self, masks, &made, error);
    if (!status)
        status = save_transforms(self, &model, masks, "../" POINTS, &transforms, error);
    lp_sparse_model_free(&model);
    return status ? status : lp_remove_tree(made.text, error);
}

/* Lists each image's mask by its name within masks/, which may be the user's own folder. nerfstudio takes
 * masks for all images or for none, and so does this list. */
static latchpipe_status list_masks(const lp_project *self, lp_paths *names, latchpipe_error *error) {
    if (!self->request->mask_path && !self->request->masks_folder)
        return LATCHPIPE_OK;
    const lp_path folder = lp_path_of(self, "masks/");
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < self->graph.image_count; i++) {
        char path[PATH_MAX];
        const char *name = self->graph.images[i].name;
        if (lp_find_still_mask(folder.text, "", name, path, NULL)) {
            lp_project_notice(self, "masks/ is not named as images/ is, so transforms.json names no masks");
            lp_paths_free(names);
            *names = (lp_paths){0};
            return LATCHPIPE_OK;
        }
        status = lp_paths_add(names, av_strdup(path + strlen(folder.text)), error);
    }
    return status;
}

static latchpipe_status stage_model(lp_project *self, latchpipe_error *error) {
    const lp_path transforms = lp_path_of(self, STAGED "/transforms.json");
    lp_paths files = {0}, masks = {0};
    latchpipe_status status = lp_colmap_models_find(&files, lp_path_of(self, LP_WORK "model").text, error);
    for (int i = 0; !status && i < files.count; i++)
        status = lp_copy_file(
            files.items[i], lp_path_of(self, STAGED "/sparse/0/%s", av_basename(files.items[i])).text, error);
    lp_paths_free(&files);
    if (!status)
        status = lp_save_point_cloud(&self->model, lp_path_of(self, STAGED "/" POINTS).text, error);
    if (!status)
        status = lp_save_plot(&self->model, lp_path_of(self, STAGED "/model.png").text, error);
    if (!status)
        status = list_masks(self, &masks, error);
    if (!status)
        status = save_transforms(self, &self->model, masks.items, POINTS, &transforms, error);
    if (!status && self->request->undistort)
        status = stage_undistorted(self, masks.items, error);
    lp_paths_free(&masks);
    return status;
}

/* The list is written first, so that it also knows the files of an interrupted move. */
static latchpipe_status publish(const lp_project *self, latchpipe_error *error) {
    const lp_path staged = lp_path_of(self, STAGED);
    size_t start_of_name = strlen(staged.text) + 1;
    lp_paths paths = {0};
    AVBPrint list;
    av_bprint_init(&list, 0, AV_BPRINT_SIZE_UNLIMITED);
    latchpipe_status status = lp_list_tree(staged.text, &paths, error);
    for (int i = 0; !status && i < paths.count; i++) {
        lp_file_facts file = {0};
        status = lp_hash_file(paths.items[i], &file, error);
        if (file.regular)
            av_bprintf(&list, "%" PRIx64 " %s%c", file.hash, paths.items[i] + start_of_name, 0);
        else
            *paths.items[i] = 0;
    }
    if (status)
        av_bprint_finalize(&list, NULL);
    else
        status = lp_save_text(lp_path_of(self, LIST).text, &list, error);
    for (int i = 0; !status && i < paths.count; i++) {
        char place[PATH_MAX];
        if (!*paths.items[i])
            continue;
        status = lp_path_in(self->folder, paths.items[i] + start_of_name, place, error);
        if (!status)
            status = lp_move(paths.items[i], place, error);
    }
    lp_paths_free(&paths);
    return status ? status : lp_remove_tree(staged.text, error);
}

/* Another version's model has files that this one's would not replace. */
static latchpipe_status remove_forced_model(lp_project *self, latchpipe_error *error) {
    if (!self->request->folder.force || !self->model.registered)
        return LATCHPIPE_OK;
    lp_paths files = {0};
    latchpipe_status status = lp_colmap_models_find(&files, lp_path_of(self, "sparse/0").text, error);
    if (!status)
        status = lp_colmap_models_remove(&files, error);
    lp_paths_free(&files);
    return status;
}

latchpipe_status lp_write_outputs(lp_project *self, latchpipe_error *error) {
    latchpipe_status status = lp_make_empty_folder(lp_path_of(self, STAGED).text, error);
    if (!status && self->model.registered > 0)
        status = stage_model(self, error);
    if (status)
        return status;
    AVBPrint report;
    av_bprint_init(&report, 0, AV_BPRINT_SIZE_UNLIMITED);
    lp_print_report(&report, self);
    status = lp_save_text(lp_path_of(self, STAGED "/report.txt").text, &report, error);
    if (!status) /* again, since the user may have put something there meanwhile */
        status = lp_check_outputs(self, error);
    if (!status)
        status = lp_replace_outputs(self, remove_forced_model, error);
    return status ? status : publish(self, error);
}

/* Turns inputs into tasks: names each video, refuses names that collide, and keeps one shard.
 *
 * Names are made from paths as they are written, with no link followed, so that they are the same on machines
 * that keep the videos in different places. */
#include "common/errors.h"
#include "io/files/fingerprint.h"
#include "io/files/paths.h"
#include "io/lists/video_list.h"

#include <latchpipe/batch.h>
#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTPUT_SUFFIX ".bin"

struct latchpipe_dataset {
    latchpipe_dataset_info info;
    latchpipe_task *tasks;
    int count;
    unsigned allocated; /* bytes of `tasks` */
    char *folder;       /* ends in a slash */
    char *working_folder, *root;
    const char *named_root;
};

/* An absolute path with no empty part, "." or "..", and no slash at its end, so that the top is "". NULL if
 * memory is short. */
static char *make_plain(const char *working_folder, const char *path) {
    char *plain = av_asprintf("%s/%s", *path == '/' ? "" : working_folder, path), *end = plain;
    for (const char *part = plain; part && *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && av_strstart(part, "..", NULL)) {
            end = end > plain ? memrchr(plain, '/', (size_t)(end - plain)) : plain;
        } else if (length > 1 || *part != '.') {
            *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
        part += length;
    }
    if (plain)
        *end = 0;
    return plain;
}

static void free_task(const latchpipe_task *task) {
    av_free((void *)task->input);
    av_free((void *)task->output);
}

static bool append(latchpipe_dataset *dataset, latchpipe_task task) {
    latchpipe_task *grown =
        av_fast_realloc(dataset->tasks, &dataset->allocated, ((size_t)dataset->count + 1) * sizeof task);
    if (!grown)
        return false;
    dataset->tasks = grown;
    dataset->tasks[dataset->count++] = task;
    return true;
}

static latchpipe_status add_video(void *context, const char *path, latchpipe_error *error) {
    latchpipe_dataset *dataset = context;
    char *plain = make_plain(dataset->working_folder, path);
    if (!plain)
        return lp_out_of_memory(error);
    const char *name = NULL;
    bool inside = av_strstart(plain, dataset->root, &name) && *name == '/';
    name = inside ? name + 1 : plain + (*plain == '/');
    latchpipe_task task = {.input = av_asprintf("%s%s", lp_is_standard_stream(path) ? "./" : "", path),
                           .output = av_asprintf("%s%s" OUTPUT_SUFFIX, dataset->folder, name)};
    av_free(plain);
    latchpipe_status status = LATCHPIPE_OK;
    if (!inside && dataset->named_root)
        status = latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is not inside the root, %s", path,
                                dataset->named_root);
    else if (!task.input || !task.output || !append(dataset, task))
        status = lp_out_of_memory(error);
    if (status != LATCHPIPE_OK)
        free_task(&task);
    return status;
}

static latchpipe_status choose_root(latchpipe_dataset *dataset, const latchpipe_dataset_settings *settings,
                                    latchpipe_error *error) {
    const char *folder = settings->folder, *root = settings->root;
    if (!root && settings->input_count == 1 && !settings->list_path) {
        struct stat facts;
        if (access(settings->inputs[0], R_OK) != 0 || stat(settings->inputs[0], &facts) != 0)
            return lp_cannot_read(settings->inputs[0], errno, error);
        root = S_ISDIR(facts.st_mode) ? settings->inputs[0] : NULL;
    }
    dataset->working_folder = getcwd(NULL, 0);
    if (!dataset->working_folder)
        return lp_cannot_read("the working folder", errno, error);
    dataset->named_root = settings->root;
    dataset->root = make_plain(dataset->working_folder, root ? root : ".");
    dataset->folder = av_asprintf("%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    return dataset->root && dataset->folder ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status find_videos(latchpipe_dataset *dataset, const latchpipe_dataset_settings *settings,
                                    latchpipe_error *error) {
    lp_video_search search = {add_video, dataset, settings->should_stop, settings->user};
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < settings->input_count && status == LATCHPIPE_OK; i++)
        status = lp_search_input(&search, settings->inputs[i], error);
    if (status == LATCHPIPE_OK && settings->list_path)
        status = lp_search_list(&search, settings->list_path, error);
    if (status != LATCHPIPE_OK || dataset->count > 0)
        return status;
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s%s: found no videos%s",
                          settings->input_count ? settings->inputs[0] : settings->list_path,
                          settings->input_count + !!settings->list_path > 1 ? " and the other inputs" : "",
                          settings->input_count ? "; for a folder of images, leave out 'batch'" : "");
}

static int compare_outputs(const void *a, const void *b) {
    return strverscmp(((const latchpipe_task *)a)->output, ((const latchpipe_task *)b)->output);
}

/* Also true of two that are missing. */
static bool are_one_file(const char *path, const char *other) {
    struct stat a = {0}, b = {0};
    return stat(path, &a) == stat(other, &b) && lp_same_file(&a, &b);
}

static latchpipe_status refuse_collision(const latchpipe_task *task, const latchpipe_task *other,
                                         latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s and %s both need %s; rename one, or give them separate output folders",
                          task->input, other->input, task->output);
}

/* A video that was named twice is kept once. */
static latchpipe_status merge_repeats(latchpipe_dataset *dataset, latchpipe_error *error) {
    latchpipe_task *tasks = dataset->tasks;
    latchpipe_status status = LATCHPIPE_OK;
    int kept = 1;
    for (int i = 1; i < dataset->count; i++) {
        if (compare_outputs(&tasks[kept - 1], &tasks[i]) != 0) {
            tasks[kept++] = tasks[i];
            continue;
        }
        if (status == LATCHPIPE_OK && !are_one_file(tasks[kept - 1].input, tasks[i].input))
            status = refuse_collision(&tasks[kept - 1], &tasks[i], error);
        free_task(&tasks[i]);
    }
    dataset->count = kept;
    return status;
}

/* The folder in the output of a.mp4.bin/b.mp4 would be the output of a.mp4. */
static latchpipe_status check_folders(const latchpipe_dataset *dataset, const latchpipe_task *task,
                                      latchpipe_error *error) {
    for (const char *at = task->output + strlen(dataset->folder); (at = strstr(at, OUTPUT_SUFFIX "/"));) {
        char folder[PATH_MAX];
        at += strlen(OUTPUT_SUFFIX);
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(at - task->output), task->output);
        const latchpipe_task *other = bsearch(&(latchpipe_task){.output = folder}, dataset->tasks,
                                              (size_t)dataset->count, sizeof *other, compare_outputs);
        if (other)
            return refuse_collision(other, task, error);
    }
    return LATCHPIPE_OK;
}

static latchpipe_status keep_shard(latchpipe_dataset *dataset, int shard, int shard_count,
                                   latchpipe_error *error) {
    bool hashed = true;
    int kept = 0;
    for (int i = 0; i < dataset->count; i++) {
        const char *name = dataset->tasks[i].output + strlen(dataset->folder);
        uint64_t hash = 0;
        hashed &= lp_hash(name, strlen(name) - strlen(OUTPUT_SUFFIX), 0, &hash);
        if (hash % (uint64_t)shard_count == (uint64_t)shard)
            dataset->tasks[kept++] = dataset->tasks[i];
        else
            free_task(&dataset->tasks[i]);
    }
    dataset->info = (latchpipe_dataset_info){
        .tasks = dataset->tasks,
        .task_count = kept,
        .video_count = dataset->count,
        .report_path = shard_count > 1
                           ? av_asprintf("%sreport-%d-of-%d.jsonl", dataset->folder, shard, shard_count)
                           : av_asprintf("%sreport.jsonl", dataset->folder)};
    dataset->count = kept;
    return hashed && dataset->info.report_path ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status make_tasks(latchpipe_dataset *dataset, const latchpipe_dataset_settings *settings,
                                   latchpipe_error *error) {
    latchpipe_status status = choose_root(dataset, settings, error);
    if (status == LATCHPIPE_OK)
        status = find_videos(dataset, settings, error);
    if (status != LATCHPIPE_OK)
        return status;
    qsort(dataset->tasks, (size_t)dataset->count, sizeof *dataset->tasks, compare_outputs);
    status = merge_repeats(dataset, error);
    for (int i = 0; i < dataset->count && status == LATCHPIPE_OK; i++)
        status = check_folders(dataset, &dataset->tasks[i], error);
    int shard_count = FFMAX(settings->shard_count, 1);
    return status ? status : keep_shard(dataset, settings->shard % shard_count, shard_count, error);
}

static const char *find_problem(const latchpipe_dataset_settings *settings) {
    if (settings->input_count < 0 || (settings->input_count == 0 && !settings->list_path))
        return "there is no input";
    if (!settings->folder || !*settings->folder || lp_is_standard_stream(settings->folder))
        return "the outputs need a folder";
    if (settings->shard < 0 || settings->shard > settings->shard_count)
        return "a shard's number must be from 0 to the number of shards";
    for (int i = 0; i < settings->input_count; i++)
        if (lp_is_standard_stream(settings->inputs[i]))
            return "a batch takes no video from standard input; '--list -' reads names from it";
    return NULL;
}

latchpipe_status latchpipe_dataset_open(const latchpipe_dataset_settings *settings,
                                        latchpipe_dataset **dataset, latchpipe_error *error) {
    *dataset = NULL;
    LP_REQUIRE_STRUCT(settings);
    const char *problem = find_problem(settings);
    if (problem)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "%s", problem);
    latchpipe_dataset *opened = calloc(1, sizeof *opened);
    latchpipe_status status = opened ? make_tasks(opened, settings, error) : lp_out_of_memory(error);
    if (status == LATCHPIPE_OK)
        *dataset = opened;
    else
        latchpipe_dataset_close(opened);
    return status;
}

const latchpipe_dataset_info *latchpipe_dataset_get_info(const latchpipe_dataset *dataset) {
    return &dataset->info;
}

void latchpipe_dataset_close(latchpipe_dataset *dataset) {
    if (!dataset)
        return;
    for (int i = 0; i < dataset->count; i++)
        free_task(&dataset->tasks[i]);
    av_free(dataset->tasks);
    av_free((void *)dataset->info.report_path);
    av_free(dataset->folder);
    av_free(dataset->root);
    free(dataset->working_folder);
    free(dataset);
}

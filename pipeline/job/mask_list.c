#include "pipeline/job/mask_list.h"

#include "common/errors.h"
#include "io/files/fingerprint.h"
#include "io/files/paths.h"
#include "io/lists/image_list.h"
#include "io/video/demuxer.h"

#include <libavutil/avstring.h>

static const char DIGITS[] = "0123456789";
enum { MAX_DIGITS = 18 };

/* Hashes are added up, so that the order of the files has no say. */
static latchpipe_status hash_state(const lp_paths *paths, uint64_t *state, latchpipe_error *error) {
    *state = 0;
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *name = basename(path);
        struct stat file;
        if (stat(path, &file) != 0)
            return lp_cannot_read(path, errno, error);
        if (!S_ISREG(file.st_mode))
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: the mask is not a file", path);
        const int64_t facts[] = {file.st_size, lp_modification_time(&file)};
        uint64_t hash = 0;
        if (!lp_hash(name, strlen(name), 0, &hash) || !lp_hash(facts, sizeof facts, hash, &hash))
            return lp_out_of_memory(error);
        *state += hash;
    }
    return LATCHPIPE_OK;
}

static int length_without_extension(const char *name) {
    const char *dot = strrchr(basename(name), '.');
    return (int)(dot ? (size_t)(dot - name) : strlen(name));
}

/* Returns 0, or stat's errno. */
static int look_up(const char *path, struct stat *facts) {
    return stat(path, facts) == 0 ? 0 : errno;
}

static const char *slash_after(const char *folder) {
    return *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
}

latchpipe_status lp_find_still_mask(const char *folder, const char *image, const char *name,
                                    char path[PATH_MAX], latchpipe_error *error) {
    const int lengths[] = {(int)strlen(name), length_without_extension(name)};
    for (int i = 0; i < 2; i++) {
        struct stat mask, picture;
        if (snprintf(path, PATH_MAX, "%s%s%.*s.png", folder, slash_after(folder), lengths[i], name) >=
            PATH_MAX)
            return lp_cannot_read(folder, ENAMETOOLONG, error);
        int code = look_up(path, &mask);
        if (code == ENOENT)
            continue;
        if (code)
            return lp_cannot_read(path, code, error);
        code = look_up(image, &picture);
        if (code && !lp_is_bad_path(code))
            return lp_cannot_read(image, code, error);
        if (code || !lp_same_file(&mask, &picture)) /* a picture is not its own mask */
            return LATCHPIPE_OK;
    }
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s%s%s.png: the mask of %s is missing", folder,
                          slash_after(folder), name, image);
}

static latchpipe_status list_stills(lp_mask_list *list, const lp_source *source, latchpipe_error *error) {
    const lp_image_list *images = source->own;
    list->masks = calloc((size_t)images->count, sizeof *list->masks);
    if (!list->masks)
        return lp_out_of_memory(error);
    for (int64_t i = 0; (i = lp_next_wanted(&source->selection, i)) < images->count; i++) {
        char path[PATH_MAX];
        latchpipe_status status =
            lp_find_still_mask(list->folder, images->paths[i], images->names[i], path, error);
        if (status == LATCHPIPE_OK)
            status = lp_paths_add(&list->paths, av_strdup(path), error);
        if (status != LATCHPIPE_OK)
            return status;
        int last = list->paths.count - 1;
        list->masks[last] = (lp_listed_mask){i, list->paths.items[last]};
    }
    return LATCHPIPE_OK;
}

/* The folder's images that have a digit in their names. `paths` must be freed even on failure. */
static latchpipe_status read_numbered(const char *path, lp_paths *paths, latchpipe_error *error) {
    lp_image_folder folder = {0};
    latchpipe_status status = lp_image_folder_read(path, &folder, error);
    for (int i = 0; status == LATCHPIPE_OK && i < folder.images.count; i++) {
        const char *name = basename(folder.images.items[i]);
        if (strcspn(name, DIGITS) < (size_t)length_without_extension(name))
            status = lp_paths_add(paths, av_strdup(folder.images.items[i]), error);
    }
    lp_image_folder_free(&folder);
    if (status == LATCHPIPE_OK && paths->count == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: holds no masks with a frame's number in their names, such as 000000.png",
                              path);
    return status;
}

/* Where the number starts in each name: at the first digits that differ, or at the last of a lone name. */
static size_t start_of_number(const lp_paths *paths) {
    const char *first = basename(paths->items[0]);
    size_t start = (size_t)length_without_extension(first);
    while (!av_isdigit(first[start - 1]))
        start--;
    for (int i = 1; i < paths->count; i++)
        while (strncmp(first, basename(paths->items[i]), start) != 0)
            start--;
    while (start > 0 && av_isdigit(first[start - 1]))
        start--;
    return start;
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(((const lp_listed_mask *)a)->index, ((const lp_listed_mask *)b)->index);
}

static latchpipe_status read_numbers(lp_mask_list *list, latchpipe_error *error) {
    const lp_paths *paths = &list->paths;
    size_t start = start_of_number(paths);
    const char *first = basename(paths->items[0]), *ending = first + start + strspn(first + start, DIGITS);
    for (int i = 0; i < paths->count; i++) {
        const char *number = basename(paths->items[i]) + start;
        size_t digits = strspn(number, DIGITS);
        if (digits == 0 || digits > MAX_DIGITS || strcmp(number + digits, ending) != 0)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                                  "%s: the names of a video's masks must differ in the frame's number alone, "
                                  "but its images are not all named like %s",
                                  list->folder, number - start);
        list->masks[i] = (lp_listed_mask){strtoll(number, NULL, 10), paths->items[i]};
    }
    qsort(list->masks, (size_t)paths->count, sizeof *list->masks, compare_indices);
    for (const lp_listed_mask *mask = list->masks + 1; mask < list->masks + paths->count; mask++)
        if (mask->index == mask[-1].index)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has the same number as %s", mask->path,
                                  basename(mask[-1].path));
    return LATCHPIPE_OK;
}

static bool is_rereadable(const lp_source *source) {
    return !source->live && !lp_is_standard_stream(source->files[0]);
}

/* A video's frames, counted by their packets. */
typedef struct frame_counts {
    int64_t all, before_start, before_end; /* the last two are of the chosen time */
    bool has_loss;                         /* so some frames may never be decoded */
} frame_counts;

/* A packet with no time is taken to lie outside any chosen time. */
static void count_packet(const lp_selection *selection, const AVPacket *packet, lp_packet_time time,
                         frame_counts *counts) {
    int64_t shown = lp_player_time(time);
    counts->has_loss |= counts->all == 0 && !(packet->flags & AV_PKT_FLAG_KEY);
    if (packet->flags & AV_PKT_FLAG_DISCARD)
        return;
    counts->all++;
    counts->before_start += shown < selection->start;
    counts->before_end += shown == AV_NOPTS_VALUE ? selection->end == INT64_MAX : shown < selection->end;
}

/* A header's count will not do: it may be estimated from the duration, as is the number of pictures that
 * ffmpeg writes when it repeats frames to even out their rate. */
static latchpipe_status count_frames(const lp_source *source, frame_counts *counts, latchpipe_error *error) {
    lp_demuxer *video = NULL;
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status =
        packet ? lp_demuxer_open(&(lp_demuxer_request){source->files[0], .stream = source->stream}, &video,
                                 error)
               : lp_out_of_memory(error);
    for (lp_demuxed found; !status && !(status = lp_demuxer_read(video, packet, &found, error));) {
        counts->has_loss |= found.is_loss;
        if (!found.is_loss)
            count_packet(&source->selection, packet, found.time, counts);
        av_packet_unref(packet);
    }
    lp_demuxer_close(video);
    av_packet_free(&packet);
    return status == LATCHPIPE_END ? LATCHPIPE_OK : status;
}

/* Masks numbered 1 to N may count from 1, as ffmpeg's pictures do, or lack that of frame 0, or be of pictures
 * taken at another rate. Only a video of N frames, or a job that starts at frame 1, settles it. */
static latchpipe_status settle_first_number(lp_mask_list *list, const lp_source *source,
                                            latchpipe_error *error) {
    int count = list->paths.count;
    if (list->masks[0].index != 1 || list->masks[count - 1].index != count)
        return LATCHPIPE_OK;
    frame_counts counts = {0};
    bool rereadable = is_rereadable(source);
    latchpipe_status status = rereadable ? count_frames(source, &counts, error) : LATCHPIPE_OK;
    int64_t frames = counts.all;
    if (status != LATCHPIPE_OK || (rereadable && frames != count && source->first_index == 1))
        return status;
    if (frames != count) {
        char length[64] = "a length that is not known";
        if (rereadable)
            (void)snprintf(length, sizeof length, "%" PRId64 " frames", frames);
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT,
            "%s: its masks are numbered 1 to %d and %s has %s, so it is unclear which frame "
            "each is for; number them from 0, as 'ffmpeg -vsync 0 -start_number 0' does",
            list->folder, count, source->name, length);
    }
    for (int i = 0; i < count; i++)
        list->masks[i].index--;
    return latchpipe_fail(&list->notice, LATCHPIPE_OK,
                          "%s: its %d masks are numbered from 1, so %s is taken for frame 0", list->folder,
                          count, basename(list->masks[0].path));
}

/* Fails at the first wanted frame from `first` to before `end` that has no mask. */
static latchpipe_status find_all(const lp_mask_list *list, const lp_selection *selection, int64_t first,
                                 int64_t end, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = first; status == LATCHPIPE_OK && (i = lp_next_wanted(selection, i)) < end; i++)
        status = lp_mask_list_find(list, i, &(const char *){NULL}, error);
    return status;
}

/* Finds a missing mask before any work is done. The header's estimate says whether to count the packets, and
 * only a frame that both have is sure: a packet may be half a frame. Any other is found when its turn comes.
 */
static latchpipe_status check_complete(const lp_mask_list *list, const lp_source *source,
                                       latchpipe_error *error) {
    int64_t end = source->end_index ? source->end_index : list->masks[list->paths.count - 1].index;
    if (!is_rereadable(source) ||
        find_all(list, &source->selection, source->first_index, end, NULL) == LATCHPIPE_OK)
        return LATCHPIPE_OK;
    frame_counts counts = {0};
    latchpipe_status status = count_frames(source, &counts, error);
    if (status != LATCHPIPE_OK || counts.has_loss)
        return status;
    return find_all(list, &source->selection, FFMAX(source->first_index, counts.before_start),
                    FFMIN(end, counts.before_end), error);
}

static latchpipe_status list_frames(lp_mask_list *list, const lp_source *source, latchpipe_error *error) {
    latchpipe_status status = read_numbered(list->folder, &list->paths, error);
    if (status != LATCHPIPE_OK)
        return status;
    list->masks = calloc((size_t)list->paths.count, sizeof *list->masks);
    status = list->masks ? read_numbers(list, error) : lp_out_of_memory(error);
    if (status == LATCHPIPE_OK)
        status = settle_first_number(list, source, error);
    return status == LATCHPIPE_OK ? check_complete(list, source, error) : status;
}

latchpipe_status lp_mask_list_make(const char *folder, const lp_source *source, lp_mask_list *list,
                                   latchpipe_error *error) {
    *list = (lp_mask_list){.folder = folder};
    latchpipe_status status = (lp_is_video(source) ? list_frames : list_stills)(list, source, error);
    return status == LATCHPIPE_OK ? hash_state(&list->paths, &list->state, error) : status;
}

latchpipe_status lp_mask_list_find(const lp_mask_list *list, int64_t index, const char **path,
                                   latchpipe_error *error) {
    const lp_listed_mask *last = &list->masks[list->paths.count - 1];
    const lp_listed_mask *found = bsearch(&(lp_listed_mask){.index = index}, list->masks,
                                          (size_t)list->paths.count, sizeof *found, compare_indices);
    if (!found)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: the mask of frame %" PRId64 " is missing; it holds %d, from %s to %s, and "
                              "frames count from 0",
                              list->folder, index, list->paths.count, basename(list->masks[0].path),
                              basename(last->path));
    *path = found->path;
    return LATCHPIPE_OK;
}

void lp_mask_list_free(lp_mask_list *list) {
    lp_paths_free(&list->paths);
    free(list->masks);
}

latchpipe_status lp_find_mask_folder(const char *root, const char *name, char folder[PATH_MAX],
                                     uint64_t *state, latchpipe_error *error) {
    int length = snprintf(folder, PATH_MAX, "%s%s%s", root, slash_after(root), name);
    if (length >= PATH_MAX)
        return lp_cannot_read(root, ENAMETOOLONG, error);
    struct stat facts;
    int code = look_up(folder, &facts);
    if (code == ENOENT || (!code && !S_ISDIR(facts.st_mode))) {
        folder[length_without_extension(folder)] = 0;
        code = look_up(folder, &facts);
    }
    if (code == ENOENT)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s%s%s: the folder of this video's masks is missing", root, slash_after(root),
                              name);
    if (code)
        return lp_cannot_read(folder, code, error);
    lp_paths paths = {0};
    latchpipe_status status = read_numbered(folder, &paths, error);
    if (status == LATCHPIPE_OK)
        status = hash_state(&paths, state, error);
    lp_paths_free(&paths);
    return status;
}

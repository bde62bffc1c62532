/* Times the refinement of verified pairs, from pictures that are decoded already.
 *
 *     bench_refine cpu|cuda INPUT WINDOW COPIES [THREADS]
 *
 * The first frames of a video or a folder get 2,000 keypoints each, and are paired within the window. That
 * many copies of them make one job. The checksum is of the refined points and matches. */
#include "common/threads.h"
#include "io/format/checksum.h"
#include "pipeline/refine/refinement.h"
#include "train/pictures.h"
#include "train/work.h"

#include <stdlib.h>

enum { MAX_FRAMES = 24, RUNS = 4, BITS = 512 };

static latchpipe_error error;
static lp_pictures pictures;
static latchpipe_frame frames[MAX_FRAMES];
static lp_view originals[MAX_FRAMES];
static lp_view_pair verified[MAX_FRAMES * MAX_FRAMES / 2];
static int pair_count;

static void *copy_of(const void *array, int count, size_t size) {
    return memcpy(allocate((size_t)count + 1, size), array, (size_t)count * size);
}

static latchpipe_image image_of(int frame) {
    lp_plane plane = pictures.planes[frame];
    return (latchpipe_image){plane.pixels, plane.width, plane.height, .stride = (size_t)plane.pitch};
}

static void extract_frames(void) {
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CPU;
    latchpipe_extractor *extractor = NULL;
    insist(latchpipe_extractor_open(&settings, &extractor, &error), &error);
    for (int i = 0; i < pictures.count; i++) {
        latchpipe_image image = image_of(i);
        latchpipe_features found;
        insist(latchpipe_extractor_extract(extractor, &image, &found, &error), &error);
        frames[i] =
            (latchpipe_frame){i,
                              .width = found.width,
                              .height = found.height,
                              .count = found.count,
                              .keypoints = copy_of(found.keypoints, found.count, sizeof *found.keypoints),
                              .descriptors = copy_of(found.descriptors, found.count, BITS / 8)};
        originals[i] = (lp_view){frames[i].keypoints, found.count, found.width, .height = found.height};
    }
    latchpipe_extractor_close(extractor);
}

static void verify_pairs(int window) {
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CPU;
    latchpipe_matcher *matcher = NULL;
    insist(latchpipe_matcher_open(&settings, BITS, &matcher, &error), &error);
    for (int a = 0; a < pictures.count; a++)
        for (int b = a + 1; b <= a + window && b < pictures.count; b++) {
            latchpipe_pair pair;
            insist(latchpipe_matcher_verify(matcher, &frames[a], &frames[b], NULL, &pair, &error), &error);
            if (pair.count > 0)
                verified[pair_count++] =
                    (lp_view_pair){{&originals[a], &originals[b]},
                                   copy_of(pair.matches, pair.count, sizeof *pair.matches),
                                   pair.count,
                                   .geometry = *pair.geometry};
        }
    latchpipe_matcher_close(matcher);
}

static void add_picture(void *context, int view) {
    lp_refinement *refinement = context;
    latchpipe_image image = image_of(view % pictures.count);
    latchpipe_error cause;
    if (refinement->views[view].pair_count > 0)
        insist(lp_refinement_add_picture(refinement, view, &image, &cause), &cause);
}

/* On several threads, as decoders would. */
static latchpipe_status read_pictures(void *user, lp_refinement *refinement, latchpipe_error *unused) {
    (void)user, (void)unused;
    for_each(lp_count_cores(refinement->threads), refinement->view_count, add_picture, refinement);
    return LATCHPIPE_OK;
}

static void time_run(lp_refinement job) {
    for (int i = 0; i < job.view_count; i++)
        job.views[i] = originals[i % pictures.count];
    for (int i = 0; i < job.pair_count; i++) {
        job.pairs[i] = verified[i % pair_count];
        for (int side = 0; side < 2; side++)
            job.pairs[i].views[side] =
                job.views + i / pair_count * pictures.count + (job.pairs[i].views[side] - originals);
    }
    int64_t start = lp_nanoseconds(), matches = 0;
    insist(lp_refine(&job, &error), &error);
    double milliseconds = (double)(lp_nanoseconds() - start) / 1e6;
    uint32_t checksum = 0;
    for (const lp_refined_view *view = job.results; view < job.results + job.view_count; view++)
        checksum += lp_checksum(&(struct iovec){view->points, (size_t)view->count * sizeof *view->points}, 1);
    for (const lp_view_pair *pair = job.pairs; pair < job.pairs + job.pair_count; pair++) {
        checksum += lp_checksum(
            &(struct iovec){(void *)pair->matches, (size_t)pair->count * sizeof *pair->matches}, 1);
        matches += pair->count;
    }
    printf("%d pairs: %.3f ms and %d matches a pair; checksum %08x\n", (int)job.pair_count,
           milliseconds / (double)job.pair_count, (int)(matches / job.pair_count), checksum);
    lp_refinement_free(&job);
}

static int number_in(const char *text, int least) {
    return lp_clamp((int)strtol(text, NULL, 10), least, LATCHPIPE_MAX_THREADS);
}

int main(int argc, char **argv) {
    if (argc != 5 && argc != 6) {
        fputs("Usage: bench_refine cpu|cuda INPUT WINDOW COPIES [THREADS]\n", stderr);
        return 2;
    }
    insist(lp_pictures_read(argv[2], MAX_FRAMES, 0, &pictures, &error), &error);
    extract_frames();
    verify_pairs(number_in(argv[3], 1));
    if (pair_count == 0)
        insist(latchpipe_fail(&error, LATCHPIPE_ERROR_INPUT, "%s: no two frames match", argv[2]), &error);
    int copies = number_in(argv[4], 1);
    lp_aligner_pool aligners = {0};
    lp_refinement job = {.settings.device =
                             strcmp(argv[1], "cuda") == 0 ? LATCHPIPE_DEVICE_CUDA : LATCHPIPE_DEVICE_CPU,
                         .threads = argc == 6 ? number_in(argv[5], 0) : 0,
                         .view_count = copies * pictures.count,
                         .pair_count = (int64_t)copies * pair_count,
                         .aligners = &aligners,
                         .read_pictures = read_pictures};
    job.views = allocate((size_t)job.view_count, sizeof *job.views);
    job.pairs = allocate((size_t)job.pair_count, sizeof *job.pairs);
    for (int run = 0; run < RUNS; run++) /* the first also opens the device */
        time_run(job);
    lp_aligner_pool_free(&aligners);
    return 0;
}

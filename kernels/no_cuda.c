/* What stands for this folder in a build without CUDA. */
#include "kernels/backend.h"
#include "kernels/matching/matcher.h"
#include "kernels/refine/aligner.h"
#include "kernels/retrieval/signatures.h"
#include "kernels/runtime/gpus.h"
#include "kernels/runtime/memory.h"
#include "kernels/runtime/pinned.h"
#include "kernels/track/frame_store.h"

static latchpipe_status absent(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "CUDA: this latchpipe was built without it");
}

latchpipe_status lp_cuda_backend_open(const lp_config *config, const latchpipe_settings *settings,
                                      lp_backend **backend, latchpipe_error *error) {
    (void)config, (void)settings, (void)backend;
    return absent(error);
}

int lp_count_gpus(void) {
    return 0;
}

latchpipe_status lp_gpu_matcher_open(const latchpipe_match_settings *settings, lp_match_rules rules, int bits,
                                     lp_gpu_matcher **matcher, latchpipe_error *error) {
    (void)settings, (void)rules, (void)bits;
    *matcher = NULL;
    return absent(error);
}

const char *lp_gpu_matcher_name(const lp_gpu_matcher *matcher) {
    (void)matcher;
    return "";
}

latchpipe_status lp_gpu_matcher_run(lp_gpu_matcher *matcher, lp_match_task *tasks, int count, bool verify,
                                    latchpipe_error *error) {
    (void)matcher, (void)tasks, (void)count, (void)verify;
    return absent(error);
}

latchpipe_status lp_gpu_matcher_search_regions(lp_gpu_matcher *matcher, lp_region_task *task, int *count,
                                               latchpipe_error *error) {
    (void)matcher, (void)task;
    *count = 0;
    return absent(error);
}

void lp_gpu_matcher_close(lp_gpu_matcher *matcher) {
    (void)matcher;
}

latchpipe_status lp_gpu_signatures_open(int device_index, const lp_signature *signatures, int64_t count,
                                        int threads, lp_gpu_signatures **gpu, latchpipe_error *error) {
    (void)device_index, (void)signatures, (void)count, (void)threads;
    *gpu = NULL;
    return absent(error);
}

latchpipe_status lp_gpu_signatures_compare(lp_gpu_signatures *gpu, int rank, lp_signature_tile tile,
                                           const uint16_t **distances, latchpipe_error *error) {
    (void)gpu, (void)rank, (void)tile, (void)distances;
    return absent(error);
}

void lp_gpu_signatures_close(lp_gpu_signatures *gpu) {
    (void)gpu;
}

latchpipe_status lp_gpu_aligner_open(int device_index, lp_gpu_aligner **aligner, latchpipe_error *error) {
    (void)device_index;
    *aligner = NULL;
    return absent(error);
}

latchpipe_status lp_gpu_aligner_load(lp_gpu_aligner *aligner, const lp_patch_picture *picture,
                                     latchpipe_error *error) {
    (void)aligner, (void)picture;
    return absent(error);
}

latchpipe_status lp_gpu_aligner_cut(lp_gpu_aligner *aligner, const lp_warp *warps, int count,
                                    lp_patch *patches, latchpipe_error *error) {
    (void)aligner, (void)warps, (void)count, (void)patches;
    return absent(error);
}

latchpipe_status lp_gpu_aligner_align(lp_gpu_aligner *aligner, const lp_patch *const *patches, int count,
                                      lp_alignment *alignments, latchpipe_error *error) {
    (void)aligner, (void)patches, (void)count, (void)alignments;
    return absent(error);
}

void lp_gpu_aligner_close(lp_gpu_aligner *aligner) {
    (void)aligner;
}

latchpipe_status lp_cuda_clear(int device_index, const struct iovec *arrays, int count, void *stream,
                               latchpipe_error *error) {
    (void)device_index, (void)arrays, (void)count, (void)stream;
    return absent(error);
}

void *latchpipe_cuda_allocate(int device_index, size_t size) {
    (void)device_index, (void)size;
    return NULL;
}

void latchpipe_cuda_free(int device_index, void *bytes) {
    (void)device_index, (void)bytes;
}

void *lp_pinned_allocate(int device_index, size_t size) {
    (void)device_index, (void)size;
    return NULL;
}

void lp_pinned_free(int device_index, void *bytes) {
    (void)device_index, (void)bytes;
}

bool lp_frame_store_put(lp_frame_store *store, latchpipe_image *image) {
    (void)store, (void)image;
    return false;
}

void lp_frame_store_release(lp_frame_store *store, const void *pixels) {
    (void)store, (void)pixels;
}

void lp_frame_store_free(lp_frame_store *store) {
    (void)store;
}

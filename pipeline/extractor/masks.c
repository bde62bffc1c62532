#include "pipeline/extractor/masks.h"

#include "common/errors.h"

#include <libavutil/mem.h>

/* The contents stay if memory is short. */
static bool reserve(lp_bit_map *map, size_t size) {
    unsigned capacity = map->capacity;
    uint64_t *words = av_fast_realloc(map->words, &capacity, size);
    if (words)
        *map = (lp_bit_map){words, capacity};
    return words;
}

static bool find_black(const lp_masks *masks, const latchpipe_image *mask, lp_bit_map *black) {
    lp_layout layout;
    lp_layout_init(&layout, mask->width, mask->height, 0);
    if (!reserve(black, lp_black_size(&layout)))
        return false;
    masks->find_black(mask, black->words);
    return true;
}

latchpipe_status lp_masks_set(lp_masks *masks, const latchpipe_image *standing, latchpipe_error *error) {
    if (standing && !find_black(masks, standing, &masks->standing))
        return lp_out_of_memory(error);
    masks->width = standing ? standing->width : 0;
    masks->height = standing ? standing->height : 0;
    masks->is_in_config = false;
    return LATCHPIPE_OK;
}

static latchpipe_status check_size(int width, int height, const lp_level *frame, latchpipe_error *error) {
    if (width == frame->width && height == frame->height)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the mask is %dx%d, but the upright frame is %dx%d",
                          width, height, frame->width, frame->height);
}

latchpipe_status lp_masks_apply(lp_masks *masks, const latchpipe_image *own, const lp_layout *layout,
                                latchpipe_device device, lp_config *config, latchpipe_error *error) {
    const uint64_t *black = masks->width ? masks->standing.words : NULL;
    latchpipe_status status =
        black ? check_size(masks->width, masks->height, &layout->frame, error) : LATCHPIPE_OK;
    if (status == LATCHPIPE_OK && own)
        status = check_size(own->width, own->height, &layout->frame, error);
    if (own && own->memory != LATCHPIPE_MEMORY_HOST && device == LATCHPIPE_DEVICE_CUDA)
        own = NULL; /* the GPU adds it */
    if (status != LATCHPIPE_OK || (masks->is_in_config && !own))
        return status;
    masks->is_in_config = false;
    if (own) {
        if (!find_black(masks, own, &masks->own))
            return lp_out_of_memory(error);
        for (size_t i = 0, count = black ? lp_black_size(layout) / sizeof *black : 0; i < count; i++)
            masks->own.words[i] |= black[i];
        black = masks->own.words;
    }
    bool fills = black && device == LATCHPIPE_DEVICE_CPU;
    if (fills && !reserve(&masks->blocked, lp_blocked_size(layout)))
        return lp_out_of_memory(error);
    config->black = black;
    config->blocked = fills ? masks->blocked.words : NULL;
    if (fills)
        lp_fill_blocked(layout, black, config->blocked);
    config->mask_changes++;
    masks->is_in_config = !own;
    return LATCHPIPE_OK;
}

void lp_masks_free(lp_masks *masks) {
    av_free(masks->standing.words);
    av_free(masks->own.words);
    av_free(masks->blocked.words);
}

#include "pipeline/decode/decoder_pool.h"

/* The driver does not spread sessions evenly, so with one for each engine some engines stand idle. */
enum { SESSIONS_PER_ENGINE = 2, MAX_SESSIONS = 16 };

struct lp_decoder_pool {
    const lp_decode_context *work;
    lp_nvdec_device *device;
    atomic_int count; /* of decoders that have started */
    lp_decode_thread decoders[];
};

latchpipe_status lp_decoder_pool_open(const lp_decode_context *work, lp_decoder_pool **decoding,
                                      latchpipe_error *error) {
    *decoding =
        calloc(1, sizeof **decoding + (size_t)(work->cores->count + MAX_SESSIONS) * sizeof(lp_decode_thread));
    if (!*decoding)
        return lp_out_of_memory(error);
    (*decoding)->work = work;
    return LATCHPIPE_OK;
}

static latchpipe_status add_decoders(lp_decoder_pool *decoding, lp_nvdec_device *device, int count,
                                     latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int rank = 0; rank < count && status == LATCHPIPE_OK; rank++) {
        lp_decode_thread *decoder = &decoding->decoders[decoding->count];
        decoder->work = decoding->work;
        decoder->device = device;
        decoder->rank = rank;
        status = lp_start_thread(&decoder->thread, lp_decode, decoder, error);
        decoding->count += status == LATCHPIPE_OK;
    }
    return status;
}

latchpipe_status lp_decoder_pool_add_cpu(lp_decoder_pool *decoding, int count, latchpipe_error *error) {
    return add_decoders(decoding, NULL, FFMIN(count, decoding->work->cores->count), error);
}

latchpipe_status lp_decoder_pool_add_nvdec(lp_decoder_pool *decoding, int device_index,
                                           latchpipe_error *error) {
    latchpipe_status status = lp_nvdec_device_open(device_index, &decoding->device, error);
    if (status != LATCHPIPE_OK)
        return status;
    return add_decoders(decoding, decoding->device,
                        FFMIN(SESSIONS_PER_ENGINE * lp_nvdec_device_engines(decoding->device), MAX_SESSIONS),
                        error);
}

int lp_decoder_pool_count(const lp_decoder_pool *decoding) {
    return decoding->count;
}

void lp_decoder_pool_tally(const lp_decoder_pool *decoding, lp_device_summary *usage) {
    for (int i = 0; i < decoding->count; i++) {
        const lp_decode_thread *decoder = &decoding->decoders[i];
        usage->sessions += decoder->used_nvdec;
        usage->cpu_decoders += decoder->used_cpu;
        if (decoder->has_note)
            usage->note = decoder->note;
    }
}

void lp_decoder_pool_close(lp_decoder_pool *decoding) {
    if (!decoding)
        return;
    for (int i = 0; i < decoding->count; i++)
        pthread_join(decoding->decoders[i].thread, NULL);
    lp_nvdec_device_close(decoding->device);
    free(decoding);
}

/* The feature file: round trips, every way of cutting or flipping one, and its CSV. */
#include "io/format/feature_file.h"
#include "tests/support/sample_frames.h"

#include <libavutil/adler32.h>
#include <stdlib.h>
#include <string.h>

static const sample_file small = {.seed = 7, .bits = 256, .frames = 4, .max_keypoints = 3};
static latchpipe_error error;

static latchpipe_file *open_file(const char *path) {
    latchpipe_file *file = NULL;
    assert_status(latchpipe_file_open(path, &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static void assert_same_frame(const latchpipe_frame *a, const latchpipe_frame *b, int bits) {
    assert_true(a->index == b->index && a->timestamp == b->timestamp && a->damaged == b->damaged);
    assert_true(a->width == b->width && a->height == b->height && a->count == b->count);
    assert_true(a->pixel_aspect == b->pixel_aspect && a->focal_length == b->focal_length);
    assert_true(a->sharpness == b->sharpness);
    assert_string_equal(a->name ? a->name : "none", b->name ? b->name : "none");
    assert_memory_equal(a->keypoints, b->keypoints, a->count * sizeof *a->keypoints);
    assert_memory_equal(a->descriptors, b->descriptors, (size_t)a->count * bits / 8);
}

/* Checks the frames that the file has, however many those are. */
static void assert_holds(const latchpipe_file *file, const sample_file *expected) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    latchpipe_totals totals = {.frames = info->totals.frames};
    for (int i = 0; i < totals.frames; i++) {
        sample_frame sample;
        latchpipe_frame frame;
        int64_t position = -1;
        make_sample_frame(expected, i, &sample);
        assert_status(latchpipe_file_read(file, i, &frame, &error), LATCHPIPE_OK, &error);
        assert_same_frame(&frame, &sample.frame, expected->bits);
        assert_float_equal(frame.time, frame.timestamp * 1001 / 30000.0, 1e-6);
        assert_status(latchpipe_file_find(file, frame.index, &position, &error), LATCHPIPE_OK, &error);
        assert_int_equal(position, i);
        totals.keypoints += frame.count;
        totals.damaged_frames += frame.damaged;
    }
    assert_int_equal(totals.keypoints, info->totals.keypoints);
    assert_int_equal(totals.damaged_frames, info->totals.damaged_frames);
    assert_false(info->totals.lost_frames);
}

static void random_files_read_back(void **state) {
    (void)state;
    for (int seed = 0; seed < 40; seed++) {
        sample_file sample = {seed, seed % 2 ? 256 : 512, seed, MAX_SAMPLE_KEYPOINTS};
        write_sample_file(&sample, "a.bin");
        latchpipe_file *file = open_file("a.bin");
        const latchpipe_file_info *info = latchpipe_file_get_info(file);
        latchpipe_header header = sample_header(&sample);
        assert_true(info->complete && info->totals.frames == sample.frames);
        assert_true(info->header.bits == header.bits && info->header.arrangement == header.arrangement);
        assert_string_equal(latchpipe_header_property(&info->header, "source"), header.properties[0].value);
        assert_string_equal(latchpipe_header_property(&info->header, "empty"), "");
        assert_null(latchpipe_header_property(&info->header, "absent"));
        assert_holds(file, &sample);
        assert_status(latchpipe_file_verify(file, &error), LATCHPIPE_OK, &error);
        latchpipe_file_close(file);
    }
}

static void a_cut_file_gives_its_whole_frames(void **state) {
    (void)state;
    size_t size = 0;
    write_sample_file(&small, "a.bin");
    uint8_t *bytes = (uint8_t *)read_file("a.bin", &size);
    latchpipe_file *whole = open_file("a.bin");
    for (size_t length = 1; length < size; length++) {
        int64_t whole_frames = length >= whole->blocks.records_end;
        for (int i = 1; i < small.frames; i++)
            whole_frames += length >= whole->blocks.offsets[i];
        latchpipe_file *file = NULL;
        assert_int_equal(lp_file_open_memory((lp_bytes){bytes, length}, &file, &error),
                         length < whole->blocks.offsets[0] ? LATCHPIPE_ERROR_INPUT : LATCHPIPE_OK);
        if (file) {
            assert_false(file->info.complete);
            assert_int_equal(file->info.totals.frames, whole_frames);
            assert_holds(file, &small);
            assert_status(latchpipe_file_verify(file, &error), LATCHPIPE_ERROR_INPUT, &error);
        }
        assert_contains(error.message, "is cut short");
        latchpipe_file_close(file);
    }
    latchpipe_file_close(whole);
    free(bytes);
}

static void every_flipped_bit_is_found(void **state) {
    (void)state;
    size_t size = 0;
    write_sample_file(&small, "a.bin");
    uint8_t *bytes = (uint8_t *)read_file("a.bin", &size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        size_t at = bit / 8;
        bytes[at] ^= 1U << bit % 8;
        latchpipe_file *file = NULL;
        latchpipe_status status = lp_file_open_memory((lp_bytes){bytes, size}, &file, &error);
        assert_status(status ? status : latchpipe_file_verify(file, &error), LATCHPIPE_ERROR_INPUT, &error);
        if (at < offsetof(lp_preamble, version))
            assert_contains(error.message, "is not a latchpipe feature file");
        else if (at < offsetof(lp_preamble, stamp) && ((lp_preamble *)bytes)->version)
            assert_contains(error.message, "is of a newer version");
        else
            assert_contains(error.message, "is damaged");
        latchpipe_file_close(file);
        bytes[at] ^= 1U << bit % 8;
    }
    free(bytes);
}

/* Bytes of 255 make every sum as large as it can be. */
static void the_checksum_is_adler_32(void **state) {
    (void)state;
    static uint8_t bytes[100000];
    uint64_t seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        size_t size = random_below(&seed, trial % 4 < 2 ? 3000 : sizeof bytes),
               cut = random_below(&seed, size + 1);
        random_bytes(&seed, bytes, size);
        memset(bytes, UINT8_MAX, trial % 2 ? size : 0);
        const struct iovec parts[] = {{bytes, cut}, {bytes + cut, size - cut}};
        assert_int_equal(lp_checksum(parts, COUNT(parts)), av_adler32_update(1, bytes, size));
    }
}

static void unknown_columns_are_skipped(void **state) {
    (void)state;
    latchpipe_writer *writer = NULL;
    latchpipe_header header = sample_header(&small);
    assert_status(latchpipe_writer_open(&(latchpipe_destination){.path = "a.bin"}, &header, &writer, &error),
                  LATCHPIPE_OK, &error);
    lp_frame_fields fields = {.index = 5};
    lp_column_header colour = {LP_TAG('R', 'G', 'B', ' '), 3};
    lp_column_header name = {LP_COLUMN_NAME, 2};
    const struct iovec parts[] = {
        {&fields, sizeof fields}, {&colour, sizeof colour}, {"rgb", 3}, {&name, sizeof name}, {"n", 2}};
    assert_status(lp_block_writer_add(&writer->blocks, parts, COUNT(parts), &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_writer_finish(writer, &error), LATCHPIPE_OK, &error);
    latchpipe_writer_close(writer);

    latchpipe_file *file = open_file("a.bin");
    latchpipe_frame frame;
    assert_status(latchpipe_file_read(file, 0, &frame, &error), LATCHPIPE_OK, &error);
    assert_string_equal(frame.name, "n");
    latchpipe_file_close(file);
}

static void wrong_requests_are_refused(void **state) {
    (void)state;
    latchpipe_writer *writer = NULL;
    latchpipe_header header = sample_header(&small);
    latchpipe_frame frame = {.index = 10};
    int64_t position = 0;
    assert_status(latchpipe_writer_open(&(latchpipe_destination){.path = "a.bin"}, &header, &writer, &error),
                  LATCHPIPE_OK, &error);
    assert_status(latchpipe_writer_add(writer, &frame, &error), LATCHPIPE_OK, &error);
    assert_int_equal(latchpipe_writer_add(writer, &frame, &error), LATCHPIPE_ERROR_ARGUMENT);
    assert_int_equal(latchpipe_writer_add(writer, &(latchpipe_frame){.index = 11, .count = 1}, &error),
                     LATCHPIPE_ERROR_ARGUMENT);
    latchpipe_writer_close(writer);
    assert_false(exists("a.bin"));

    latchpipe_file *file = open_file("a.bin.partial");
    assert_int_equal(latchpipe_file_read(file, 1, &frame, &error), LATCHPIPE_ERROR_ARGUMENT);
    assert_int_equal(latchpipe_file_find(file, 12, &position, &error), LATCHPIPE_ERROR_INPUT);
    assert_contains(error.message, "has no frame 12; the nearest is 10");
    latchpipe_file_close(file);
}

static float next_float(char **at) {
    float value = strtof(*at, at);
    assert_int_equal(*(*at)++, ',');
    return value;
}

static void assert_row(char **at, const latchpipe_frame *frame, int row, int descriptor_size) {
    const latchpipe_keypoint *k = &frame->keypoints[row];
    assert_int_equal(next_float(at), frame->index);
    assert_float_equal(next_float(at), frame->timestamp * 1001 / 30000.0, 1e-6);
    const float exact[] = {(float)frame->width, (float)frame->height, k->x, k->y, k->size, k->angle,
                           k->response,         (float)k->octave};
    for (int i = 0; i < COUNT(exact); i++)
        assert_true(next_float(at) == exact[i]);
    for (int i = 0; i < descriptor_size; i++, *at += 2)
        assert_int_equal(strtol((char[]){(*at)[0], (*at)[1], 0}, NULL, 16),
                         frame->descriptors[row * descriptor_size + i]);
    assert_int_equal(*(*at)++, '\n');
}

static void csv_holds_the_exact_values(void **state) {
    (void)state;
    static const char heading[] = "frame,time,width,height,x,y,size,angle,response,octave,descriptor\n";
    const sample_file large = {.seed = 3, .bits = 512, .frames = 400, .max_keypoints = MAX_SAMPLE_KEYPOINTS};
    write_sample_file(&large, "a.bin");
    latchpipe_file *file = open_file("a.bin");
    assert_status(latchpipe_export_csv(file, &(latchpipe_destination){.path = "a.csv"}, &error), LATCHPIPE_OK,
                  &error);
    latchpipe_file_close(file);
    char *text = read_file("a.csv", NULL);
    assert_memory_equal(text, heading, strlen(heading));
    char *at = text + strlen(heading);
    for (int i = 0; i < large.frames; i++) {
        sample_frame sample;
        make_sample_frame(&large, i, &sample);
        for (int row = 0; row < sample.frame.count; row++)
            assert_row(&at, &sample.frame, row, large.bits / 8);
    }
    assert_string_equal(at, "");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_adler_32),      scratch_test(random_files_read_back),
        scratch_test(a_cut_file_gives_its_whole_frames), scratch_test(every_flipped_bit_is_found),
        scratch_test(unknown_columns_are_skipped),       scratch_test(wrong_requests_are_refused),
        scratch_test(csv_holds_the_exact_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

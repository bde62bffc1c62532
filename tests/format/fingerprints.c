/* A fingerprint follows a source's pixels and not its metadata, and never changes between releases. */
#include "io/files/fingerprint.h"
#include "tests/support/footage.h"

#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

#define BYTES(text) text, sizeof(text) - 1
/* Big-endian TIFF data whose one field is the orientation: 26 bytes. */
#define EXIF(code) "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0" code "\0\0\0\0\0\0"

static latchpipe_error error;

static uint64_t fingerprint_of(const char *path) {
    uint64_t fingerprint = 0;
    assert_status(lp_fingerprint_image(path, &fingerprint, &error), LATCHPIPE_OK, &error);
    return fingerprint;
}

/* Writes "edited": the file with bytes put in at `at`, which counts from the end if it is negative. */
static uint64_t with_insertion(const char *path, long at, const char *added, size_t added_size) {
    size_t size = 0;
    char *bytes = read_file(path, &size);
    size_t before = at < 0 ? size + 1 - (size_t)-at : (size_t)at;
    FILE *file = fopen("edited", "wb");
    assert_true(file && fwrite(bytes, 1, before, file) + fwrite(added, 1, added_size, file) +
                                fwrite(bytes + before, 1, size - before, file) ==
                            size + added_size);
    assert_int_equal(fclose(file), 0);
    free(bytes);
    return fingerprint_of("edited");
}

static void other_pixels_count(void **state) {
    (void)state;
    static const char *const formats[] = {"jpg", "png", "webp", "tif", "bmp"};
    for (int i = 0; i < COUNT(formats); i++) {
        run_ok(FFMPEG " -f lavfi -i testsrc2=s=640x480 -filter_complex 'noise=alls=30,split[a][b];[b]drawbox="
                      "0:200:640:90:t=fill[b]' -map '[a]' -frames:v 1 a.%s -map '[b]' -frames:v 1 b.%s && "
                      "cp a.%s a && cp b.%s b",
               formats[i], formats[i], formats[i], formats[i]);
        assert_int_not_equal(fingerprint_of("a"), fingerprint_of("b"));
    }
}

static void of_the_metadata_only_the_orientation_counts(void **state) {
    (void)state;
    run_ok(FFMPEG " -f lavfi -i testsrc2=s=320x240 -frames:v 1 a.jpg -frames:v 1 a.png -frames:v 1 a.webp");
    uint64_t jpeg = fingerprint_of("a.jpg"), png = fingerprint_of("a.png"), webp = fingerprint_of("a.webp");
    assert_int_equal(jpeg, with_insertion("a.jpg", 2, BYTES("\xFF\xFE\0\7hello")));
    assert_int_equal(jpeg, with_insertion("a.jpg", 2, BYTES("\xFF\xE1\0\42Exif\0\0" EXIF("\1"))));
    assert_int_not_equal(jpeg, with_insertion("a.jpg", 2, BYTES("\xFF\xE1\0\42Exif\0\0" EXIF("\3"))));
    assert_int_equal(png, with_insertion("a.png", -13, BYTES("\0\0\0\3tEXta\0bCRC!")));
    assert_int_equal(png, with_insertion("a.png", 33, BYTES("\0\0\0\32eXIf" EXIF("\1") "CRC!")));
    assert_int_not_equal(png, with_insertion("a.png", 33, BYTES("\0\0\0\32eXIf" EXIF("\3") "CRC!")));
    assert_int_equal(webp, with_insertion("a.webp", 12, BYTES("VP8X\12\0\0\0\10\0\0\0\77\1\0\357\0\0")));
    assert_int_equal(webp, with_insertion("a.webp", -1, BYTES("EXIF\32\0\0\0" EXIF("\1"))));
    assert_int_not_equal(webp, with_insertion("a.webp", -1, BYTES("EXIF\32\0\0\0" EXIF("\3"))));
}

/* A TIFF of one strip, which follows its directory and `padding` bytes of metadata. */
static uint64_t tiff_of(int padding, int orientation, char pixel) {
    enum { START = 64 };
    const int fields[][2] = {{256, 1}, {273, START + padding}, {274, orientation}, {279, 1}};
    uint8_t bytes[2 * START] = "II*\0\10\0\0\0\4";
    for (size_t i = 0; i < COUNT(fields); i++) {
        AV_WL64(bytes + 10 + 12 * i, (uint64_t)fields[i][0] | 4 << 16 | (uint64_t)1 << 32);
        AV_WL32(bytes + 18 + 12 * i, fields[i][1]);
    }
    bytes[START + padding] = (uint8_t)pixel;
    write_file("a.tif", bytes, (size_t)START + padding + 1);
    return fingerprint_of("a.tif");
}

/* A HEIC of two items, whose data ends the file: EXIF data of `exif_size` bytes, then one of picture. */
static uint64_t heic_of(int exif_size, int turns, char pixel) {
    enum { TURNS_AT = 44, START = 143 };
    uint8_t bytes[2 * START] = "\0\0\0\10ftyp\0\0\0\177meta\0\0\0\0"
                               "\0\0\0\31iprp\0\0\0\21ipco\0\0\0\11irot?"
                               "\0\0\0\66iinf\0\0\0\0\0\2"
                               "\0\0\0\24infe\2\0\0\0\0\1\0\0Exif\0\0\0\24infe\2\0\0\0\0\2\0\0hvc1"
                               "\0\0\0\44iloc\0\0\0\0\42\0\0\2\0\1\0\0\0\1\0\217\0?\0\2\0\0\0\1\0?\0\1"
                               "\0\0\0\0mdat";
    bytes[TURNS_AT] = (uint8_t)turns;
    bytes[START - 19] = (uint8_t)exif_size;
    bytes[START - 11] = (uint8_t)(START + exif_size);
    bytes[START + exif_size] = (uint8_t)pixel;
    write_file("a.heic", bytes, (size_t)START + exif_size + 1);
    return fingerprint_of("a.heic");
}

static void pixels_may_move_within_tiff_and_heic(void **state) {
    (void)state;
    uint64_t (*const makers[])(int, int, char) = {tiff_of, heic_of};
    for (int i = 0; i < COUNT(makers); i++) {
        assert_int_equal(makers[i](2, 1, 'a'), makers[i](30, 1, 'a'));
        assert_int_not_equal(makers[i](2, 1, 'a'), makers[i](2, 3, 'a'));
        assert_int_not_equal(makers[i](2, 1, 'a'), makers[i](2, 1, 'b'));
    }
}

static void damaged_images_have_fingerprints_too(void **state) {
    (void)state;
    static const char *const paths[] = {"a.jpg", "a.png", "a.webp", "a.tif", "a.heic"};
    run_ok(FFMPEG " -f lavfi -i testsrc2=s=32x32 -frames:v 1 a.jpg -frames:v 1 a.png -frames:v 1 a.webp");
    tiff_of(2, 1, 'a');
    heic_of(2, 1, 'a');
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        size_t size = 0;
        char *bytes = read_file(paths[i % COUNT(paths)], &size);
        random_bytes(&seed, bytes + random_below(&seed, 60), 1 + random_below(&seed, 4));
        write_file("edited", bytes, i % 3 ? size : random_below(&seed, (uint32_t)size));
        assert_int_not_equal(fingerprint_of("edited"), 0);
        free(bytes);
    }
}

static void a_still_may_be_geotagged_before_it_is_drawn(void **state) {
    (void)state;
    run_ok(FFMPEG " -f lavfi -i testsrc2=s=160x120 -frames:v 2 %%d.jpg && latchpipe 1.jpg 2.jpg -o a.bin");
    with_insertion("1.jpg", 2, BYTES("\xFF\xE1\0\42Exif\0\0" EXIF("\1")));
    run_ok("mv edited 1.jpg && rm 2.jpg && latchpipe draw a.bin -o a.png");
    with_insertion("1.jpg", 2, BYTES("\xFF\xE1\0\42Exif\0\0" EXIF("\3")));
    assert_one_line(run_expecting(1, "mv edited 1.jpg && latchpipe draw a.bin -o a.png").err, "is not what");
}

static void fingerprints_keep_their_values(void **state) {
    (void)state;
    lp_video_fingerprint video;
    run_ok("cp \"$LATCHPIPE_SOURCE\"/tests/features/golden/{photo.jpg,picture.png} . && seq 200000 >video");
    assert_status(lp_fingerprint_video("video", &video, &(struct stat){0}, &error), LATCHPIPE_OK, &error);
    char text[128];
    (void)snprintf(text, sizeof text, "%s %lx %lx %lx %lx", video.text, fingerprint_of("photo.jpg"),
                   fingerprint_of("picture.png"), tiff_of(2, 1, 'a'), heic_of(2, 1, 'a'));
    assert_string_equal(text, "c131856efce694f0c3e1a02a5e785903 327b7022dadd8f64 733aee9b9b2eeb85 "
                              "d39a10f61b4b3559 9be64a37ea5a7ca4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(other_pixels_count),
        scratch_test(of_the_metadata_only_the_orientation_counts),
        scratch_test(pixels_may_move_within_tiff_and_heic),
        scratch_test(damaged_images_have_fingerprints_too),
        scratch_test(a_still_may_be_geotagged_before_it_is_drawn),
        scratch_test(fingerprints_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

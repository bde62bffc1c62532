/* HEIC and AVIF as phones write them. FFmpeg encodes the items, and the boxes around them are written here.
 */
#include "io/image/exif.h"
#include "io/image/metadata.h"
#include "io/image/read.h"
#include "tests/image/stills.h"

#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_WIDTH = 96, TILE_HEIGHT = 64, TILES = 4 };
enum { THUMBNAIL = 1, PRIMARY, EXIF, ALPHA, FIRST_TILE, ITEMS = FIRST_TILE + TILES - 1 };
/* The numbers of the properties. */
enum { CODEC = 1, TILE_SIZE, WHOLE_SIZE, COLOURS, IS_ALPHA, CROP, TURN_90, TURN_180, TURN_270, FLIP, MIRROR };

typedef struct heif_kind {
    bool av1, full_range, bt709, grid;
    bool partly_clear; /* the alpha is the last tile, which is black beyond the picture's edge */
    const char *layout;
    const char *transforms; /* property numbers */
} heif_kind;

/* An offset of 6, a prefix, and big-endian EXIF data with orientation 6 and a 35 mm focal length of 26. */
static const char EXIF_ITEM[] =
    "\0\0\0\6Exif\0\0MM\0*\0\0\0\x08\0\2\x01\x12\0\3\0\0\0\1\0\6\0\0"
    "\x87\x69\0\4\0\0\0\1\0\0\0\x26\0\0\0\0\0\1\xA4\x05\0\3\0\0\0\1\0\x1A\0\0\0\0\0";

static uint8_t file[1 << 18];
static size_t size;

static void put_bytes(const void *bytes, size_t count) {
    assert_true(size + count <= sizeof file);
    memcpy(file + size, bytes, count);
    size += count;
}

/* Big-endian numbers, each of as many bytes as its digit in `widths` says. */
static void put_numbers(const char *widths, const int *numbers) {
    for (; *widths; widths++, numbers++)
        for (int i = *widths - '1'; i >= 0; i--)
            file[size++] = (uint8_t)((uint32_t)*numbers >> 8 * i);
}
#define PUT(widths, ...) put_numbers(widths, (const int[]){__VA_ARGS__})

static size_t box_starts[4];
static int open_boxes;

static void open_box(const char *type) {
    box_starts[open_boxes++] = size;
    PUT("4", 0);
    put_bytes(type, 4);
}

static void close_box(void) {
    size_t start = box_starts[--open_boxes];
    AV_WB32(file + start, size - start);
}

/* `contents` is a call that writes them. */
#define BOX(type, contents)                                                                                  \
    do {                                                                                                     \
        open_box(type);                                                                                      \
        contents;                                                                                            \
        close_box();                                                                                         \
    } while (0)

/* Copies the contents of a box of a tile's MP4 file. */
static void put_from_tile(int tile, const char *type) {
    char path[16];
    size_t length = 0;
    (void)snprintf(path, sizeof path, "tile%d.mp4", tile);
    char *mp4 = read_file(path, &length), *found = memmem(mp4, length, type, 4);
    assert_non_null(found);
    put_bytes(found + 4, AV_RB32(found - 4) - 8);
    free(mp4);
}

/* The tile after the last is white, to serve as an opaque alpha. */
static void encode_tiles(heif_kind kind) {
    for (int i = 0; i <= TILES; i++)
        run_ok(FFMPEG
               " -i picture.png -vf pad=%d:%d,crop=%d:%d:%d:%d%s,scale=out_range=%s:out_color_matrix=%s "
               "%s -pix_fmt %s tile%d.mp4",
               2 * TILE_WIDTH, 2 * TILE_HEIGHT, TILE_WIDTH, TILE_HEIGHT, i % 2 * TILE_WIDTH,
               i / 2 * TILE_HEIGHT, i == TILES ? ",lutrgb=255:255:255" : "", kind.full_range ? "pc" : "tv",
               kind.bt709 ? "bt709" : "bt601",
               kind.av1 ? "-c:v libaom-av1 -cpu-used 8 -crf 2"
                        : "-c:v libx265 -x265-params log-level=none:pools=none:qp=4:info=0",
               kind.layout, i);
}

static void put_properties(heif_kind kind) {
    const char *codec = kind.av1 ? "av1C" : "hvcC";
    static const char alpha[] = "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha";
    BOX(codec, put_from_tile(0, codec));
    BOX("ispe", PUT("444", 0, TILE_WIDTH, TILE_HEIGHT));
    BOX("ispe", PUT("444", 0, CLIP_WIDTH, CLIP_HEIGHT));
    BOX("colr", PUT("42221", AV_RB32("nclx"), 1, 13, kind.bt709 ? 1 : 6, kind.full_range << 7));
    open_box("auxC");
    PUT("4", 0);
    put_bytes(alpha, sizeof alpha);
    close_box();
    BOX("clap", PUT("44444444", 90, 1, 80, 1, -6, 1, 10, 1)); /* 90 x 80, 6 left of the centre and 10 below */
    for (int quarters = 1; quarters <= 3; quarters++)
        BOX("irot", PUT("1", quarters));
    for (int axis = 0; axis <= 1; axis++)
        BOX("imir", PUT("1", axis));
}

static void put_associations(heif_kind kind) {
    PUT("44", 0, ITEMS - 1);
    for (int item = 1; item <= ITEMS; item++) {
        if (item == PRIMARY && kind.grid) {
            PUT("2111", item, 2 + (int)strlen(kind.transforms), WHOLE_SIZE, COLOURS);
            put_bytes(kind.transforms, strlen(kind.transforms));
        } else if (item != EXIF) {
            PUT("21111", item, 3, CODEC, TILE_SIZE, item == ALPHA ? IS_ALPHA : COLOURS);
        }
    }
}

static void put_item_types(heif_kind kind) {
    PUT("42", 0, ITEMS);
    for (int item = 1; item <= ITEMS; item++) {
        const char *type = kind.av1 ? "av01" : "hvc1";
        if (item == EXIF || (item == PRIMARY && kind.grid))
            type = item == EXIF ? "Exif" : "grid";
        BOX("infe", PUT("42241", 2 << 24 | (item >= FIRST_TILE), item, 0, AV_RB32(type), 0));
    }
}

/* Without a grid, the primary item is the first tile. The thumbnail is the last. */
static const char *heif_of(heif_kind kind) {
    size = 0;
    BOX("ftyp", put_bytes(kind.av1 ? "avif\0\0\0\0mif1avif" : "heic\0\0\0\0mif1heic", 16));
    open_box("meta");
    PUT("4", 0);
    BOX("hdlr", PUT("4444441", 0, 0, AV_RB32("pict"), 0, 0, 0, 0));
    BOX("pitm", PUT("42", 0, PRIMARY));
    BOX("iinf", put_item_types(kind));
    open_box("iref");
    PUT("4", 0);
    BOX("thmb", PUT("222", THUMBNAIL, 1, PRIMARY));
    BOX("cdsc", PUT("222", EXIF, 1, PRIMARY));
    BOX("auxl", PUT("222", ALPHA, 1, PRIMARY));
    if (kind.grid)
        BOX("dimg",
            PUT("222222", PRIMARY, TILES, FIRST_TILE, FIRST_TILE + 1, FIRST_TILE + 2, FIRST_TILE + 3));
    close_box();
    open_box("iprp");
    BOX("ipco", put_properties(kind));
    BOX("ipma", put_associations(kind));
    close_box();
    open_box("iloc");
    PUT("4112", 0, 0x44, 0, ITEMS);
    size_t locations = size;
    for (int item = 1; item <= ITEMS; item++)
        PUT("22244", item, 0, 1, 0, 0);
    close_box();
    close_box();
    open_box("mdat");
    for (int item = 1; item <= ITEMS; item++, locations += 14) {
        size_t start = size;
        if (item == EXIF)
            put_bytes(EXIF_ITEM, sizeof EXIF_ITEM);
        else if (item == PRIMARY && kind.grid)
            PUT("21122", 0, 1, 1, CLIP_WIDTH, CLIP_HEIGHT);
        else if (item >= FIRST_TILE)
            put_from_tile(item - FIRST_TILE, "mdat");
        else if (item == ALPHA && !kind.partly_clear)
            put_from_tile(TILES, "mdat");
        else
            put_from_tile(item == PRIMARY ? 0 : TILES - 1, "mdat");
        AV_WB32(file + locations + 6, start);
        AV_WB32(file + locations + 10, size - start);
    }
    close_box();
    const char *path = kind.av1 ? "phone.avif" : "phone.HEIC";
    write_file(path, file, size);
    return path;
}

static void tiles_ranges_and_matrices_give_the_picture(void **state) {
    (void)state;
    static const heif_kind kinds[] = {
        {.layout = "yuv444p", .full_range = true},
        {.layout = "yuv444p", .bt709 = true},
        {.layout = "yuv444p10le", .bt709 = true, .full_range = true, .av1 = true},
        {.layout = "yuv420p", .av1 = true}};
    run_ok(FFMPEG " -i picture.png -vf crop=%d:%d:0:0 corner.png", TILE_WIDTH, TILE_HEIGHT);
    for (int i = 0; i < COUNT(kinds); i++) {
        heif_kind kind = kinds[i];
        double mean = strstr(kind.layout, "420") ? 8 : 2;
        encode_tiles(kind);
        assert_looks_like(heif_of(kind), "corner.png", mean);
        kind.grid = true;
        kind.transforms = "";
        assert_looks_like(heif_of(kind), "picture.png", mean);
        assert_keypoints_agree(features_of(heif_of(kind)), features_of("picture.png"), 80);
        /* The diagonals are 195.3 pixels and 43.27 mm. */
        assert_float_equal(features_of(heif_of(kind))->frames[0].focal_length, 26 * 195.3 / 43.27, 0.1);
        assert_cuts_are_noticed(heif_of(kind));
    }
}

static void the_exif_data_is_kept_for_an_upright_copy(void **state) {
    (void)state;
    const heif_kind kind = {.layout = "yuv420p"};
    encode_tiles(kind);
    lp_image_reader reader = {.metadata = true};
    lp_picture picture;
    assert_int_equal(lp_image_read(&reader, heif_of(kind), &picture, NULL), LATCHPIPE_OK);
    lp_ifd exif = lp_ifd_first(picture.metadata->exif);
    assert_int_equal(lp_exif_orientation(exif, 0), 1);
    assert_true(lp_exif_focal_length(exif, 100, 100) > 0);
    lp_picture_free(&picture);
    lp_image_reader_free(&reader);
}

static void crops_and_turns_apply_in_their_order(void **state) {
    (void)state;
#define CROPPED "crop=90:80:(iw-90)/2-6:(ih-80)/2+10"
    static const struct {
        char transforms[4];
        const char *filters;
    } cases[] = {{{TURN_90}, "transpose=cclock"},
                 {{TURN_180}, "hflip,vflip"},
                 {{MIRROR}, "hflip"},
                 {{FLIP}, "vflip"},
                 {{CROP, TURN_270}, CROPPED ",transpose=clock"},
                 {{CROP, TURN_90, MIRROR}, CROPPED ",transpose=cclock,hflip"},
                 {{TURN_270, FLIP, CROP}, "transpose=clock,vflip," CROPPED},
                 {{TURN_90, CROP}, "transpose=cclock," CROPPED}};
    heif_kind kind = {.layout = "yuv444p10le", .full_range = true, .grid = true};
    encode_tiles(kind);
    for (int i = 0; i < COUNT(cases); i++) {
        kind.transforms = cases[i].transforms;
        run_ok(FFMPEG " -i picture.png -vf '%s' upright.png", cases[i].filters);
        assert_looks_like(heif_of(kind), "upright.png", 2);
    }
    run_ok("mkdir phone && for i in 1 2 3; do cp phone.HEIC phone/$i.HEIC; done && latchpipe phone --threads "
           "1 -o one.bin"
           " && latchpipe phone --threads 4 -o four.bin && latchpipe match one.bin -o matches.bin && "
           "latchpipe export one.bin --format colmap --matches matches.bin -o model");
    assert_same_files("one.bin", "four.bin");
    assert_looks_like("model/images/1.HEIC.png", "upright.png", 2);
}

static void alpha_masks(void **state) {
    (void)state;
    heif_kind kind = {.layout = "yuv444p", .full_range = true, .partly_clear = true};
    encode_tiles(kind);
    const listing *found = features_of(heif_of(kind));
    assert_true(found->frames[0].count > 0);
    for (int i = 0; i < found->frames[0].count; i++)
        assert_true(found->keypoints[i].x < CLIP_WIDTH - TILE_WIDTH &&
                    found->keypoints[i].y < CLIP_HEIGHT - TILE_HEIGHT);
}

static void an_animated_avif_is_a_video(void **state) {
    (void)state;
    if (run("ffmpeg -v error -muxers | grep avif").status != 0)
        skip();
    make_clip("moving.avif", 3, "-c:v libaom-av1 -cpu-used 8 -pix_fmt yuv420p");
    assert_int_equal(features_of("moving.avif")->count, 3);
    assert_contains(run_expecting(3, "latchpipe moving.avif picture.png -o both.bin").err,
                    "an animation or a video");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_ranges_and_matrices_give_the_picture),
        cmocka_unit_test(the_exif_data_is_kept_for_an_upright_copy),
        cmocka_unit_test(crops_and_turns_apply_in_their_order),
        cmocka_unit_test(alpha_masks),
        cmocka_unit_test(an_animated_avif_is_a_video),
    };
    return cmocka_run_group_tests(tests, make_stills, leave_scratch);
}

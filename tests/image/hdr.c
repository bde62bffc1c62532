/* PQ and HLG video gives pictures in sRGB. */
#include "common/hdr.h"
#include "tests/image/stills.h"

/* From sRGB, with its white at the reference white. */
#define TO_HDR "zscale=tin=iec61966-2-1:pin=bt709:t=%s:p=bt2020:m=2020_ncl:r=tv:npl=203,format=yuv444p10le"

/* The mask leaves no keypoints to draw. */
#define DRAW(input, picture)                                                                                 \
    "latchpipe " input                                                                                       \
    " -o features.bin --mask corner.png && latchpipe draw features.bin --frame 0 -o " picture

static int grey_of(lp_transfer transfer, double signal) {
    uint16_t code = (uint16_t)(signal * UINT16_MAX);
    uint8_t shown[3];
    lp_hdr_to_srgb(transfer, (const uint16_t[]){code, code, code}, shown, 1);
    assert_int_equal(shown[0], shown[1]);
    assert_int_equal(shown[0], shown[2]);
    return shown[0];
}

/* ITU-R BT.2408 gives the signals of a grey card of 26 nits, which sRGB shows as 100, and of white at 203. */
static void the_reference_levels_are_shown_as_in_srgb(void **state) {
    (void)state;
    for (lp_transfer transfer = LP_TRANSFER_PQ; transfer <= LP_TRANSFER_HLG; transfer++) {
        assert_int_equal(grey_of(transfer, 0), 0);
        assert_in_range(grey_of(transfer, 0.38), 98, 104);
        assert_in_range(grey_of(transfer, transfer == LP_TRANSFER_PQ ? 0.58 : 0.75), 230, 232);
        assert_in_range(grey_of(transfer, 1), 250, 255);
    }
}

static void pictures_are_those_of_the_scene_in_sdr(void **state) {
    (void)state;
    static const char *const transfers[] = {"smpte2084", "arib-std-b67"};
    make_clip("bright.png", 1, "-pix_fmt rgb24");
    run_ok(FFMPEG " -i bright.png -vf lutrgb=val*0.75:val*0.75:val*0.75 scene.png -vf "
                  "lutrgb=0:0:0,drawbox=0:0:2:2:white corner.png");
    run_ok(DRAW("scene.png", "expected.png"));
    for (int i = 0; i < COUNT(transfers); i++) {
        run_ok(FFMPEG " -i scene.png -vf format=gbrp," TO_HDR
                      " -c:v ffv1 -color_trc %s -color_primaries bt2020 -colorspace bt2020nc hdr.mkv",
               transfers[i], transfers[i]);
        run_ok(DRAW("hdr.mkv", "shown.png"));
        assert_looks_like("shown.png", "expected.png", 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_levels_are_shown_as_in_srgb),
        scratch_test(pictures_are_those_of_the_scene_in_sdr),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

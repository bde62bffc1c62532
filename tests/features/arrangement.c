/* Arrangement files as people save them, and the trainer that makes them. */
#include "describe/arrangement.h"
#include "tests/support/support.h"

#include <stdlib.h>

#define BUILTIN "\"$LATCHPIPE_SOURCE/data/arrangement.txt\""
#define SAMPLE "\"$LATCHPIPE_SOURCE/data/sample.mp4\""

/* ThreadSanitizer slows training greatly, and looks only for races, which a small run shows too. */
#ifdef __SANITIZE_THREAD__
#define CROP "crop=128:112"
#define PAIRS "256"
enum { TRAINS_IN_FULL = false };
#else
#define CROP "crop=240:200"
#define PAIRS "1024"
enum { TRAINS_IN_FULL = true };
#endif

static latchpipe_status hash_of(const char *text, uint64_t *hash, latchpipe_error *error) {
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.arrangement = text;
    return latchpipe_check_settings(&settings, hash, error);
}

static void the_built_in_text_is_the_file_and_prints_back(void **state) {
    (void)state;
    assert_string_equal(run_ok("cat " BUILTIN).out, lp_builtin_arrangement);
    lp_arrangement arrangement;
    char text[LP_ARRANGEMENT_TEXT_SIZE];
    assert_int_equal(lp_arrangement_parse(lp_builtin_arrangement, &arrangement, NULL), LATCHPIPE_OK);
    lp_arrangement_print(&arrangement, text);
    assert_string_equal(text, lp_builtin_arrangement);
}

static void the_hash_follows_the_numbers_and_not_their_spelling(void **state) {
    (void)state;
    const char *same[] = {"sed 's/$/\\r/'",
                          "tr '\\n' '\\r'",
                          "sed '1s/^/\\xef\\xbb\\xbf/'",
                          "sed 's/ /\\t /g; s/$/ /; s/^/  /'",
                          "sed '1s/^/# mine\\n/; 9s/$/# note\\n\\n/'",
                          "head -c -1"};
    uint64_t builtin, hash;
    latchpipe_error error;
    assert_int_equal(hash_of(NULL, &builtin, NULL), LATCHPIPE_OK);
    for (int i = 0; i < COUNT(same); i++) {
        assert_status(hash_of(run_ok("%s < " BUILTIN, same[i]).out, &hash, &error), LATCHPIPE_OK, &error);
        assert_int_equal(hash, builtin);
    }
    const char *other[] = {"2s/.*/scale-bias 1/", "519s/.*/triplet 0 0 1 1 2 2/"};
    for (int i = 0; i < COUNT(other); i++) {
        assert_status(hash_of(run_ok("sed '%s' " BUILTIN, other[i]).out, &hash, &error), LATCHPIPE_OK,
                      &error);
        assert_int_not_equal(hash, builtin);
    }
}

static void a_fault_is_named_with_its_line(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"1s/ 1/ 2/", "line 1: expected version 1, found '2'"},
        {"1,$d", "line 1: expected 'latchpipe-arrangement', found the end of the text"},
        {"2s/.*/scale-bias 1,5/", "line 2: expected a whole number from -1000000 to 1000000, found '1,5'"},
        {"9s/.*/triplet 29 0 0 0 0 0/", "line 9: expected a whole number from 0 to 28, found '29'"},
        {"9s/.*/triplet 0 15 0 0 0 0/", "line 9: expected a whole number from 0 to 14, found '15'"},
        {"9s/.*/triplet 1 2 3/", "line 9: expected a whole number from 0 to 14, found the end of the line"},
        {"9s/$/ 7/", "line 9: expected the end of the line, found '7'"},
        {"9d", "line 519: expected 'triplet', found 'end'"},
        {"$d", "line 520: expected 'end', found the end of the text"},
        {"$a more", "line 521: expected the end of the text, found 'more'"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        latchpipe_error error;
        assert_status(hash_of(run_ok("sed '%s' " BUILTIN, cases[i][0]).out, NULL, &error),
                      LATCHPIPE_ERROR_INPUT, &error);
        assert_contains(error.message, cases[i][1]);
    }
}

static long matches_with(const char *arrangement) {
    run_ok("latchpipe frames/1.png turned.png --arrangement %s -o two.bin && latchpipe match two.bin -o "
           "two.matches",
           arrangement);
    latchpipe_matches *matches;
    latchpipe_pair pair;
    assert_int_equal(latchpipe_matches_open("two.matches", &matches, NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_matches_read(matches, 0, &pair, NULL), LATCHPIPE_OK);
    latchpipe_matches_close(matches);
    return pair.count;
}

static void training_is_reproducible_and_learns_something_usable(void **state) {
    (void)state;
    run_ok("mkdir frames && ffmpeg -v error -i " SAMPLE " -vf 'select=not(mod(n\\,20))," CROP
           "' -vsync 0 -frames 3 frames/%%d.png");
    run_ok("ffmpeg -v error -i frames/1.png -vf rotate=2,scale=200:-1 turned.png");
    run_ok("latchpipe-train frames --pairs " PAIRS " --threads 3 -o first.txt");
    if (!TRAINS_IN_FULL) {
        assert_int_equal(hash_of(run_ok("cat first.txt").out, NULL, NULL), LATCHPIPE_OK);
        return;
    }
    run_ok("echo junk > frames/9.jpg");
    run_expecting(3, "LATCHPIPE_ISA=baseline latchpipe-train frames --pairs " PAIRS
                     " --threads 1 -o second.txt");
    assert_same_files("first.txt", "second.txt");
    long learned = matches_with("first.txt"), builtin = matches_with(BUILTIN);
    print_message("%ld matches, against %ld\n", learned, builtin);
    assert_true(builtin > 50 && learned > builtin * 3 / 4);
}

static void training_on_blank_pictures_is_refused(void **state) {
    (void)state;
    run_ok("ffmpeg -v error -f lavfi -i color=0x6e6e6e:64x64 -frames 1 blank.png");
    assert_one_line(run_expecting(1, "latchpipe-train blank.png --quiet -o blank.txt").err,
                    "too little texture");
    assert_string_equal(run_ok("ls").out, "blank.png\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_built_in_text_is_the_file_and_prints_back),
        scratch_test(the_hash_follows_the_numbers_and_not_their_spelling),
        scratch_test(a_fault_is_named_with_its_line),
        scratch_test(training_is_reproducible_and_learns_something_usable),
        scratch_test(training_on_blank_pictures_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

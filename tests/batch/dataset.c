/* Which videos a dataset holds, what their outputs are called, and how they fall into shards. */
#include "tests/support/support.h"

#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INPUTS(...)                                                                                          \
    .inputs = (const char *const[]){__VA_ARGS__}, .input_count = COUNT(((const char *[]){__VA_ARGS__}))
#define list(...) list_outputs((latchpipe_dataset_settings){.folder = "out", __VA_ARGS__})

/* The outputs, each followed by a space, or the message. */
static const char *list_outputs(latchpipe_dataset_settings settings) {
    static char text[1 << 14];
    latchpipe_dataset *dataset = NULL;
    latchpipe_error error = {0};
    latchpipe_status status = latchpipe_dataset_open(&settings, &dataset, &error);
    av_strlcpy(text, error.message, sizeof text);
    for (int i = 0; !status && i < latchpipe_dataset_get_info(dataset)->task_count; i++)
        av_strlcatf(text, sizeof text, "%s ", latchpipe_dataset_get_info(dataset)->tasks[i].output);
    latchpipe_dataset_close(dataset);
    return text;
}

static void a_folder_is_mirrored(void **state) {
    (void)state;
    run_ok("mkdir -p v/{a,b,.trash,empty} other && touch v/{a,b,.trash}/1.mp4 "
           "v/b/{1.mov,10.MP4,2.Mkv,._1.mp4,1.srt,1.THM} "
           "other/3.mp4 stray.mp4 && mkfifo v/pipe.mp4 && ln -s .. v/a/loop && ln -s .. v/up && ln -s / "
           "v/top && "
           "ln -s ../other v/linked && ln -s ../v other/back && ln -s nowhere v/gone.mp4");
    static const char expected[] =
        "out/a/1.mp4.bin out/b/1.mov.bin out/b/1.mp4.bin out/b/2.Mkv.bin out/b/10.MP4.bin "
        "out/gone.mp4.bin out/linked/3.mp4.bin ";
    assert_string_equal(list(INPUTS("v")), expected);
    assert_string_equal(list(INPUTS("./v//")), expected);
    assert_false(exists("out"));
    assert_contains(list(INPUTS("v/empty")), "v/empty: found no videos; for a folder of images");
    assert_contains(list(INPUTS("typo")), "typo: No such file");
}

static void names_do_not_depend_on_the_other_inputs(void **state) {
    (void)state;
    run_ok("mkdir -p {a,b}/clips && touch {a,b}/clips/1.mp4 a/odd.name");
    assert_string_equal(list(INPUTS("a/clips/1.mp4")), "out/a/clips/1.mp4.bin ");
    assert_string_equal(list(INPUTS("b/clips", "a/clips", "./a/clips/../clips/1.mp4")),
                        "out/a/clips/1.mp4.bin out/b/clips/1.mp4.bin ");
    assert_string_equal(list(INPUTS("a/odd.name", "missing.mp4")), "out/a/odd.name.bin out/missing.mp4.bin ");
    assert_string_equal(list(INPUTS("a/clips"), .root = "a"), "out/clips/1.mp4.bin ");
    assert_contains(list(INPUTS("b"), .root = "a"), "b/clips/1.mp4: is not inside the root, a");

    char *scratch = getcwd(NULL, 0), *expected = av_asprintf("out%s/b/clips/1.mp4.bin ", scratch);
    assert_int_equal(chdir("a"), 0);
    assert_string_equal(list(INPUTS("../b/clips/1.mp4")), expected);
    av_free(expected);
    free(scratch);
}

static void collisions_are_refused_in_every_shard(void **state) {
    (void)state;
    run_ok("mkdir -p deep/er v/1.mp4.bin && touch 1.mp4 deep/1.mp4 v/1.mp4 v/1.mp4.bin/2.mp4 && ln -s "
           "deep/er link");
    for (int shard = 0; shard < 2; shard++) {
        assert_contains(list(INPUTS("1.mp4", "link/../1.mp4"), .shard = shard, .shard_count = 2),
                        "both need out/1.mp4.bin");
        assert_contains(list(INPUTS("v"), .shard = shard, .shard_count = 2),
                        "v/1.mp4 and v/1.mp4.bin/2.mp4 both need");
    }
}

static void every_spelling_of_a_list_gives_the_same_tasks(void **state) {
    (void)state;
    static const char *const commands[] = {
        "printf '#1.mp4\\nmy é, 2.mp4\\nv\\n'",
        "printf '\\xef\\xbb\\xbf#1.mp4\\r\\n\\r\\n# a remark\\r\\n \"my é, 2.mp4\",,\\r\\n./v/\\t'",
        "printf \"'#1.mp4'\\rv/3.mp4;\\r;;\\rmy é, 2.mp4 \\rv\"",
        "printf '\\xef\\xbb\\xbf#1.mp4\\r\\nmy é, 2.mp4\\r\\nv' | iconv -f UTF-8 -t UTF-16LE",
        "printf '\\xef\\xbb\\xbf#1.mp4\\nmy é, 2.mp4\\nv' | iconv -f UTF-8 -t UTF-16BE",
    };
    run_ok("mkdir v && touch '#1.mp4' 'my é, 2.mp4' v/3.mp4");
    for (int i = 0; i < COUNT(commands); i++) {
        run_ok("%s > list", commands[i]);
        assert_string_equal(list(.list_path = "list"), "out/#1.mp4.bin out/my é, 2.mp4.bin out/v/3.mp4.bin ");
    }
    run_ok("touch 🎥.mp4 && printf 🎥.mp4 | iconv -f UTF-8 -t UTF-16 > wide");
    assert_string_equal(list(.list_path = "wide"), "out/🎥.mp4.bin ");
    static const char *const broken[] = {"find v -print0", "head -c 4 wide", "head -c -1 wide"};
    for (int i = 0; i < COUNT(broken); i++) {
        run_ok("%s > list", broken[i]);
        assert_contains(list(.list_path = "list"), "list: is not lines of text");
    }
}

static void shards_cover_the_dataset_and_stay_as_it_grows(void **state) {
    (void)state;
    enum { SHARDS = 4, VIDEOS = 200 };
    run_ok("mkdir v && touch v/{1..8}.mp4");
    const char *pinned = list(INPUTS("v"), .shard = 1, .shard_count = SHARDS);
    assert_string_equal(pinned, "out/1.mp4.bin out/2.mp4.bin "); /* in every release */
    char *before = av_strdup(pinned);
    run_ok("touch v/{9..%d}.mp4 && mv v moved", VIDEOS);
    assert_true(av_strstart(list(INPUTS("moved"), .shard = 1, .shard_count = SHARDS), before, NULL));
    av_free(before);

    for (int first = 0; first < 2; first++) {
        int times_seen[VIDEOS + 1] = {0};
        for (int shard = first; shard < first + SHARDS; shard++) {
            const char *at = list(INPUTS("moved"), .shard = shard, .shard_count = SHARDS);
            int size = 0;
            for (; (at = strchr(at, '/')); size++)
                times_seen[strtol(++at, NULL, 10)]++;
            assert_in_range(size, VIDEOS / SHARDS / 2, 2 * VIDEOS / SHARDS);
        }
        for (int video = 1; video <= VIDEOS; video++)
            assert_int_equal(times_seen[video], 1);
    }
    assert_contains(list(INPUTS("moved"), .shard = SHARDS + 1, .shard_count = SHARDS), "a shard's number");
}

static latchpipe_report *open_report(void) {
    latchpipe_report *report = NULL;
    latchpipe_error error;
    assert_status(latchpipe_report_open(&(latchpipe_destination){.path = "a/b/report"}, &report, &error),
                  LATCHPIPE_OK, &error);
    return report;
}

static void a_report_is_json_for_any_name_and_can_be_shared(void **state) {
    (void)state;
    latchpipe_outcome odd = {
        .input = "\"a\\\n\xff.mp4", .output = "é\x01", .state = LATCHPIPE_TASK_FAILED, .seconds = 1.05};
    for (int round = 0; round < 2; round++) {
        latchpipe_report *first = open_report();
        assert_int_equal(latchpipe_report_add(first, &odd, NULL), LATCHPIPE_OK);
        latchpipe_report *second = open_report();
        assert_int_equal(latchpipe_report_add(second, &odd, NULL), LATCHPIPE_OK);
        assert_int_equal(latchpipe_report_add(first, &odd, NULL), LATCHPIPE_OK);
        latchpipe_report_close(first);
        latchpipe_report_close(second);
    }
    assert_string_equal(
        run_ok("python3 -c 'import json; r = [json.loads(x) for x in open(\"a/b/report\", \"rb\")]; "
               "print(len(r), ascii([r[2][k] for k in (\"outcome\", \"input\", \"input_hex\", \"output\", "
               "\"seconds\")]))'")
            .out,
        "3 ['failed', '\"a\\\\\\n\\ufffd.mp4', '22615c0aff2e6d7034', '\\xe9\\x01', 1.05]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_folder_is_mirrored),
        scratch_test(names_do_not_depend_on_the_other_inputs),
        scratch_test(collisions_are_refused_in_every_shard),
        scratch_test(every_spelling_of_a_list_gives_the_same_tasks),
        scratch_test(shards_cover_the_dataset_and_stay_as_it_grows),
        scratch_test(a_report_is_json_for_any_name_and_can_be_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Lists of pairs, as people write them. */
#include "io/lists/pair_list.h"
#include "tests/support/support.h"

#include <libavutil/mem.h>
#include <string.h>

enum { FIRST_COUNT = 5 };

/* Those of three files. */
static lp_frame_label frames[] = {
    {0, "a.jpg"}, {10, "my photo, 2.jpg"}, {20, "#\"c\".jpg"}, {30, "0 10"}, {40, "10 20"},
    {0, "a.jpg"}, {1, "12:30.jpg"},        {0, NULL},          {7, NULL}};
static latchpipe_error error;

/* Gives the positions as text, or the message. */
static const char *parse_among(int file_count, bool between, const char *text) {
    static char result[sizeof error.message];
    const lp_frame_labels labels = {frames, (const char *[]){"one/a.bin", "two/a.bin", "day 2/walk.bin"},
                                    (int64_t[]){0, FIRST_COUNT, FIRST_COUNT + 2, COUNT(frames)}, file_count,
                                    between};
    lp_pair_list list = {0};
    char *copy = av_strdup(text);
    latchpipe_status status = lp_pair_list_parse(copy, "list", &labels, &list, &error);
    lp_pair_list_sort(&list);
    char *end = stpcpy(result, status ? error.message : "");
    for (int i = 0; !status && i < list.count; i++)
        end += sprintf(end, "%d-%d ", (int)list.pairs[i].positions[0], (int)list.pairs[i].positions[1]);
    av_free(list.pairs);
    av_free(copy);
    return result;
}

static const char *parse(const char *text) {
    return parse_among(1, false, text);
}

static void every_spelling_gives_the_same_pairs(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "0 10\n10 20\n",
        "20 10\n10 0\n0 10\n30 30",
        "\uFEFF0,10\r\n10,20\r\n",
        "0.0 1.0e+01\n10.0 2.0e+01\n",
        "0;10;\r10;20;\r;;\r",
        "# neighbours\n\n  000000\t000010  \n\"10\", \"20\"\n",
        "a.jpg my photo, 2.jpg\n#\"c\".jpg my photo, 2.jpg\n",
        "'a.jpg','my photo, 2.jpg'\n\"my photo, 2.jpg\",\"#\"\"c\"\".jpg\"\n",
    };
    for (int i = 0; i < COUNT(spellings); i++)
        assert_string_equal(parse(spellings[i]), "0-1 1-2 ");
}

static void wrong_lines_are_named(void **state) {
    (void)state;
    assert_contains(parse("0 10\r\n\r\n0 11\r\n"), "list: line 3: '0 11' is not two frame indices");
    assert_contains(parse("first,second\n0,10\n"), "line 1: 'first,second'");
    assert_contains(parse("0 10 30 40\n"), "is not two");
    assert_contains(parse("0 10.5\n"), "is not two");
    assert_contains(parse("0,10\n#REF!,20\n"), "line 2");
    assert_contains(parse("0 10 20\n"), "more than one way");
    assert_contains(parse("# nothing\n"), "lists no pairs");
}

static void a_frame_that_several_files_have_needs_its_file(void **state) {
    (void)state;
    assert_string_equal(parse_among(2, true, "a.jpg a.jpg\n10 1\na.bin:20 a.bin:0"), "0-5 1-6 2-5 ");
    assert_string_equal(parse_among(3, false,
                                    "7 12:30.jpg\nwalk.bin:0 two/a.bin:12:30.jpg\n"
                                    "\"day 2/walk.bin:7\",one/a.bin:a.jpg"),
                        "0-8 6-7 6-8 ");
    assert_contains(parse_among(3, false, "0 7"), "line 1: '0 7' could mean several frames");
    assert_contains(parse_among(3, false, "7 a.jpg"), "could mean several frames");
    assert_contains(parse_among(3, false, "7 a.bin:10"), "could mean several frames");
    assert_contains(parse_among(3, false, "7 walk.bin:10"), "is not two");
    assert_contains(parse_among(2, true, "two/a.bin:0 0"), "is not two");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_spelling_gives_the_same_pairs),
                                       cmocka_unit_test(wrong_lines_are_named),
                                       cmocka_unit_test(a_frame_that_several_files_have_needs_its_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Lists of pairs, as people write them. */
#include "io/lists/pair_list.h"
#include "tests/support/support.h"

#include <libavutil/mem.h>
#include <string.h>

static const lp_frame_label frames[] = {
    {0, "a.jpg"}, {10, "my photo, 2.jpg"}, {20, "#\"c\".jpg"}, {30, "0 10"}, {40, "10 20"}};
static latchpipe_error error;

/* Gives the positions as text, or the message. */
static const char *parse(const char *text) {
    static char result[sizeof error.message];
    const lp_frame_labels sides[] = {{frames, COUNT(frames)}, {frames, COUNT(frames)}};
    lp_pair_list list;
    char *copy = av_strdup(text);
    latchpipe_status status = lp_pair_list_parse(copy, "list", sides, &list, &error);
    char *end = stpcpy(result, status ? error.message : "");
    for (int i = 0; !status && i < list.count; i++)
        end += sprintf(end, "%d-%d ", (int)list.pairs[i].positions[0], (int)list.pairs[i].positions[1]);
    av_free(list.pairs);
    av_free(copy);
    return result;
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_spelling_gives_the_same_pairs),
                                       cmocka_unit_test(wrong_lines_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

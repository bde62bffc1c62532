/* How runs are shared between NVDEC sessions and CPU decoders. The test plays every part, and needs no GPU.
 */
#include "tests/support.h"

#include "pipeline/runs.h"

enum { CORES = 64, RUNS = 40, RUN_FRAMES = 20, SPEED = 8 };

static int fill_queue(void **state) {
    lp_runs *runs = *state =
        lp_runs_open(&(lp_runs_plan){.name = "clip", .selection = lp_select_all(), .cores = CORES});
    for (int frame = 0; frame < RUNS * RUN_FRAMES; frame++) {
        if (frame % RUN_FRAMES == 0)
            assert_int_equal(lp_runs_begin(runs), LATCHPIPE_OK);
        assert_int_equal(lp_runs_add(runs, NULL, (lp_packet_facts){.shown = true}, true), LATCHPIPE_OK);
    }
    lp_runs_end_input(runs);
    return 0;
}

static int close_queue(void **state) {
    lp_runs_close(*state);
    return 0;
}

static int claim_run(lp_runs *runs, lp_claim *claim) {
    assert_true(lp_runs_claim(runs, claim));
    return (int)(claim->first_index / RUN_FRAMES);
}

/* Returns how many of the frames were new. Each result's `count` says whether NVDEC made it. */
static int decode(lp_runs *runs, lp_claim *claim, int frames) {
    int placed = 0;
    for (int i = 0; i < frames; i++) {
        lp_result *result = NULL;
        int64_t index = claim->first_index + claim->position;
        assert_int_equal(lp_runs_place(runs, claim, true, &result), LATCHPIPE_OK);
        if (result) {
            result->frame = (latchpipe_frame){.index = index, .count = claim->nvdec};
            lp_runs_complete(runs, result);
            placed++;
        }
    }
    return placed;
}

static void a_session_takes_over_where_the_cpu_had_got_to(void **state) {
    lp_runs *runs = *state;
    lp_claim slow = {0}, nearly_done = {.rank = 1}, session = {.nvdec = true, .engines = 1, .speed = SPEED};
    assert_int_equal(claim_run(runs, &slow), 0);
    assert_int_equal(claim_run(runs, &nearly_done), 1);
    decode(runs, &slow, 3);
    decode(runs, &nearly_done, RUN_FRAMES - 1);

    assert_int_equal(claim_run(runs, &session), 0);
    lp_result *refused = NULL;
    assert_int_equal(lp_runs_place(runs, &slow, true, &refused), LATCHPIPE_ERROR_STOPPED);
    lp_runs_release(runs, &slow, false, false);
    assert_int_equal(decode(runs, &session, RUN_FRAMES), RUN_FRAMES - 3);
    lp_runs_release(runs, &session, true, false);
    assert_int_equal(claim_run(runs, &session), 2);

    for (int i = 0; i < 2 * RUN_FRAMES - 1; i++) {
        const lp_result *result = NULL;
        assert_int_equal(lp_runs_next(runs, &result, NULL), LATCHPIPE_OK);
        assert_null(result->fault);
        assert_int_equal(result->frame.index, i);
        assert_int_equal(result->frame.count, i >= 3 && i < RUN_FRAMES);
    }
}

static void the_cpu_works_ahead_only_while_a_session_works(void **state) {
    lp_runs *runs = *state;
    lp_claim helper = {0}, other = {.rank = 1}, session = {.nvdec = true, .engines = 1, .speed = SPEED};
    assert_int_equal(claim_run(runs, &session), 0);
    lp_runs_set_session(runs, &session, true);
    assert_int_equal(claim_run(runs, &helper), RUNS - 1);

    lp_runs_set_session(runs, &session, false);
    assert_int_equal(claim_run(runs, &other), 1);
    lp_runs_release(runs, &session, false, false);
    assert_int_equal(claim_run(runs, &session), 2);
}

static void a_second_pass_repeats_no_frame(void **state) {
    lp_runs *runs = *state;
    lp_claim session = {.nvdec = true, .engines = 1, .speed = SPEED};
    claim_run(runs, &session);
    assert_int_equal(decode(runs, &session, 7), 7);
    lp_runs_rewind(&session);
    assert_int_equal(decode(runs, &session, RUN_FRAMES), RUN_FRAMES - 7);
    assert_int_equal(decode(runs, &session, 1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_session_takes_over_where_the_cpu_had_got_to, fill_queue,
                                        close_queue),
        cmocka_unit_test_setup_teardown(the_cpu_works_ahead_only_while_a_session_works, fill_queue,
                                        close_queue),
        cmocka_unit_test_setup_teardown(a_second_pass_repeats_no_frame, fill_queue, close_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

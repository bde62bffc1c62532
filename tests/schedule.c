/* How runs are shared between NVDEC sessions and CPU decoders. The test plays every part, and needs no GPU.
 */
#include "tests/support.h"

#include "pipeline/schedule.h"

enum { CORES = 256, RUNS = 40, RUN_FRAMES = 20, SPEED = 8, QUEUES = 4 };

static lp_schedule *schedule;

static lp_runs *add_queue(int width) {
    lp_runs *runs = lp_runs_open(schedule, &(lp_runs_plan){.name = "clip",
                                                           .selection = lp_select_all(),
                                                           .session_speed = SPEED,
                                                           .shape.width = width});
    for (int frame = 0; frame < RUNS * RUN_FRAMES; frame++) {
        if (frame % RUN_FRAMES == 0)
            assert_int_equal(lp_runs_begin(runs), LATCHPIPE_OK);
        assert_int_equal(lp_runs_add(runs, NULL, (lp_packet_facts){.shown = true}, true), LATCHPIPE_OK);
    }
    lp_runs_end_input(runs);
    return runs;
}

static int fill_queue(void **state) {
    schedule = lp_schedule_open(CORES, 0);
    *state = add_queue(1);
    return 0;
}

static int close_queue(void **state) {
    lp_runs_close(*state);
    lp_schedule_close(schedule);
    return 0;
}

static void release(lp_runs *runs, lp_claim *claim, bool whole) {
    lp_runs_release(runs, claim, (lp_run_ending){.whole = whole});
}

static int claim_run(lp_claim *claim) {
    assert_true(lp_schedule_claim(schedule, claim));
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
    lp_claim slow = {0}, nearly_done = {.rank = 1}, session = {.nvdec = true, .engines = 1};
    assert_int_equal(claim_run(&slow), 0);
    assert_int_equal(claim_run(&nearly_done), 1);
    decode(runs, &slow, 3);
    decode(runs, &nearly_done, RUN_FRAMES - 1);

    assert_int_equal(claim_run(&session), 0);
    lp_result *refused = NULL;
    assert_int_equal(lp_runs_place(runs, &slow, true, &refused), LATCHPIPE_ERROR_STOPPED);
    release(runs, &slow, false);
    assert_int_equal(decode(runs, &session, RUN_FRAMES), RUN_FRAMES - 3);
    release(runs, &session, true);
    assert_int_equal(claim_run(&session), 2);

    for (int i = 0; i < 2 * RUN_FRAMES - 1; i++) {
        const lp_result *result = NULL;
        assert_int_equal(lp_runs_next(runs, &result, NULL), LATCHPIPE_OK);
        assert_null(result->fault);
        assert_int_equal(result->frame.index, i);
        assert_int_equal(result->frame.count, i >= 3 && i < RUN_FRAMES);
    }
    release(runs, &nearly_done, false);
    release(runs, &session, false);
}

static void the_cpu_works_ahead_only_while_a_session_works(void **state) {
    lp_runs *runs = *state;
    lp_claim helper = {0}, other = {.rank = 1}, session = {.nvdec = true, .engines = 1};
    assert_int_equal(claim_run(&session), 0);
    lp_schedule_set_session(schedule, &session, true);
    assert_int_equal(claim_run(&helper), RUNS - 1);

    lp_schedule_set_session(schedule, &session, false);
    assert_int_equal(claim_run(&other), 1);
    release(runs, &session, false);
    assert_int_equal(claim_run(&session), 2);
    release(runs, &helper, false);
    release(runs, &other, false);
    release(runs, &session, false);
}

static void a_second_pass_repeats_no_frame(void **state) {
    lp_runs *runs = *state;
    lp_claim session = {.nvdec = true, .engines = 1};
    claim_run(&session);
    assert_int_equal(decode(runs, &session, 7), 7);
    lp_runs_rewind(&session);
    assert_int_equal(decode(runs, &session, RUN_FRAMES), RUN_FRAMES - 7);
    assert_int_equal(decode(runs, &session, 1), 0);
    release(runs, &session, false);
}

/* Which queue, counted from 1. */
static int claim_queue(lp_claim *claim) {
    claim_run(claim);
    return (int)claim->serial;
}

static void decoders_spread_over_queues_and_keep_to_them(void **state) {
    lp_runs *queues[1 + QUEUES] = {NULL, *state, add_queue(2), add_queue(1), add_queue(1)};
    lp_claim helper = {0}, session = {.nvdec = true, .engines = 1};
    assert_int_equal(claim_queue(&session), 1);
    lp_schedule_set_session(schedule, &session, true);
    assert_int_equal(claim_queue(&helper), 2);
    assert_int_equal(helper.first_index, 0);
    release(queues[2], &helper, false);
    release(queues[1], &session, false);
    assert_int_equal(claim_queue(&helper), 2);
    assert_false(helper.new_flow);
    release(queues[2], &helper, false);

    /* A session passes over an older video for one that it need not be rebuilt for. */
    lp_runs_fail(queues[1], LATCHPIPE_ERROR_STOPPED, NULL);
    assert_int_equal(claim_queue(&session), 3);
    assert_true(session.new_flow);
    release(queues[3], &session, false);
    for (int i = 2; i <= QUEUES; i++)
        lp_runs_close(queues[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_session_takes_over_where_the_cpu_had_got_to, fill_queue,
                                        close_queue),
        cmocka_unit_test_setup_teardown(the_cpu_works_ahead_only_while_a_session_works, fill_queue,
                                        close_queue),
        cmocka_unit_test_setup_teardown(a_second_pass_repeats_no_frame, fill_queue, close_queue),
        cmocka_unit_test_setup_teardown(decoders_spread_over_queues_and_keep_to_them, fill_queue,
                                        close_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The thread that writes a large output: every byte arrives in order and soon, and a failure is reported. */
#include "io/files/write_behind.h"
#include "tests/support/support.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOTAL = 12 << 20 };

/* It fails when it would hold more than `room` bytes. */
typedef struct disk {
    uint8_t *bytes;
    size_t room;
    atomic_size_t size;
    int failures;
} disk;

static uint8_t source[TOTAL], stored[TOTAL];

static int write_to_disk(void *user, struct iovec *parts, int count) {
    disk *self = user;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        if (self->size + part->iov_len > self->room) {
            self->failures++;
            return ENOSPC;
        }
        memcpy(self->bytes + self->size, part->iov_base, part->iov_len);
        self->size += part->iov_len;
    }
    return 0;
}

static lp_write_behind *open_on(disk *target) {
    lp_write_behind *behind = NULL;
    assert_int_equal(lp_write_behind_open(write_to_disk, target, &behind, NULL), LATCHPIPE_OK);
    return behind;
}

/* Adds the source in pairs of parts, from empty ones to some that are larger than the buffers. */
static int add_source(lp_write_behind *behind, uint64_t seed) {
    int failure = 0;
    for (size_t done = 0; done < TOTAL && !failure;) {
        struct iovec parts[2];
        for (int i = 0; i < COUNT(parts); i++) {
            size_t size = random_below(&seed, 1U << random_below(&seed, 24));
            parts[i] = (struct iovec){source + done, size < TOTAL - done ? size : TOTAL - done};
            done += parts[i].iov_len;
        }
        failure = lp_write_behind_add(behind, parts, COUNT(parts));
    }
    return failure;
}

static void parts_of_any_size_arrive_in_order(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        disk target = {memset(stored, 0, TOTAL), .room = TOTAL};
        lp_write_behind *behind = open_on(&target);
        assert_int_equal(add_source(behind, seed), 0);
        assert_int_equal(lp_write_behind_close(behind), 0);
        assert_int_equal(target.size, TOTAL);
        assert_true(memcmp(stored, source, TOTAL) == 0);
    }
}

static void a_few_bytes_do_not_wait_for_more(void **state) {
    (void)state;
    disk target = {stored, .room = TOTAL};
    lp_write_behind *behind = open_on(&target);
    assert_int_equal(lp_write_behind_add(behind, &(struct iovec){source, 3}, 1), 0);
    for (int tries = 0; tries < 6000 && target.size == 0; tries++)
        usleep(10000);
    assert_int_equal(target.size, 3);
    assert_int_equal(lp_write_behind_close(behind), 0);
}

static void a_failure_is_reported_and_leaves_no_gap(void **state) {
    (void)state;
    const size_t rooms[] = {0, TOTAL / 2, TOTAL - 1};
    for (int i = 0; i < COUNT(rooms); i++) {
        disk target = {stored, .room = rooms[i]};
        lp_write_behind *behind = open_on(&target);
        int early = add_source(behind, i + 1);
        assert_true(early == ENOSPC || (early == 0 && rooms[i] == TOTAL - 1));
        assert_int_equal(lp_write_behind_close(behind), ENOSPC);
        assert_int_equal(target.failures, 1);
        assert_true(memcmp(stored, source, target.size) == 0);
    }
}

int main(void) {
    uint64_t seed = 1;
    random_bytes(&seed, source, TOTAL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_of_any_size_arrive_in_order),
        cmocka_unit_test(a_few_bytes_do_not_wait_for_more),
        cmocka_unit_test(a_failure_is_reported_and_leaves_no_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

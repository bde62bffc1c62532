/* An allocation that succeeds is never taken for one that failed. */
#include "io/allocation.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdlib.h>

enum { BLOCKS = 32, TURNS = 3000 };

/* Blocks of the size of frames fill a thread's heap, and some that come then leave ENOMEM in errno. */
static void *churn(void *false_alarms) {
    void *blocks[BLOCKS] = {0};
    uint64_t seed = 1;
    for (int turn = 0; turn < TURNS; turn++) {
        uint16_t draws[2];
        random_bytes(&seed, draws, sizeof draws);
        void **block = &blocks[draws[0] % BLOCKS];
        free(*block);
        errno = 0;
        *block = malloc((size_t)draws[1] * 200 + 1);
        *(int *)false_alarms += *block && lp_allocation_is_suspect();
    }
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return NULL;
}

static void a_full_heap_is_no_lack_of_memory(void **state) {
    (void)state;
    int false_alarms = 0;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, churn, &false_alarms), 0);
    pthread_join(thread, NULL);
    assert_int_equal(false_alarms, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_full_heap_is_no_lack_of_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

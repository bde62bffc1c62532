/* Turns SIGINT and SIGTERM into a request to stop, so that a command can clean up first. */
#include "cli/cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MAX_CLEANUP_SECONDS = 10 };

static atomic_int caught_signal, seconds_waited;

static void note_signal(int number) {
    caught_signal = number;
    alarm(1);
}

/* The stop signal interrupts only the system call that is under way, so an alarm each second interrupts later
 * ones. If the process still runs after MAX_CLEANUP_SECONDS, the stop signal ends it. */
static void on_alarm(int number) {
    if (!caught_signal || ++seconds_waited >= MAX_CLEANUP_SECONDS) {
        number = caught_signal ? caught_signal : number;
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    alarm(1);
}

void catch_stop_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool should_stop(void *user) {
    (void)user;
    return caught_signal != 0;
}

void obey_caught_signal(void) {
    if (caught_signal)
        (void)raise(caught_signal);
}

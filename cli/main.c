/* The latchpipe program: chooses the command. */
#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static int run_version(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("latchpipe %s\n", latchpipe_version());
    return EXIT_DONE;
}

command *find_command(const char *word) {
    static const struct {
        const char *name;
        command *run;
    } commands[] = {
        {"batch", run_batch}, {"info", run_info}, {"verify", run_verify},     {"export", run_export},
        {"match", run_match}, {"draw", run_draw}, {"--version", run_version},
    };
    for (int i = 0; i < COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run;
    return NULL;
}

int main(int argc, char **argv) {
    setlinebuf(stderr);             /* lines of parallel runs stay whole in a shared log */
    (void)signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then reported, as a full disk is */
    command *run = argc > 1 ? find_command(argv[1]) : NULL;
    int status = run ? run(argc - 1, argv + 1) : run_extract(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("standard output: cannot write: %s", strerror(errno));
        status = EXIT_FAILED;
    }
    if (status == EXIT_FAILED)
        obey_caught_signal();
    return status;
}

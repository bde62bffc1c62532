#include "pipeline/reconstruct/colmap_program.h"

#include "io/files/read_file.h"
#include "pipeline/reconstruct/work_folder.h"

#include <fcntl.h>
#include <libavutil/avstring.h>
#include <libavutil/eval.h>
#include <libavutil/mem.h>
#include <libavutil/time.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 10000, MAX_HELP_BYTES = 1 << 20, CANNOT_START = 127 };

typedef struct child {
    lp_project *project;
    lp_path log_path;
    FILE *log; /* is read while the child appends to it */
    int wait_status;

    int64_t images_done;
    double initial_cost;
    bool found_no_model;
} child;

static bool lists_option(const char *help, const char *name) {
    char listed[128];
    (void)snprintf(listed, sizeof listed, "--%s ", name);
    return !help || strstr(help, listed);
}

static latchpipe_status list_words(const lp_project *project, const lp_colmap_call *call, lp_paths *words,
                                   latchpipe_error *error) {
    static const char *const usual[] = {"colmap", NULL};
    const char *const *program = project->request->colmap ? project->request->colmap : usual;
    latchpipe_status status = LATCHPIPE_OK;
    for (; !status && *program; program++)
        status = lp_paths_add(words, av_strdup(*program), error);
    if (!status)
        status = lp_paths_add(words, av_strdup(call->command), error);
    for (size_t i = 0; i < FF_ARRAY_ELEMS(call->options); i++)
        for (const lp_colmap_option *option = call->options[i]; !status && option && option->name; option++)
            if (lists_option(call->help, option->name))
                status = lp_paths_add(words,
                                      av_asprintf("--%s%s%s", option->name, option->value ? "=" : "",
                                                  option->value ? option->value : ""),
                                      error);
    if (!status && av_dynarray_add_nofree((void *)&words->items, &(int){words->count}, NULL) < 0)
        return lp_out_of_memory(error);
    return status;
}

/* posix_spawn cannot tie the child to its parent, and a mapper that outlived a killed run would go on writing
 * into the folder of the next. Gives -1 on failure. */
static pid_t start(char *const *words, int log) {
    pid_t parent = getpid(), id = fork();
    if (id != 0)
        return id;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        execvp(words[0], words);
    _exit(CANNOT_START);
}

static void read_line(child *self, const char *line) {
    const char *registering = strstr(line, "Registering image #");
    if (registering && strchr(registering, '(')) { /* "#ID (COUNT)", or "#ID (num_reg_frames=COUNT)" */
        const char *rest = strchr(registering, '(');
        self->images_done = strtol(rest + strcspn(rest, "0123456789"), NULL, 10);
    }
    self->images_done += strstr(line, "Triangulating image #") || strstr(line, "Undistorting image [");
    self->found_no_model |= av_stristr(line, "failed to create") && strstr(line, "sparse model");
    const char *initial = strstr(line, "Initial cost :"), *final = strstr(line, "Final cost :");
    if (initial)
        self->initial_cost = av_strtod(strchr(initial, ':') + 1, NULL);
    if (final)
        self->project->adjustment_gain = 1 - av_strtod(strchr(final, ':') + 1, NULL) / self->initial_cost;
    if (!strchr(" *\n", *line))
        av_strlcpy(self->project->colmap_last_line, line,
                   FFMIN(strcspn(line, "\n") + 1, sizeof self->project->colmap_last_line));
}

static latchpipe_status await(child *self, pid_t id, latchpipe_error *error) {
    for (;;) {
        pid_t ended = waitpid(id, &self->wait_status, WNOHANG);
        if (ended < 0)
            return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "cannot wait for COLMAP: %s",
                                  strerror(errno));
        char line[1024];
        for (clearerr(self->log); fgets(line, sizeof line, self->log);)
            read_line(self, line);
        bool interrupted = ended && WIFSIGNALED(self->wait_status) && WTERMSIG(self->wait_status) == SIGINT;
        if (interrupted || lp_project_should_stop(self->project)) {
            if (!ended && kill(id, SIGKILL) == 0)
                waitpid(id, NULL, 0);
            return lp_stopped(error);
        }
        if (ended)
            return LATCHPIPE_OK;
        lp_project_progress(self->project, self->images_done, self->project->graph.image_count);
        av_usleep(POLL_MICROSECONDS);
    }
}

static latchpipe_status run(child *self, const lp_colmap_call *call, const char *mode,
                            latchpipe_error *error) {
    const char *path = self->log_path.text;
    lp_paths words = {0};
    *self->project->colmap_last_line = 0;
    FILE *output = fopen(path, mode);
    self->log = output ? fopen(path, "re") : NULL;
    latchpipe_status status =
        self->log ? list_words(self->project, call, &words, error) : lp_cannot_write(path, errno, error);
    for (int i = 0; !status && *mode == 'a' && i < words.count; i++)
        (void)fprintf(output, "%s%c", words.items[i], i + 1 < words.count ? ' ' : '\n');
    if (!status && (fflush(output) != 0 || fseek(self->log, 0, SEEK_END) != 0))
        status = lp_cannot_write(path, errno, error);
    if (!status) {
        pid_t id = start(words.items, fileno(output));
        status = id > 0 ? await(self, id, error)
                        : latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "cannot start COLMAP: %s",
                                         strerror(errno));
    }
    if (self->log)
        (void)fclose(self->log);
    if (output)
        (void)fclose(output);
    lp_paths_free(&words);
    return status;
}

latchpipe_status lp_run_colmap(lp_project *project, const lp_colmap_call *call, latchpipe_error *error) {
    child self = {project, .log_path = lp_path_of(project, LP_WORK "colmap.log")};
    project->adjustment_gain = 0;
    latchpipe_status status = run(&self, call, "ae", error);
    if (status || self.wait_status == 0 || self.found_no_model)
        return status;
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: COLMAP's %s failed: %s%s%s", self.log_path.text,
                          call->command,
                          WIFSIGNALED(self.wait_status) ? strsignal(WTERMSIG(self.wait_status)) : "",
                          WIFSIGNALED(self.wait_status) ? ", after " : "", project->colmap_last_line);
}

latchpipe_status lp_read_colmap_help(lp_project *project, const char *command, char **help,
                                     latchpipe_error *error) {
    static const lp_colmap_option ask[] = {{"help", NULL}, {0}};
    child self = {project, .log_path = lp_path_of(project, LP_WORK "colmap.help")};
    *help = NULL;
    latchpipe_status status = run(&self, &(lp_colmap_call){command, .options = {ask}}, "we", error);
    if (status || self.wait_status != 0)
        return status;
    return lp_read_file(self.log_path.text, MAX_HELP_BYTES, (uint8_t **)help, &(unsigned){0}, &(size_t){0},
                        error);
}

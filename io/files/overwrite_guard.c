#include "io/files/overwrite_guard.h"

#include "common/errors.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"

#include <fnmatch.h>
#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

/* An existing file that the output would replace. */
typedef struct target {
    const char *path;
    struct stat facts;
} target;

/* `standard_fd` is what "-" stands for. */
static bool look_up(const char *path, int standard_fd, struct stat *facts) {
    return (lp_is_standard_stream(path) ? fstat(standard_fd, facts) : stat(path, facts)) == 0;
}

static latchpipe_status protect_path(const target *output, const char *path, latchpipe_error *error) {
    struct stat input;
    if (!look_up(path, STDIN_FILENO, &input))
        return lp_is_bad_path(errno) ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    if (!lp_same_file(&input, &output->facts))
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                          "%s: is an input, and will not be overwritten; choose another output",
                          output->path);
}

static latchpipe_status protect_source_of(const target *output, const latchpipe_file *file,
                                          const latchpipe_frame *frame, const char *named,
                                          latchpipe_error *error) {
    char path[PATH_MAX];
    latchpipe_error cause;
    latchpipe_status status = lp_find_source(file, frame, named, path, &cause);
    if (status)
        return cause.system_error ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
    if (frame->name)
        av_strlcatf(path, sizeof path, "/%s", frame->name);
    return protect_path(output, path, error);
}

static latchpipe_status protect_features(const target *output, const latchpipe_file *file, const char *named,
                                         latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    bool images = latchpipe_header_property(&info->header, "images");
    latchpipe_status status = protect_path(output, info->path, error);
    for (int64_t i = 0; !status && i < (images ? info->totals.frames : 1); i++) {
        latchpipe_frame frame = {0};
        latchpipe_error cause;
        status = images ? latchpipe_file_read(file, i, &frame, &cause) : LATCHPIPE_OK;
        if (status) { /* a damaged record names no image */
            status = cause.system_error ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
            continue;
        }
        status = protect_source_of(output, file, &frame, NULL, error);
        if (!status && named)
            status = protect_source_of(output, file, &frame, named, error);
    }
    return status;
}

static latchpipe_status protect_from(const char *path, const lp_protected_inputs *inputs,
                                     latchpipe_error *error) {
    target output = {.path = path};
    if (!look_up(path, STDOUT_FILENO, &output.facts))
        return lp_is_bad_path(errno) ? LATCHPIPE_OK : lp_cannot_write(path, errno, error);
    if (!S_ISREG(output.facts.st_mode))
        return LATCHPIPE_OK;
    latchpipe_status status = LATCHPIPE_OK;
    for (size_t list = 0; list < FF_ARRAY_ELEMS(inputs->lists); list++)
        for (int64_t i = 0; !status && i < inputs->lists[list].count; i++)
            status = protect_path(&output, inputs->lists[list].paths[i], error);
    for (size_t i = 0; !status && i < FF_ARRAY_ELEMS(inputs->files) && inputs->files[i]; i++)
        status = protect_features(&output, inputs->files[i], inputs->sources[i], error);
    if (!status && inputs->matches)
        status = protect_path(&output, latchpipe_matches_get_info(inputs->matches)->path, error);
    return status;
}

latchpipe_status lp_protect_inputs(const char *output, const lp_protected_inputs *inputs,
                                   latchpipe_error *error) {
    if (!output)
        return LATCHPIPE_OK; /* opening it fails */
    latchpipe_status status = protect_from(output, inputs, error);
    if (status || lp_is_standard_stream(output))
        return status;
    char partial[PATH_MAX];
    if (!lp_follow_links(output, LP_PARTIAL_SUFFIX, partial))
        return lp_cannot_write(output, errno, error);
    return protect_from(partial, inputs, error);
}

/* The one name of a file that need not exist yet. False if its folder does not exist either. */
static bool resolve(const char *path, char name[PATH_MAX]) {
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    (void)snprintf(copy, sizeof copy, "%s", path);
    return realpath(path, name) ||
           (realpath(dirname(copy), folder) &&
            snprintf(name, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path) < PATH_MAX);
}

static bool is_own_or_partial(const char *name, const char *output) {
    size_t length = strlen(output);
    return strncmp(name, output, length) == 0 &&
           (!name[length] || (name[length] == '.' && fnmatch("*" LP_PARTIAL_SUFFIX, name + length, 0) == 0));
}

bool lp_outputs_clash(const char *path, const char *other) {
    struct stat facts, other_facts;
    char name[PATH_MAX], other_name[PATH_MAX];
    if (look_up(path, STDOUT_FILENO, &facts) && look_up(other, STDOUT_FILENO, &other_facts) &&
        lp_same_file(&facts, &other_facts))
        return !S_ISCHR(facts.st_mode) || lp_is_standard_stream(path); /* /dev/null may take both */
    return !lp_is_standard_stream(path) && !lp_is_standard_stream(other) && resolve(path, name) &&
           resolve(other, other_name) &&
           (is_own_or_partial(name, other_name) || is_own_or_partial(other_name, name));
}

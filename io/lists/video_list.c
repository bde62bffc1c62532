#include "io/lists/video_list.h"

#include "common/errors.h"
#include "io/files/paths.h"
#include "io/lists/lines.h"

#include <dirent.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LIST_BYTES = 1 << 30 };

static const char EXTENSIONS[] =
    "mp4,m4v,mov,qt,3gp,3g2,f4v,insv,360,mkv,webm,avi,divx,mts,m2ts,m2t,ts,mpg,mpeg,"
    "m2v,vob,wmv,asf,flv,mxf,ogv,nut,dv,y4m,ivf,h264,264,h265,265,hevc,mjpeg,mjpg";

/* A folder that is being searched, and the chain of those that led to it. */
typedef struct open_folder {
    char *real_path;
    const struct open_folder *outer;
} open_folder;

/* Whether a link has led to a folder that is being searched, or to one that holds such a folder. */
static bool leads_back(const open_folder *inner) {
    const char *folder = inner->real_path, *rest = NULL;
    for (const open_folder *outer = inner->outer; outer; outer = outer->outer)
        if (av_strstart(outer->real_path, folder, &rest) && (!*rest || *rest == '/' || !folder[1]))
            return true;
    return false;
}

static int may_matter(const struct dirent *entry) {
    return entry->d_name[0] != '.' && (entry->d_type != DT_REG || av_match_ext(entry->d_name, EXTENSIONS));
}

static latchpipe_status search_folder(const lp_video_search *search, const char *path,
                                      const open_folder *outer, latchpipe_error *error);

/* Pipes and devices are passed over. A broken link is not: reading it names the fault. */
// NOLINTNEXTLINE(misc-no-recursion)
static latchpipe_status search_entry(const lp_video_search *search, const char *folder,
                                     const struct dirent *entry, const open_folder *outer,
                                     latchpipe_error *error) {
    char *path = av_append_path_component(folder, entry->d_name);
    if (!path)
        return lp_out_of_memory(error);
    struct stat facts = {.st_mode = DTTOIF(entry->d_type)};
    bool unknown = (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) && stat(path, &facts) != 0;
    if (unknown)
        facts.st_mode = S_IFREG;
    latchpipe_status status = LATCHPIPE_OK;
    if (unknown && !lp_is_bad_path(errno))
        status = lp_cannot_read(path, errno, error);
    else if (S_ISDIR(facts.st_mode))
        status = search_folder(search, path, outer, error);
    else if (S_ISREG(facts.st_mode) && av_match_ext(entry->d_name, EXTENSIONS))
        status = search->found(search->context, path, error);
    av_free(path);
    return status;
}

// NOLINTNEXTLINE(misc-no-recursion)
static latchpipe_status search_folder(const lp_video_search *search, const char *path,
                                      const open_folder *outer, latchpipe_error *error) {
    if (search->should_stop && search->should_stop(search->user))
        return lp_stopped(error);
    open_folder here = {realpath(path, NULL), outer};
    struct dirent **entries = NULL;
    int count = -1;
    if (here.real_path)
        count = leads_back(&here) ? 0 : scandir(path, &entries, may_matter, NULL);
    latchpipe_status status = LATCHPIPE_OK;
    if (count < 0)
        status = lp_is_bad_path(errno) ? search->found(search->context, path, error)
                                       : lp_cannot_read(path, errno, error);
    for (int i = 0; i < count; i++) {
        if (status == LATCHPIPE_OK)
            status = search_entry(search, path, entries[i], &here, error);
        free(entries[i]);
    }
    free((void *)entries);
    free(here.real_path);
    return status;
}

latchpipe_status lp_search_input(const lp_video_search *search, const char *path, latchpipe_error *error) {
    struct stat facts = {0};
    if (stat(path, &facts) != 0 && !lp_is_bad_path(errno))
        return lp_cannot_read(path, errno, error);
    return S_ISDIR(facts.st_mode) ? search_folder(search, path, NULL, error)
                                  : search->found(search->context, path, error);
}

/* A line that names a file as it stands is never taken for a comment, or for a name in quotes. */
static latchpipe_status search_line(const lp_video_search *search, char *line, latchpipe_error *error) {
    if (access(line, F_OK) != 0) {
        line = lp_text_trim(line);
        if (*line == '#' && access(line, F_OK) != 0)
            return LATCHPIPE_OK;
        lp_text_unquote(line, line + strlen(line), line);
    }
    return *line ? lp_search_input(search, line, error) : LATCHPIPE_OK;
}

latchpipe_status lp_search_list(const lp_video_search *search, const char *path, latchpipe_error *error) {
    char *text = NULL;
    latchpipe_status status = lp_text_read(path, MAX_LIST_BYTES, &text, error);
    for (char *rest = text, *line = NULL; status == LATCHPIPE_OK && (line = lp_text_next_line(&rest));)
        status = search_line(search, line, error);
    av_free(text);
    return status;
}

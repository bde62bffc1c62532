#include "io/files/mapping.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COPY_SIZE = 1 << 16 };

/* The signal handler can take no lock, so entries are only ever added to the list, and used again. */
typedef struct lp_mapped_range {
    atomic_bool in_use, broken;
    _Atomic uintptr_t start, end; /* `end` is 0 while nothing is mapped */
    struct lp_mapped_range *next;
} range;

static _Atomic(range *) ranges;
static atomic_bool any_broken;
static struct sigaction earlier_action;
static uintptr_t page_size;

static range *range_holding(const void *address) {
    for (range *each = ranges; each; each = each->next) {
        uintptr_t end = each->end;
        if ((uintptr_t)address < end && (uintptr_t)address >= each->start && each->end == end)
            return each;
    }
    return NULL;
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    range *hit = info->si_code == BUS_ADRERR ? range_holding(info->si_addr) : NULL;
    if (hit) {
        hit->broken = any_broken = true;
        char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
        if (mmap(page, hit->end - (uintptr_t)page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) != MAP_FAILED)
            return;
    }
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
        sigaction(number, &earlier_action, NULL);
        (void)raise(number);
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else {
        earlier_action.sa_handler(number);
    }
}

static void install_handler(void) {
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              &earlier_action);
}

/* The library may be unloaded. */
__attribute__((destructor)) static void remove_handler(void) {
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == on_bus_error)
        sigaction(SIGBUS, &earlier_action, NULL);
}

static range *claim_range(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    for (range *each = ranges; each; each = each->next)
        if (!each->in_use && !atomic_exchange(&each->in_use, true))
            return each;
    range *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->in_use = true;
    while (!atomic_compare_exchange_weak(&ranges, &added->next, added))
        continue;
    return added;
}

/* These two set errno on failure. */

static bool map_regular_file(lp_mapping *mapping, int fd) {
    size_t size = (size_t)mapping->facts.st_size;
    if (size == 0)
        return true;
    mapping->range = claim_range();
    void *data =
        mapping->range ? mmap(NULL, size + page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    if (!mapping->range || data == MAP_FAILED)
        return false;
    mapping->data = data;
    mapping->size = size;
    mapping->range->broken = false;
    mapping->range->start = (uintptr_t)data;
    mapping->range->end = (uintptr_t)data + size;
    return mmap(data, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
}

/* A pipe cannot be mapped, so it goes through a file that has no name. */
static bool map_stream(lp_mapping *mapping, int fd) {
    FILE *copy = tmpfile();
    if (!copy)
        return false;
    char buffer[COPY_SIZE];
    ssize_t size = 0;
    while ((size = read(fd, buffer, sizeof buffer)) > 0 && fwrite(buffer, (size_t)size, 1, copy) == 1)
        continue;
    bool done = size == 0 && fflush(copy) == 0 && fstat(fileno(copy), &mapping->facts) == 0 &&
                map_regular_file(mapping, fileno(copy));
    int cause = errno;
    (void)fclose(copy);
    errno = cause;
    return done;
}

static bool map_open_file(lp_mapping *mapping, int fd, const char *path) {
    if (fstat(fd, &mapping->facts) != 0)
        return false;
    if (!S_ISREG(mapping->facts.st_mode))
        return map_stream(mapping, fd);
    mapping->real_path = realpath(lp_is_standard_stream(path) ? "/dev/stdin" : path, NULL);
    return (mapping->real_path || lp_is_bad_path(errno)) && map_regular_file(mapping, fd);
}

latchpipe_status lp_mapping_open(lp_mapping *mapping, const char *path, latchpipe_error *error) {
    *mapping = (lp_mapping){0};
    int fd = lp_is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return lp_cannot_read(path, errno, error);
    latchpipe_status status =
        map_open_file(mapping, fd, path) ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    close(fd);
    return status;
}

latchpipe_status lp_mapping_check(const lp_mapping *mapping, const char *name, bool may_grow,
                                  latchpipe_error *error) {
    const struct stat *then = &mapping->facts;
    struct stat now;
    bool found = mapping->real_path && stat(mapping->real_path, &now) == 0;
    if (mapping->real_path && !found && !lp_is_bad_path(errno))
        return lp_cannot_read(name, errno, error);
    if (found && lp_same_file(then, &now) && !(may_grow && now.st_size > then->st_size) &&
        (now.st_size != then->st_size || lp_modification_time(&now) != lp_modification_time(then)))
        return lp_changed_while_read(name, error);
    return mapping->range && mapping->range->broken ? lp_cannot_read(name, EIO, error) : LATCHPIPE_OK;
}

bool lp_is_in_broken_mapping(const void *address) {
    const range *found = any_broken ? range_holding(address) : NULL;
    return found && found->broken;
}

void lp_mapping_close(lp_mapping *mapping) {
    if (mapping->range) {
        mapping->range->end = 0;
        mapping->range->in_use = false;
    }
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size + page_size);
    free(mapping->real_path);
    *mapping = (lp_mapping){0};
}

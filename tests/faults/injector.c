/* A library for LD_PRELOAD that makes one allocation or one read of a program fail. injected.py drives it.
 *
 * Loading FFmpeg takes longer than a small job, so the process stops before `main` and forks for each run.
 * A line "THREAD CALL" on standard input starts a run in which that call fails. Threads count in the order of
 * their creation, and each counts its own calls, so a point stays the same however they interleave.
 *
 * Standard output gets "KIND THREAD CALL FRAME..." for the call that fails, or for every call if THREAD is
 * -1; "crash 0 0 FRAME..." for a crash; and "end STATUS". A frame is LIBRARY+OFFSET, the innermost first. */
#undef _FORTIFY_SOURCE /* it defines some of these functions itself */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_FRAMES = 24, MAX_THREADS = 256, HANG_SECONDS = 30, EVERY_THREAD = -1 };

static bool armed;
static long chosen_thread, chosen_call;
static _Thread_local long thread_number, calls;
static _Thread_local bool logging;

typedef struct frame_name {
    uintptr_t address;
    const char *library;
} frame_name;

/* dladdr would search the symbols too, which is slow. This leaves the offset in `address`. */
static int name_frame(struct dl_phdr_info *library, size_t size, void *frame) {
    (void)size;
    frame_name *name = frame;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && name->address - library->dlpi_addr - part->p_vaddr < part->p_memsz) {
            name->address -= library->dlpi_addr;
            name->library = *library->dlpi_name ? basename(library->dlpi_name) : "latchpipe";
            return 1;
        }
    return 0;
}

static void log_call(const char *kind) {
    logging = true;
    void *frames[MAX_FRAMES];
    char line[MAX_FRAMES * 100];
    int count = backtrace(frames, MAX_FRAMES), size = sprintf(line, "%s %ld %ld", kind, thread_number, calls);
    for (int i = 0; i < count; i++) {
        frame_name name = {(uintptr_t)frames[i], "?"};
        dl_iterate_phdr(name_frame, &name);
        if (!strstr(name.library, "fault_injector"))
            size += sprintf(line + size, " %.60s+%#lx", name.library, (unsigned long)name.address);
    }
    line[size++] = '\n';
    if (write(STDOUT_FILENO, line, (size_t)size) != size)
        abort();
    logging = false;
}

/* Counts a call, and says whether it is the one to fail. If so, errno is `code`. */
static bool fails(const char *kind, int code) {
    if (!armed || logging)
        return false;
    calls++;
    bool chosen = thread_number == chosen_thread && calls == chosen_call;
    if (chosen || chosen_thread == EVERY_THREAD)
        log_call(kind);
    if (chosen)
        errno = code;
    return chosen;
}

static void log_crash(int number) {
    log_call("crash");
    (void)raise(number);
}

typedef int main_function(int count, char **arguments, char **environment);
static main_function *program_main;

static int serve(int count, char **arguments, char **environment) {
    backtrace(&(void *){0}, 1); /* the first call loads the unwinder */
    for (char line[64], *rest = NULL; fgets(line, sizeof line, stdin);) {
        chosen_thread = strtol(line, &rest, 10);
        chosen_call = strtol(rest, NULL, 10);
        pid_t child = fork();
        if (child == 0) {
            const struct sigaction action = {.sa_handler = log_crash, .sa_flags = SA_RESETHAND};
            sigaction(SIGSEGV, &action, NULL);
            sigaction(SIGABRT, &action, NULL);
            alarm(HANG_SECONDS);
            armed = true;
            int status = program_main(count, arguments, environment);
            (void)fflush(NULL);
            _exit(status); /* the libraries' destructors would take longer than the job */
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) != child)
            abort();
        dprintf(STDOUT_FILENO, "end %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    }
    return 0;
}

/* Defines a function that gives `failure` if it is the one to fail, and otherwise calls the C library's. */
#define WRAP(type, name, parameters, arguments, kind, code, failure)                                         \
    type name parameters {                                                                                   \
        static __typeof__(name) *_Atomic real;                                                               \
        if (!real)                                                                                           \
            real = dlsym(RTLD_NEXT, #name);                                                                  \
        return fails(kind, code) ? (failure) : real arguments;                                               \
    }
#define WRAP_ALLOCATION(type, name, parameters, arguments, failure)                                          \
    WRAP(type, name, parameters, arguments, "allocation", ENOMEM, failure)
#define WRAP_READ(type, name, parameters, arguments, failure)                                                \
    WRAP(type, name, parameters, arguments, "read", EIO, failure)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,cert-dcl*) */

int __libc_start_main(main_function *program, int count, char **arguments, void (*init)(void),
                      void (*fini)(void), void (*loader_fini)(void), void *stack_end) {
    __typeof__(__libc_start_main) *real = dlsym(RTLD_NEXT, "__libc_start_main");
    program_main = program;
    return real(serve, count, arguments, init, fini, loader_fini, stack_end);
}

/* dlsym may call this one. */
void *__libc_calloc(size_t count, size_t size);
void *calloc(size_t count, size_t size) {
    return fails("allocation", ENOMEM) ? NULL : __libc_calloc(count, size);
}

WRAP_ALLOCATION(void *, malloc, (size_t size), (size), NULL)
WRAP_ALLOCATION(void *, realloc, (void *block, size_t size), (block, size), NULL)
WRAP_ALLOCATION(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), NULL)
WRAP_ALLOCATION(int, posix_memalign, (void **block, size_t unit, size_t size), (block, unit, size), ENOMEM)
WRAP_ALLOCATION(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset),
                (at, size, access, flags, fd, offset), MAP_FAILED)

WRAP_READ(ssize_t, read, (int fd, void *to, size_t size), (fd, to, size), -1)
WRAP_READ(ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at), -1)
WRAP_READ(ssize_t, pread64, (int fd, void *to, size_t size, off64_t at), (fd, to, size, at), -1)
WRAP_READ(int, stat, (const char *path, struct stat *facts), (path, facts), -1)
WRAP_READ(int, lstat, (const char *path, struct stat *facts), (path, facts), -1)
WRAP_READ(int, fstat, (int fd, struct stat *facts), (fd, facts), -1)
WRAP_READ(int, fstatat, (int fd, const char *path, struct stat *facts, int flags), (fd, path, facts, flags),
          -1)
WRAP_READ(int, access, (const char *path, int mode), (path, mode), -1)
WRAP_READ(char *, realpath, (const char *path, char *to), (path, to), NULL)
WRAP_READ(ssize_t, getxattr, (const char *path, const char *name, void *to, size_t size),
          (path, name, to, size), -1)
WRAP_READ(FILE *, fopen, (const char *path, const char *mode), (path, mode), NULL)
WRAP_READ(DIR *, opendir, (const char *path), (path), NULL)
WRAP_READ(struct dirent *, readdir, (DIR * folder), (folder), NULL)
WRAP_READ(ssize_t, getdelim, (char **to, size_t *size, int end, FILE *file), (to, size, end, file),
          (file->_flags |= _IO_ERR_SEEN, -1))
WRAP_READ(ssize_t, __getdelim, (char **to, size_t *size, int end, FILE *file), (to, size, end, file),
          (file->_flags |= _IO_ERR_SEEN, -1))
WRAP_READ(size_t, fread, (void *to, size_t size, size_t count, FILE *file), (to, size, count, file),
          (file->_flags |= _IO_ERR_SEEN, 0))

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails("read", EIO) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

static struct thread_start {
    void *(*work)(void *);
    void *argument;
} starts[MAX_THREADS];

static void *start_thread(void *place) {
    const struct thread_start *start = place;
    thread_number = start - starts;
    sigset_t crash; /* latchpipe's threads block every signal, and a crash would go unlogged */
    sigemptyset(&crash);
    sigaddset(&crash, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &crash, NULL);
    return start->work(start->argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *argument) {
    static atomic_int created;
    if (fails("allocation", ENOMEM))
        return EAGAIN;
    struct thread_start *start = &starts[++created % MAX_THREADS];
    *start = (struct thread_start){work, argument};
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return real(thread, attributes, start_thread, start);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,cert-dcl*) */

/* Times random access to a feature file through the C API, beside reading as many bytes with pread.
 *
 *     bench_read FILE
 *
 * It prints the microseconds for one latchpipe_file_read, which mostly includes a page fault, for one
 * latchpipe_file_find of a frame that was read before, and for one pread. */
#include <fcntl.h>
#include <latchpipe/latchpipe.h>
#include <libavutil/time.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, VISITS = 2000 };

typedef struct subject {
    latchpipe_file *file;
    int64_t frames, indices[VISITS];
    int descriptor;
    off_t record_size; /* the mean */
    void *buffer;
    unsigned short seed[3];
} subject;

static bool read_frame(subject *self, int visit) {
    latchpipe_frame frame = {0};
    latchpipe_status status =
        latchpipe_file_read(self->file, nrand48(self->seed) % self->frames, &frame, NULL);
    self->indices[visit] = frame.index;
    return status == LATCHPIPE_OK;
}

static bool find_frame(subject *self, int visit) {
    int64_t position = 0;
    return latchpipe_file_find(self->file, self->indices[visit], &position, NULL) == LATCHPIPE_OK;
}

static bool read_bytes(subject *self, int visit) {
    (void)visit;
    off_t offset = nrand48(self->seed) % self->frames * self->record_size;
    return pread(self->descriptor, self->buffer, (size_t)self->record_size, offset) == self->record_size;
}

static bool print_time(subject *self, bool (*visit)(subject *, int)) {
    int64_t begin = av_gettime_relative();
    for (int i = 0; i < VISITS; i++)
        if (!visit(self, i))
            return false;
    return printf("%.3f\n", (double)(av_gettime_relative() - begin) / VISITS) > 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: bench_read FILE\n", stderr);
        return EXIT_USAGE;
    }
    static subject self;
    latchpipe_error error = {.message = "the file has no frames, or cannot be read"};
    if (latchpipe_file_open(argv[1], &self.file, &error) == LATCHPIPE_OK)
        self.frames = latchpipe_file_get_info(self.file)->totals.frames;
    self.descriptor = open(argv[1], O_RDONLY | O_CLOEXEC);
    if (self.frames > 0 && self.descriptor >= 0) {
        self.record_size = lseek(self.descriptor, 0, SEEK_END) / self.frames;
        self.buffer = malloc((size_t)self.record_size);
    }
    if (self.buffer && print_time(&self, read_frame) && print_time(&self, find_frame) &&
        print_time(&self, read_bytes))
        return EXIT_SUCCESS;
    fprintf(stderr, "bench_read: %s\n", error.message);
    return EXIT_FAILURE;
}

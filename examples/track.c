/* Follows features from frame to frame through a video, and prints how long the tracks are.
 *
 *     track VIDEO
 */
#include <latchpipe/latchpipe.h>
#include <stdlib.h>
#include <string.h>

enum { KEYPOINTS = 2000, BITS = 256, LONG_TRACK = 10 };

typedef struct tracker {
    /* The last frame, which the job's next one would overwrite. */
    int count;
    uint8_t descriptors[KEYPOINTS * BITS / 8];
    int lengths[KEYPOINTS]; /* of each keypoint's track so far, in frames */

    long long frames, tracks, links, long_tracks;
    int longest;
} tracker;

static void extend_tracks(tracker *self, const latchpipe_frame *frame, const latchpipe_match *matches,
                          int count) {
    int lengths[KEYPOINTS];
    for (int i = 0; i < frame->count; i++)
        lengths[i] = 1;
    for (int i = 0; i < count; i++) {
        int length = lengths[matches[i].second] = self->lengths[matches[i].first] + 1;
        self->tracks += length == 2;
        self->long_tracks += length == LONG_TRACK;
        self->longest = length > self->longest ? length : self->longest;
    }
    self->links += count;
    self->frames++;
    self->count = frame->count;
    if (frame->count > 0) {
        memcpy(self->lengths, lengths, frame->count * sizeof *lengths);
        memcpy(self->descriptors, frame->descriptors, frame->count * BITS / 8);
    }
}

static latchpipe_status track(latchpipe_job *job, latchpipe_matcher *matcher, tracker *self,
                              latchpipe_error *error) {
    latchpipe_frame frame;
    latchpipe_status status;
    while ((status = latchpipe_job_next(job, &frame, error)) == LATCHPIPE_OK) {
        const latchpipe_match *matches;
        int count;
        status = latchpipe_matcher_match(matcher, self->descriptors, self->count, frame.descriptors,
                                         frame.count, &matches, &count, error);
        if (status != LATCHPIPE_OK)
            return status;
        extend_tracks(self, &frame, matches, count);
    }
    return status == LATCHPIPE_END ? LATCHPIPE_OK : status;
}

static void print_fault(void *user, const char *message) {
    (void)user;
    fprintf(stderr, "track: %s\n", message);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: track VIDEO\n", stderr);
        return EXIT_FAILURE;
    }
    const char *video = argv[1];
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.inputs = &video;
    settings.input_count = 1;
    settings.features.max_keypoints = KEYPOINTS;
    settings.features.bits = BITS;
    settings.on_fault = print_fault;
    latchpipe_match_settings matching;
    latchpipe_default_match_settings(&matching);
    matching.mutual = true; /* so that a keypoint goes on with one track at most */

    static tracker state;
    latchpipe_job *job = NULL;
    latchpipe_matcher *matcher = NULL;
    latchpipe_error error;
    latchpipe_status status = latchpipe_job_open(&settings, &job, &error);
    if (status == LATCHPIPE_OK)
        status = latchpipe_matcher_open(&matching, BITS, &matcher, &error);
    if (status == LATCHPIPE_OK)
        status = track(job, matcher, &state, &error);
    latchpipe_matcher_close(matcher);
    latchpipe_job_close(job);
    if (status != LATCHPIPE_OK) {
        print_fault(NULL, error.message);
        return EXIT_FAILURE;
    }

    printf("%lld frames, %lld tracks\n", state.frames, state.tracks);
    if (state.tracks > 0)
        printf("mean length %.1f frames, longest %d; %lld tracks of %d frames or more\n",
               1 + (double)state.links / (double)state.tracks, state.longest, state.long_tracks, LONG_TRACK);
    return EXIT_SUCCESS;
}

/* The options for exported pictures and their cameras. */
#ifndef LATCHPIPE_CLI_IMAGE_OPTIONS_H
#define LATCHPIPE_CLI_IMAGE_OPTIONS_H

#include "cli/options.h"

/* Start it at zero. */
typedef struct image_choices {
    latchpipe_image_options options;
    int format, cameras;
} image_choices;

static inline cli_option image_format_option(image_choices *chosen) {
    return (cli_option){"image-format", "auto|jpeg|png", "auto is JPEG for video, and keeps stills'",
                        parse_choice, .target = &chosen->format};
}

static inline cli_option image_size_option(image_choices *chosen) {
    return (cli_option){"image-size",
                        "PX",
                        "scale pictures down to this longer side",
                        parse_integer,
                        &chosen->options.max_size,
                        .min = 1,
                        .max = LATCHPIPE_MAX_SIDE};
}

static inline cli_option cameras_option(image_choices *chosen) {
    return (cli_option){"cameras", "auto|one|folder|image", "which images share one (auto)", parse_choice,
                        .target = &chosen->cameras};
}

/* Call it after parsing. */
static inline const latchpipe_image_options *image_options_of(image_choices *chosen) {
    chosen->options.format = (latchpipe_image_format)chosen->format;
    chosen->options.cameras = (latchpipe_camera_sharing)chosen->cameras;
    return &chosen->options;
}

#endif

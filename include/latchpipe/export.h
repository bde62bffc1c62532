/* Feature files in the forms that other tools take. */
#ifndef LATCHPIPE_EXPORT_H
#define LATCHPIPE_EXPORT_H

#include "refine.h"

/* CSV with a row for each keypoint: frame,time,width,height,x,y,size,angle,response,octave,descriptor, and
 * red,green,blue if the file has colours.
 * Numbers read back as exactly the stored floats, and the descriptor is hexadecimal. */
LATCHPIPE_API latchpipe_status latchpipe_export_csv(const latchpipe_file *file,
                                                    const latchpipe_destination *destination,
                                                    latchpipe_error *error);

/* CSV with a row for each frame: frame,time,width,height,keypoints,sharpness,damaged,name. */
LATCHPIPE_API latchpipe_status latchpipe_export_frames(const latchpipe_file *file,
                                                       const latchpipe_destination *destination,
                                                       latchpipe_error *error);

/* CSV with a row for each match: first_frame,second_frame,first,second,x1,y1,x2,y2, and
 * first_file,second_file if there are several files. */
typedef struct latchpipe_match_export {
    const latchpipe_file *const *files; /* those that the matches were made from, in the same order */
    int file_count;
    const latchpipe_matches *matches;
    latchpipe_destination destination;

    const latchpipe_refine_settings
        *refine; /* NULL for the matches as they are; otherwise they must be verified */
    const char *const
        *sources; /* NULL, or for each file its video or folder of images, or NULL to look for it */
    int threads;  /* 0 for all that the process may use */

    void *user;
    /* May be NULL. It follows the refinement, and runs on the export's threads, one call at a time. */
    void (*on_progress)(void *user, int64_t steps_done, int64_t steps);
    /* May be NULL. It is asked often, on the calling thread; true ends the export with
     * LATCHPIPE_ERROR_STOPPED. */
    bool (*should_stop)(void *user);
    uint64_t reserved[8];
} latchpipe_match_export;

LATCHPIPE_API latchpipe_status latchpipe_export_matches(const latchpipe_match_export *request,
                                                        latchpipe_error *error);

/* Which images share a camera. Those of different sizes never do. */
typedef enum latchpipe_camera_sharing {
    /* Those of one source, folder, make, model, lens and zoom. A given focal length leaves only the source,
     * and given parameters nothing. */
    LATCHPIPE_CAMERAS_AUTO,
    LATCHPIPE_CAMERAS_ONE,
    LATCHPIPE_CAMERAS_FOLDER, /* those of one video or folder */
    LATCHPIPE_CAMERAS_IMAGE,  /* none */
} latchpipe_camera_sharing;

typedef enum latchpipe_image_format {
    LATCHPIPE_FORMAT_AUTO, /* JPEG for frames of video; stills keep their format, or else become PNG */
    LATCHPIPE_FORMAT_JPEG,
    LATCHPIPE_FORMAT_PNG,
} latchpipe_image_format;

/* How an export hands pictures on. Zeros are the defaults. */
typedef struct latchpipe_image_options {
    latchpipe_image_format format;
    int max_size; /* larger pictures are scaled to this longer side, with their keypoints and cameras */

    /* The rest is for a COLMAP project, whose masks/ gets NAME.png for each image that has a mask. */
    latchpipe_camera_sharing cameras;
    const char *mask_path;            /* as in a job */
    const char *const *masks_folders; /* NULL, or for each feature file a job's `masks_folder`, or NULL */

    /* For either export: the GPU whose NVDEC may help to decode a video; where it cannot, the cores do it
     * all. An automatic choice takes one only for a job that repays its start. An export that refines uses
     * the refinement's. */
    latchpipe_device device;
    int device_index;
    uint64_t reserved[3];
} latchpipe_image_options;

/* A COLMAP project: database.db, images/, pairs.txt and an empty sparse/. docs/reconstruction.md has more. */
typedef struct latchpipe_colmap_export {
    const latchpipe_file *file;
    const latchpipe_matches *matches;
    latchpipe_destination folder; /* it may exist; an earlier export is replaced, other files stay */
    const char *source;           /* the video, or the folder of images; NULL to look for it */
    int threads;                  /* 0 for all that the process may use */

    /* Intrinsics, in pixels of the upright frame. Without them, the source's metadata or a guess is used. */
    double focal_length;       /* 0 if unknown */
    const char *camera_model;  /* one of COLMAP's, such as "OPENCV"; NULL for its usual one */
    const char *camera_params; /* all of that model's, apart by commas; NULL if unknown */

    void *user;
    /* May be NULL. It runs on the export's threads, one call at a time. */
    void (*on_progress)(void *user, int64_t images_done, int64_t images);
    /* May be NULL. It is asked often, on the calling thread; true ends the export with
     * LATCHPIPE_ERROR_STOPPED. */
    bool (*should_stop)(void *user);
    /* As in a latchpipe_match_export. Progress then counts the refinement's steps first, and starts again. */
    const latchpipe_refine_settings *refine;

    /* In place of `file` and `source`, as in a latchpipe_match_export. Each of several files gets a
     * sub-folder of images/, which is named after it, and cameras of its own. */
    const latchpipe_file *const *files;
    const char *const *sources;
    int file_count;

    const latchpipe_image_options *images; /* NULL for the defaults */
    uint64_t reserved[2];
} latchpipe_colmap_export;

typedef struct latchpipe_colmap_summary {
    int64_t images, cameras, pairs;
    bool pairs_listed; /* false if pairs.txt was left out, because its syntax cannot hold some image's name */
    uint64_t reserved[4];
} latchpipe_colmap_summary;

/* `summary` may be NULL. */
LATCHPIPE_API latchpipe_status latchpipe_export_colmap(const latchpipe_colmap_export *request,
                                                       latchpipe_colmap_summary *summary,
                                                       latchpipe_error *error);

/* The pictures that other programs cannot take from the source as it is: frames of video, and stills that
 * must be turned or converted. They get the pixels and the names that they have in a COLMAP export. */
typedef struct latchpipe_image_export {
    const latchpipe_file *file;
    const char *folder;   /* in it, only pictures that latchpipe encoded are replaced */
    const char *source;   /* as for a COLMAP export */
    bool source_optional; /* if it is looked for and not found, do nothing and succeed */
    int threads;          /* 0 for all that the process may use */

    void *user;
    /* May be NULL. It gets every picture, saved or not, with the path of its still or its video. It runs on
     * the export's threads, one call at a time and in no order. */
    void (*on_image)(void *user, int64_t frame, const char *name, const char *original, bool saved);
    bool (*should_stop)(void *user);       /* as for a COLMAP export */
    const latchpipe_image_options *images; /* NULL for the defaults */
    bool copy_originals;                   /* the stills that need no change are saved too, as they are */
    uint64_t reserved[2];
} latchpipe_image_export;

LATCHPIPE_API latchpipe_status latchpipe_export_images(const latchpipe_image_export *request,
                                                       latchpipe_error *error);

/* A picture of one frame's keypoints, or of two frames side by side with their matches. */
typedef struct latchpipe_drawing {
    const latchpipe_file *file;
    int64_t frame;                     /* its index */
    const latchpipe_matches *matches;  /* NULL for the keypoints */
    const latchpipe_file *other;       /* the second file, for matches between two; otherwise NULL */
    int64_t partner;                   /* the second frame's index; -1 for the nearest that was matched */
    const char *source, *other_source; /* as for a COLMAP export */
    latchpipe_destination destination; /* JPEG if the name ends so, otherwise PNG */
    const latchpipe_refine_settings *refine; /* unless NULL, the pair is refined, without any other */
    uint64_t reserved[3];
} latchpipe_drawing;

LATCHPIPE_API latchpipe_status latchpipe_draw(const latchpipe_drawing *drawing, latchpipe_error *error);

#endif

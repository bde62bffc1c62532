/* Feature files in the forms that other tools take. */
#ifndef LATCHPIPE_EXPORT_H
#define LATCHPIPE_EXPORT_H

#include "file.h"

/* CSV with a row for each keypoint: frame,time,width,height,x,y,size,angle,response,octave,descriptor.
 * Numbers read back as exactly the stored floats, and the descriptor is hexadecimal. */
LATCHPIPE_API latchpipe_status latchpipe_export_csv(const latchpipe_file *file,
                                                    const latchpipe_destination *destination,
                                                    latchpipe_error *error);

/* CSV with a row for each frame: frame,time,width,height,keypoints,sharpness,damaged,name. */
LATCHPIPE_API latchpipe_status latchpipe_export_frames(const latchpipe_file *file,
                                                       const latchpipe_destination *destination,
                                                       latchpipe_error *error);

#endif

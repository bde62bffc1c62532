/* The version of the feature algorithm, which a job records in its file's header. */
#ifndef LATCHPIPE_DESCRIBE_VERSION_H
#define LATCHPIPE_DESCRIBE_VERSION_H

/* Raise this once in each release in which the same input and options give other records, whether the cause
 * lies in decoding, detection, description or the choice of keyframes. A batch then makes its old outputs
 * again. Matching ignores it: if the meaning of a descriptor's bits changes, the arrangement's hash must. */
enum { LP_ALGORITHM_VERSION = 2 };

#endif

#include <latchpipe/common.h>

const char *latchpipe_version(void) {
    return LATCHPIPE_VERSION;
}

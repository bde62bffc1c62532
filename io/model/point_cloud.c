#include "io/files/atomic_output.h"
#include "io/model/model_formats.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HEADER_ROOM = 256, VERTEX_SIZE = 3 * sizeof(float) + 3 };
_Static_assert(offsetof(lp_model_point, colour) + 3 == VERTEX_SIZE, "a point must begin as a vertex");

latchpipe_status lp_save_point_cloud(const lp_sparse_model *model, const char *path, latchpipe_error *error) {
    static const lp_file_kind kind = {.noun = "point cloud", .signature = ""};
    char *bytes = malloc(HEADER_ROOM + (size_t)model->point_count * VERTEX_SIZE);
    if (!bytes)
        return lp_out_of_memory(error);
    size_t size =
        (size_t)snprintf(bytes, HEADER_ROOM,
                         "ply\nformat binary_little_endian 1.0\nelement vertex %" PRId64 "\n"
                         "property float x\nproperty float y\nproperty float z\n"
                         "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n",
                         model->point_count);
    for (int64_t i = 0; i < model->point_count; i++, size += VERTEX_SIZE)
        memcpy(bytes + size, &model->points[i], VERTEX_SIZE);
    latchpipe_status status = lp_save_file(&(latchpipe_destination){.path = path}, &kind, bytes, size, error);
    free(bytes);
    return status;
}

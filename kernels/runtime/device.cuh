/* What all CUDA code shares: errors, the current GPU, warps, and memory that grows to fit. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_DEVICE_CUH
#define LATCHPIPE_KERNELS_RUNTIME_DEVICE_CUH

#include <cuda.h>
#include <cuda_runtime.h>
#include <latchpipe/common.h>

enum { LP_WARP = 32 };
#define LP_ALL_LANES 0xffffffffu

/* Adding this to a number below 2^22 leaves it, rounded, in the low bits of the float, and the reverse. That
 * is several times faster than a conversion. */
#define LP_MAGIC 12582912.0f
#define LP_MAGIC_BITS 0x4B400000

/* The shuffle tells the compiler that the value is the same in every lane, and so is what follows from it. */
static __device__ __forceinline__ int lp_warp_in_block(void) {
    return __shfl_sync(LP_ALL_LANES, threadIdx.x / LP_WARP, 0);
}

/* For functions that return a cudaError_t. */
#define LP_TRY(call)                                                                                         \
    do {                                                                                                     \
        cudaError_t lp_result = (call);                                                                      \
        if (lp_result != cudaSuccess)                                                                        \
            return lp_result;                                                                                \
    } while (0)

/* Reports a result to the caller. CUDA then forgets it, so that it is not blamed on a later launch. */
static inline latchpipe_status lp_cuda_status(cudaError_t result, latchpipe_error *error) {
    if (result == cudaSuccess)
        return LATCHPIPE_OK;
    (void)cudaGetLastError();
    int driver = 0; /* CUDA calls a missing driver too old */
    if (result == cudaErrorInsufficientDriver && cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "no NVIDIA driver was found (CUDA: %s)",
                              cudaGetErrorString(result));
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "CUDA: %s", cudaGetErrorString(result));
}

/* A GPU that is the calling thread's current one for the length of a call. Start from zeros and `index`.
 * What is put back is the driver's context: cudaSetDevice would create one on the first GPU for a thread that
 * had none, and would drop one that the application made itself. */
typedef struct lp_device {
    int index;
    CUcontext callers;
    CUresult (*get_context)(CUcontext *);
    CUresult (*set_context)(CUcontext);
} lp_device;

cudaError_t lp_device_enter(lp_device *device);
void lp_device_leave(const lp_device *device); /* also after a failure to enter */

/* Runs `work`, a function that returns a cudaError_t, on that GPU. */
template <typename function>
static inline latchpipe_status lp_on_device(lp_device *device, latchpipe_error *error, function work) {
    cudaError_t result = lp_device_enter(device);
    latchpipe_status status = lp_cuda_status(result == cudaSuccess ? work() : result, error);
    lp_device_leave(device);
    return status;
}

/* Unlike <<< >>> with cudaGetLastError, this cannot report an error that the application met earlier. */
static inline cudaError_t lp_launch(const void *kernel, dim3 blocks, int threads, const void **arguments,
                                    cudaStream_t stream) {
    return cudaLaunchKernel(kernel, blocks, dim3(threads), (void **)arguments, 0, stream);
}

static inline cudaError_t lp_launch_with(cudaLaunchAttribute attribute, const void *kernel, dim3 blocks,
                                         int threads, const void **arguments, cudaStream_t stream) {
    cudaLaunchConfig_t launch = {blocks, dim3(threads), 0, stream, &attribute, 1};
    return cudaLaunchKernelExC(&launch, kernel, (void **)arguments);
}

/* Device memory, or pinned host memory that kernels can address too. A zeroed structure is an empty buffer.
 */
typedef struct lp_buffer {
    uint8_t *bytes;
    size_t size;
    bool pinned;
} lp_buffer;

static inline void lp_buffer_free(lp_buffer *buffer) {
    if (buffer->bytes)
        (void)(buffer->pinned ? cudaFreeHost(buffer->bytes) : cudaFree(buffer->bytes));
    buffer->bytes = NULL;
    buffer->size = 0;
}

/* The contents are lost if it has to grow. */
static inline cudaError_t lp_buffer_reserve(lp_buffer *buffer, size_t size, bool pinned) {
    if (size <= buffer->size)
        return cudaSuccess;
    lp_buffer_free(buffer);
    LP_TRY(pinned ? cudaMallocHost(&buffer->bytes, size) : cudaMalloc(&buffer->bytes, size));
    buffer->size = size;
    buffer->pinned = pinned;
    return cudaSuccess;
}

#endif

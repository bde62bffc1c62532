/* Builds a graph node by node. Stream capture would be shorter, but it fails if any other thread of the
 * process synchronizes the device meanwhile. */
#include "kernels/frame.cuh"

lp_chain lp_chain_begin(void) {
    lp_chain chain = {};
    chain.error = cudaGraphCreate(&chain.graph, 0);
    return chain;
}

void lp_chain_kernel(lp_chain *chain, const void *kernel, dim3 blocks, int threads, int shared_bytes,
                     const void **arguments) {
    cudaKernelNodeParams launch = {(void *)kernel,     blocks, dim3(threads), (unsigned)shared_bytes,
                                   (void **)arguments, NULL};
    cudaGraphNode_t before = chain->last;
    if (chain->error == cudaSuccess && shared_bytes > 0)
        chain->error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    if (chain->error == cudaSuccess)
        chain->error = cudaGraphAddKernelNode(&chain->last, chain->graph, &before, before != NULL, &launch);
}

void lp_chain_event(lp_chain *chain, cudaEvent_t event) {
    cudaGraphNode_t before = chain->last;
    if (chain->error == cudaSuccess)
        chain->error =
            cudaGraphAddEventRecordNode(&chain->last, chain->graph, &before, before != NULL, event);
}

cudaError_t lp_chain_end(lp_chain *chain, cudaGraphExec_t *graph) {
    if (chain->error == cudaSuccess)
        chain->error = cudaGraphInstantiateWithFlags(graph, chain->graph, 0);
    if (chain->graph)
        (void)cudaGraphDestroy(chain->graph);
    return chain->error;
}

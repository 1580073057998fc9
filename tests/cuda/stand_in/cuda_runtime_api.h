// The part of the CUDA runtime that ndwire calls, on the CPU. It is stricter
// than the real one, so that faults show:
//
// - The host cannot follow an address of device memory.
// - Queued work runs only when something waits for it.
// - Every access of a kernel or a copy is checked for bounds and alignment, and
//   against the stream-ordered lifetime of its memory. A fault aborts.

#ifndef NDWIRE_TESTS_CUDA_STAND_IN_CUDA_RUNTIME_API_H_
#define NDWIRE_TESTS_CUDA_STAND_IN_CUDA_RUNTIME_API_H_

#include <cstddef>
#include <cstdint>

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInsufficientDriver = 35,
  cudaErrorUnknown = 999,
};

enum {
  cudaDevAttrComputeCapabilityMajor,
  cudaEnableDefault,
  cudaEventDisableTiming,
  cudaHostAllocMapped,
  cudaHostAllocPortable,
  cudaMemAllocationTypePinned,
  cudaMemcpyDefault,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold,
  cudaStreamNonBlocking,
};

using cudaEvent_t = struct StandInEvent*;
using cudaMemPool_t = struct StandInPool*;
using cudaStream_t = struct StandInStream*;

struct cudaMemPoolProps {
  int allocType;
  struct {
    int type;
    int id;
  } location;
};

cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int device);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned version, uint64_t flags,
                                             void* status);

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool,
                              const cudaMemPoolProps* properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, int attribute,
                                    void* value);
cudaError_t cudaMallocFromPoolAsync(void** memory, size_t size,
                                    cudaMemPool_t pool, cudaStream_t stream);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);
cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned flags);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, int kind,
                            cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventDestroy(cudaEvent_t event);

#endif  // NDWIRE_TESTS_CUDA_STAND_IN_CUDA_RUNTIME_API_H_

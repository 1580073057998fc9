#include "src/cuda/runtime.h"

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire::cuda {
namespace {

constexpr size_t kAlignment = 256;
// A pool keeps this much freed memory, and gives the rest back for others.
constexpr uint64_t kKeptBytes = uint64_t{256} << 20;

absl::Status Check(cudaError_t error, std::string_view what) {
  return cuda::Check(static_cast<Error>(error), what);
}

cudaStream_t AsStream(void* stream) {
  return static_cast<cudaStream_t>(stream);
}

absl::StatusOr<cudaMemPool_t> PoolOf(Device device) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, cudaMemPool_t>;
  const std::lock_guard lock(mutex);
  if (pools.contains(device.index)) return pools[device.index];
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device.index;
  cudaMemPool_t pool = nullptr;
  NDWIRE_RETURN_IF_ERROR(
      Check(cudaMemPoolCreate(&pool, &properties), "create a memory pool"));
  pools[device.index] = pool;
  uint64_t kept = kKeptBytes;
  NDWIRE_RETURN_IF_ERROR(Check(
      cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
      "set up a memory pool"));
  return pool;
}

// The driver numbers these errors as the runtime does.
absl::Status Check(CUresult result, std::string_view what) {
  return cuda::Check(static_cast<Error>(result), what);
}

template <typename Function>
absl::Status FindInDriver(const char* name, Function& function) {
  constexpr unsigned kVersion = 13000;
  void* address = nullptr;
  NDWIRE_RETURN_IF_ERROR(
      Check(cudaGetDriverEntryPointByVersion(name, &address, kVersion,
                                             cudaEnableDefault, nullptr),
            "reach the driver"));
  function = reinterpret_cast<Function>(address);
  if (address != nullptr) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat("the driver has no %s", name));
}

// A device's primary context. It is pushed and popped, since going back by
// cudaSetDevice would take hundreds of MiB for a context on device 0, which is
// current in every thread that has chosen none.
struct Context {
  CUcontext handle;
  PFN_cuCtxPushCurrent_v4000 push;
  PFN_cuCtxPopCurrent_v4000 pop;
};

absl::StatusOr<Context> ContextOf(Device device) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, Context>;
  const std::lock_guard lock(mutex);
  if (contexts.contains(device.index)) return contexts[device.index];
  Context context = {};
  PFN_cuDeviceGet_v2000 get = nullptr;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain = nullptr;
  NDWIRE_RETURN_IF_ERROR(FindInDriver("cuDeviceGet", get));
  NDWIRE_RETURN_IF_ERROR(FindInDriver("cuDevicePrimaryCtxRetain", retain));
  NDWIRE_RETURN_IF_ERROR(FindInDriver("cuCtxPushCurrent", context.push));
  NDWIRE_RETURN_IF_ERROR(FindInDriver("cuCtxPopCurrent", context.pop));
  CUdevice handle = 0;
  NDWIRE_RETURN_IF_ERROR(Check(get(&handle, device.index), "find the device"));
  NDWIRE_RETURN_IF_ERROR(
      Check(retain(&context.handle, handle), "start the device"));
  return contexts[device.index] = context;
}

}  // namespace

absl::Status Check(Error error, std::string_view what) {
  const auto code = static_cast<cudaError_t>(error);
  if (code == cudaSuccess) return absl::OkStatus();
  // Or the caller's next check of its own work would find it.
  static_cast<void>(cudaGetLastError());
  return {
      code == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                        : absl::StatusCode::kInternal,
      absl::StrFormat("CUDA failed to %s: %s", what, cudaGetErrorString(code))};
}

absl::Status CheckUsable(Device device) {
  const auto refuse = [&](std::string_view cause) {
    static_cast<void>(cudaGetLastError());
    return absl::FailedPreconditionError(
        absl::StrFormat("cannot use %s: %s", DeviceName(device), cause));
  };
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    return refuse("there is no NVIDIA driver, or it is older than CUDA 13");
  }
  if (error != cudaSuccess) return refuse(cudaGetErrorString(error));
  if (device.index < 0 || device.index >= count) {
    return refuse(absl::StrFormat("the number of GPUs is %d", count));
  }
  int major = 0;
  NDWIRE_RETURN_IF_ERROR(
      Check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor,
                                   device.index),
            "describe the device"));
  if (major >= 8) return absl::OkStatus();
  return refuse(absl::StrFormat(
      "its compute capability is %d.x, but 8.0 or more is needed", major));
}

absl::Status Queue::Run(Device device, const GpuOptions& options,
                        absl::FunctionRef<absl::Status(Queue&)> work) {
  const auto run = [&] {
    Queue queue(device, options);
    return work(queue);
  };
  int current = 0;
  NDWIRE_RETURN_IF_ERROR(Check(cudaGetDevice(&current), "find the device"));
  if (current == device.index) return run();
  NDWIRE_ASSIGN_OR_RETURN(Context context, ContextOf(device));
  NDWIRE_RETURN_IF_ERROR(
      Check(context.push(context.handle), "select the device"));
  absl::Status status = run();
  status.Update(Check(context.pop(&context.handle), "restore the device"));
  return status;
}

absl::StatusOr<Buffer> Queue::Allocate(size_t size) {
  NDWIRE_ASSIGN_OR_RETURN(cudaMemPool_t pool, PoolOf(device_));
  void* memory = nullptr;
  if (const cudaError_t error = cudaMallocFromPoolAsync(
          &memory, std::max<size_t>(size, 1), pool, AsStream(stream_));
      error != cudaSuccess) {
    return Check(error, absl::StrFormat("allocate %d bytes on %s", size,
                                        DeviceName(device_)));
  }
  // It fails only if the context is lost or the process is ending, and then the
  // memory is gone too.
  const auto release = [device = device_, stream = stream_](std::byte* data) {
    Run(device, {stream}, [&](Queue&) {
      return Check(cudaFreeAsync(data, AsStream(stream)), "free memory");
    }).IgnoreError();
  };
  return Buffer({static_cast<std::byte*>(memory), release}, size);
}

absl::StatusOr<std::byte*> Queue::Temporary(size_t size) {
  void* start = scratch_.data();
  if (size_t room = scratch_.size();
      std::align(kAlignment, size, start, room) != nullptr) {
    scratch_ = scratch_.last(room - size);
    return static_cast<std::byte*>(start);
  }
  NDWIRE_ASSIGN_OR_RETURN(temporaries_.emplace_back(), Allocate(size));
  return temporaries_.back().data();
}

absl::Status Queue::Copy(const void* from, void* to, size_t size) {
  return Check(
      cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, AsStream(stream_)),
      "copy memory");
}

absl::Status Queue::WaitFor(void* other) {
  cudaEvent_t event = nullptr;
  NDWIRE_RETURN_IF_ERROR(
      Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
            "create an event"));
  absl::Status status =
      Check(cudaEventRecord(event, AsStream(other)), "record an event");
  if (status.ok()) {
    status = Check(cudaStreamWaitEvent(AsStream(stream_), event, 0),
                   "order two streams");
  }
  status.Update(Check(cudaEventDestroy(event), "destroy an event"));
  return status;
}

absl::Status Queue::Synchronize() {
  return Check(cudaStreamSynchronize(AsStream(stream_)), "finish its work");
}

absl::StatusOr<void*> CreateStream() {
  cudaStream_t stream = nullptr;
  NDWIRE_RETURN_IF_ERROR(
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
            "create a stream"));
  return stream;
}

absl::StatusOr<std::byte*> AllocatePinned(size_t size) {
  void* memory = nullptr;
  NDWIRE_RETURN_IF_ERROR(Check(
      cudaHostAlloc(&memory, size, cudaHostAllocPortable | cudaHostAllocMapped),
      "allocate pinned memory"));
  return static_cast<std::byte*>(memory);
}

}  // namespace ndwire::cuda

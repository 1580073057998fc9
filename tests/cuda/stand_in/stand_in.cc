#include "stand_in.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "cudaTypedefs.h"
#include "cuda_runtime_api.h"

struct StandInStream {
  int device = 0;
  uint64_t done = 0;
  std::deque<std::function<void()>> queued;
};

struct StandInEvent {
  StandInStream* stream = nullptr;
  uint64_t position = 0;
};

struct StandInContext {
  int device = 0;
};

struct StandInPool {
  int device = 0;
};

namespace ndwire::stand_in {
namespace {

// An address is this, then the number of an allocation, then an offset of 32
// bits. No process can map it.
constexpr uintptr_t kDeviceTag = uintptr_t{0x5A} << 56;
constexpr size_t kLargestAllocation = size_t{1} << 31;

struct Allocation {
  int device;
  size_t size;
  // Null outside its lifetime.
  std::unique_ptr<std::byte[]> bytes;
};

struct State {
  std::mutex mutex;
  StandInContext contexts[kDevices] = {{0}, {1}};
  StandInPool pools[kDevices] = {{0}, {1}};
  // The first are the default streams.
  std::deque<StandInStream> streams = {{0}, {1}};
  std::vector<Allocation> allocations;
  std::vector<std::span<std::byte>> pinned;
  Counts counts;
  uint64_t failing_call = 0;
  int running_device = 0;
};

State& state = *new State;
// Without a destructor, since tensors are freed until the process ends.
thread_local CUcontext pushed[8];
thread_local size_t depth = 0;

int CurrentDevice() { return depth == 0 ? 0 : pushed[depth - 1]->device; }

void Require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "CUDA stand-in: %s\n", fault);
  std::abort();
}

bool IsDevice(const void* address) {
  return reinterpret_cast<uintptr_t>(address) >> 56 == kDeviceTag >> 56;
}

Allocation& AllocationOf(const void* address) {
  const size_t number =
      (reinterpret_cast<uintptr_t>(address) ^ kDeviceTag) >> 32;
  Require(number < state.allocations.size(), "an address of no allocation");
  Allocation& allocation = state.allocations[number];
  Require(allocation.bytes != nullptr, "memory used outside its lifetime");
  Require(allocation.device == state.running_device, "another device's memory");
  return allocation;
}

bool IsPinned(const void* address, size_t size) {
  const auto* const first = static_cast<const std::byte*>(address);
  return std::ranges::any_of(state.pinned, [&](std::span<std::byte> pinned) {
    return first >= pinned.data() &&
           first + size <= pinned.data() + pinned.size();
  });
}

StandInStream& StreamOf(cudaStream_t stream) {
  ++state.counts.uses[CurrentDevice()];
  if (stream == nullptr) return state.streams[CurrentDevice()];
  Require(stream->device == CurrentDevice(), "a stream of another device");
  return *stream;
}

void RunUntil(StandInStream& stream, uint64_t position) {
  for (; stream.done < position; ++stream.done) {
    const std::function<void()> work = std::move(stream.queued.front());
    stream.queued.pop_front();
    state.running_device = stream.device;
    work();
  }
}

uint64_t EndOf(const StandInStream& stream) {
  return stream.done + stream.queued.size();
}

// Does `call`, unless it is its turn to fail.
template <typename Call>
cudaError_t Fallible(Call call) {
  const std::lock_guard lock(state.mutex);
  ++state.counts.calls;
  if (state.failing_call > 0) {
    --state.failing_call;
    if (state.failing_call == 0) return cudaErrorUnknown;
  }
  call();
  return cudaSuccess;
}

CUresult GetDevice(CUdevice* device, int ordinal) {
  return static_cast<CUresult>(Fallible([&] { *device = ordinal; }));
}

CUresult RetainContext(CUcontext* context, CUdevice device) {
  return static_cast<CUresult>(Fallible([&] {
    ++state.counts.uses[device];
    *context = &state.contexts[device];
  }));
}

CUresult PushContext(CUcontext context) {
  Require(depth < std::size(pushed), "contexts that are never popped");
  pushed[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult PopContext(CUcontext* context) {
  Require(depth > 0, "no context to pop");
  *context = pushed[--depth];
  return CUDA_SUCCESS;
}

}  // namespace

int Launch(void* stream, uint32_t blocks, size_t shared_bytes,
           std::function<void()> kernel) {
  if (blocks == 0 || blocks > INT32_MAX || shared_bytes > 47 << 10) {
    return cudaErrorInvalidValue;
  }
  return Fallible([&] {
    StreamOf(static_cast<cudaStream_t>(stream))
        .queued.push_back(std::move(kernel));
  });
}

std::byte* Resolve(const void* address, size_t size, size_t alignment) {
  const auto bits = reinterpret_cast<uintptr_t>(address);
  Require(bits % alignment == 0, "a misaligned access");
  if (!IsDevice(address)) {
    Require(IsPinned(address, size), "a kernel reached for pageable memory");
    state.counts.bus_bytes += size;
    return static_cast<std::byte*>(const_cast<void*>(address));
  }
  const Allocation& allocation = AllocationOf(address);
  const auto offset = static_cast<uint32_t>(bits);
  Require(offset + size <= allocation.size, "an access out of bounds");
  return &allocation.bytes[offset];
}

Counts Count() {
  const std::lock_guard lock(state.mutex);
  for (StandInStream& stream : state.streams) RunUntil(stream, EndOf(stream));
  return state.counts;
}

void FailCall(uint64_t calls) { state.failing_call = calls; }
bool WillFail() { return state.failing_call > 0; }

}  // namespace ndwire::stand_in

using namespace ndwire::stand_in;  // NOLINT(google-build-using-namespace)

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "a failed call";
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Fallible([&] { *count = kDevices; });
}

cudaError_t cudaDeviceGetAttribute(int* value, int /*attribute*/,
                                   int /*device*/) {
  return Fallible([&] { *value = 9; });
}

cudaError_t cudaGetDevice(int* device) {
  *device = CurrentDevice();
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/,
                                             uint64_t /*flags*/,
                                             void* /*status*/) {
  return Fallible([&] {
    const auto offer = [&](std::string_view known, auto* address) {
      if (known == name) *function = reinterpret_cast<void*>(address);
    };
    offer("cuDeviceGet", GetDevice);
    offer("cuDevicePrimaryCtxRetain", RetainContext);
    offer("cuCtxPushCurrent", PushContext);
    offer("cuCtxPopCurrent", PopContext);
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool,
                              const cudaMemPoolProps* properties) {
  return Fallible([&] { *pool = &state.pools[properties->location.id]; });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/,
                                    void* /*value*/) {
  return Fallible([] {});
}

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t size,
                                    cudaMemPool_t pool, cudaStream_t stream) {
  if (size > kLargestAllocation) return cudaErrorMemoryAllocation;
  return Fallible([&] {
    const size_t number = state.allocations.size();
    state.allocations.push_back({pool->device, size});
    ++state.counts.allocations;
    StreamOf(stream).queued.emplace_back([=] {
      auto& bytes = state.allocations[number].bytes;
      bytes = std::make_unique_for_overwrite<std::byte[]>(size);
      std::memset(bytes.get(), 0xA5, size);
      ++state.counts.live_allocations;
    });
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *memory = reinterpret_cast<void*>(kDeviceTag | number << 32);
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const std::lock_guard lock(state.mutex);
  StreamOf(stream).queued.emplace_back([=] {
    AllocationOf(memory).bytes.reset();
    --state.counts.live_allocations;
  });
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned /*flags*/) {
  return Fallible([&] {
    *memory = state.pinned.emplace_back(new std::byte[size], size).data();
    state.counts.pinned_bytes += size;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size,
                            int /*kind*/, cudaStream_t stream) {
  return Fallible([&] {
    std::vector<std::byte> pageable;
    if (!IsDevice(from) && !IsPinned(from, size)) {
      const auto* const bytes = static_cast<const std::byte*>(from);
      pageable.assign(bytes, bytes + size);
    }
    if (IsDevice(from) != IsDevice(to)) state.counts.bus_bytes += size;
    StreamOf(stream).queued.emplace_back([=, pageable = std::move(pageable)] {
      const void* const source = IsDevice(from)     ? Resolve(from, size, 1)
                                 : pageable.empty() ? from
                                                    : pageable.data();
      std::memcpy(IsDevice(to) ? Resolve(to, size, 1) : to, source, size);
    });
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream,
                                      unsigned /*flags*/) {
  return Fallible([&] {
    *stream = &state.streams.emplace_back(StandInStream{CurrentDevice()});
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(state.mutex);
  ++state.counts.waits;
  RunUntil(StreamOf(stream), EndOf(StreamOf(stream)));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned /*flags*/) {
  return Fallible([&] {
    StreamOf(stream).queued.emplace_back(
        [recorded = *event] { RunUntil(*recorded.stream, recorded.position); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return Fallible([&] { *event = new StandInEvent; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Fallible(
      [&] { *event = {&StreamOf(stream), EndOf(StreamOf(stream))}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

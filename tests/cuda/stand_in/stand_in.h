// What kernels and tests use of the stand-in, beside the runtime's own calls.

#ifndef NDWIRE_TESTS_CUDA_STAND_IN_STAND_IN_H_
#define NDWIRE_TESTS_CUDA_STAND_IN_STAND_IN_H_

#include <cstddef>
#include <cstdint>
#include <functional>

namespace ndwire::stand_in {

inline constexpr int kDevices = 2;

// Returns a cudaError_t.
int Launch(void* stream, uint32_t blocks, size_t shared_bytes,
           std::function<void()> kernel);

// Where a kernel finds `size` bytes of device or pinned memory.
std::byte* Resolve(const void* address, size_t size, size_t alignment);

struct Counts {
  uint64_t calls = 0;
  // Of each device, the calls that would give it a context.
  uint64_t uses[kDevices] = {};
  uint64_t waits = 0;
  uint64_t allocations = 0;
  uint64_t live_allocations = 0;
  uint64_t pinned_bytes = 0;
  // Between host and device, by copies and by kernels.
  uint64_t bus_bytes = 0;
};

// Runs all queued work first.
Counts Count();

// The call of the runtime that is `calls` from now fails, unless it frees
// something or waits. 0 makes none fail.
void FailCall(uint64_t calls);
// Whether that is still to come.
bool WillFail();

}  // namespace ndwire::stand_in

#endif  // NDWIRE_TESTS_CUDA_STAND_IN_STAND_IN_H_

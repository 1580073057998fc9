// The round trip of small messages. tools/bench/network.py runs this.

#include <benchmark/benchmark.h>

#include <cstring>
#include <numeric>
#include <vector>

#include "ndwire/ndwire.h"

namespace ndwire {
namespace {

// Encode and Decode, each into new memory.
void RoundTrip(benchmark::State& state) {
  std::vector<float> values(state.range(0) / sizeof(float));
  std::iota(values.begin(), values.end(), 0.5F);
  const Tree tree = *Tensor::Borrow(values, {std::ssize(values)});
  const auto round_trip = [&]() -> absl::StatusOr<Tree> {
    const absl::StatusOr<Buffer> message = Encode(tree);
    if (!message.ok()) return message.status();
    return Decode(message->span());
  };
  while (state.KeepRunning()) benchmark::DoNotOptimize(round_trip().ok());

  const absl::StatusOr<Tree> result = round_trip();
  const Tensor* copy = result.ok() ? result->As<Tensor>() : nullptr;
  if (copy == nullptr || copy->size() != std::ssize(values) ||
      std::memcmp(copy->data(), values.data(), copy->size_bytes()) != 0) {
    state.SkipWithError("other values came back");
  }
}
BENCHMARK(RoundTrip)->Arg(1024);

}  // namespace
}  // namespace ndwire

BENCHMARK_MAIN();

// The round trip of small messages. tools/bench/network.py runs this.

#include <benchmark/benchmark.h>

#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "ndwire/ndwire.h"

namespace ndwire {
namespace {

// Encode and Decode, each into new memory, of 1 KiB in one shape or in two by
// turns.
void RoundTrip(benchmark::State& state) {
  std::vector<float> values(256);
  std::iota(values.begin(), values.end(), 0.5F);
  const std::array<Tree, 2> trees = {
      *Tensor::Borrow(values, {256}),
      *Tensor::Borrow(values, state.range(0) == 1 ? Dims{256} : Dims{16, 16})};
  size_t turn = 0;
  const auto round_trip = [&]() -> absl::StatusOr<Tree> {
    const absl::StatusOr<Buffer> message = Encode(trees[++turn % 2]);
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
BENCHMARK(RoundTrip)->ArgName("shapes")->Arg(1)->Arg(2);

}  // namespace
}  // namespace ndwire

BENCHMARK_MAIN();

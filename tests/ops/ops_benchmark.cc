// The cost of a call from C++, on 1 KiB. `tools/dev bench` has the peers' times
// and the larger sizes.

#include <benchmark/benchmark.h>

#include <functional>
#include <utility>

#include "ndwire/ops.h"

int main(int argc, char** argv) {
  namespace ops = ndwire::ops;
  using enum ndwire::DType;
  using ndwire::Tensor;
  const Tensor a = *ops::Linspace(kFloat32, 1, 9, 256)->Reshape({16, 16});
  const Tensor b = *ops::Copy(a);
  const Tensor out = *ops::Copy(a);
  const Tensor turned = b.Transpose();
  const ndwire::Dims& shape = a.shape();
  const std::pair<const char*, std::function<bool()>> cases[] = {
      {"full", [&] { return ops::Full(kFloat32, shape, 1.5).ok(); }},
      {"full out",
       [&] { return ops::Full(kFloat32, shape, 1.5, {&out}).ok(); }},
      {"zeros", [&] { return ops::Zeros(kFloat32, shape).ok(); }},
      {"zeros out", [&] { return ops::Zeros(kFloat32, shape, {&out}).ok(); }},
      {"arange", [&] { return ops::Arange(kInt64, 0, 128).ok(); }},
      {"linspace", [&] { return ops::Linspace(kFloat32, 1, 2, 256).ok(); }},
      {"cast to int32", [&] { return ops::Cast(a, kInt32).ok(); }},
      {"cast to bfloat16", [&] { return ops::Cast(a, kBfloat16).ok(); }},
      {"cast to float8", [&] { return ops::Cast(a, kFloat8E4m3fn).ok(); }},
      {"clip", [&] { return ops::Clip(a, 2, 8).ok(); }},
      {"add", [&] { return ops::Add(a, b).ok(); }},
      {"add out", [&] { return ops::Add(a, b, {&out}).ok(); }},
      {"multiply by a number", [&] { return ops::Multiply(a, 3.0).ok(); }},
      {"copy", [&] { return ops::Copy(a).ok(); }},
      {"transposing copy", [&] { return ops::Copy(turned).ok(); }},
      {"byteswap", [&] { return ops::ByteSwap(a).ok(); }},
      {"equal", [&] { return *ops::Equal(a, b); }},
      {"allclose", [&] { return *ops::AllClose(a, b); }},
      {"max", [&] { return ops::Max(a).ok(); }},
      {"sum", [&] { return ops::Sum(a).ok(); }},
      {"stats", [&] { return ops::Stats(a).ok(); }},
  };
  for (const auto& named : cases) {
    benchmark::RegisterBenchmark(named.first, [&](benchmark::State& state) {
      while (state.KeepRunning()) {
        if (!named.second()) state.SkipWithError("the op failed");
      }
    });
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}

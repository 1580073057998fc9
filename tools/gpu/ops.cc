// The ops, in bytes read and written a second. report.py has torch's spelling
// of each case, under the same name.

#include <string>
#include <vector>

#include "tools/gpu/benchmark.h"

namespace ndwire::gpu_benchmark {
namespace {

using enum DType;
using ops::Options;
using Op = std::function<absl::StatusOr<Tensor>(
    const Tensor& a, const Tensor& b, const Options& options)>;

struct Case {
  std::string name;
  DType dtype;
  DType result;
  // Of whole arrays.
  int inputs;
  Op op;
};

Case Binary(std::string name, DType dtype, DType result,
            decltype(&ops::Add) op) {
  return {std::move(name), dtype, result, 2, op};
}

template <typename Call>
Case Unary(std::string name, DType dtype, DType result, Call call) {
  return {std::move(name), dtype, result, 1,
          [call](const Tensor& a, const Tensor& /*b*/, const Options& options) {
            return call(a, options);
          }};
}

Case Casting(DType from, DType to) {
  return Unary("cast " + std::string(DTypeName(from)) + " to " +
                   std::string(DTypeName(to)),
               from, to, [to](auto& a, auto& options) {
                 return ops::Cast(a, to, options);
               });
}

std::vector<Case> Cases() {
  const auto copy = [](auto& a, auto& options) {
    return ops::Copy(a, Order::kC, options);
  };
  const auto turn = [copy](auto& a, auto& options) {
    const Tensor turned = a.Transpose();
    return copy(turned, options);
  };
  const auto clip = [](auto& a, auto& options) {
    return ops::Clip(a, -1, 1, options);
  };
  return {
      Unary("copy", kFloat32, kFloat32, copy),
      Unary("clip float32", kFloat32, kFloat32, clip),
      Unary("clip bfloat16", kBfloat16, kBfloat16, clip),
      Binary("add float32", kFloat32, kFloat32, ops::Add),
      Binary("add bfloat16", kBfloat16, kBfloat16, ops::Add),
      Binary("multiply float16", kFloat16, kFloat16, ops::Multiply),
      Binary("divide float32", kFloat32, kFloat32, ops::Divide),
      Binary("add int8", kInt8, kInt8, ops::Add),
      Unary("add a row to float32", kFloat32, kFloat32,
            [](auto& a, auto& options) {
              return ops::Add(a, Take(a.Select(0, 0)), options);
            }),
      Casting(kFloat32, kBfloat16),
      Casting(kBfloat16, kFloat32),
      Casting(kFloat32, kFloat16),
      Casting(kFloat64, kFloat32),
      Casting(kFloat32, kInt32),
      Casting(kBfloat16, kFloat8E4m3fn),
      Unary("transposing copy float32", kFloat32, kFloat32, turn),
      Unary("transposing copy bfloat16", kBfloat16, kBfloat16, turn),
      Unary("byteswap int32", kInt32, kInt32, ops::ByteSwap),
      {"full float32", kFloat32, kFloat32, 0,
       [](auto& a, auto& /*b*/, auto& options) {
         return ops::Full(kFloat32, a.shape(), 1.5, options);
       }},
      Unary("fused: clip float32 into bfloat16", kFloat32, kBfloat16, clip),
      Unary("fused: dequantize int8 to bfloat16", kInt8, kBfloat16,
            [](auto& a, auto& options) {
              const Tensor codes =
                  Take(Tensor::Wrap(kQint8, a.shape(), {}, a.data()));
              return ops::Dequantize(
                  Take(Take(codes.LocatedOn(a.device()))
                           .WithParams({.quantization = {{{0.02}, {3}}}})),
                  kBfloat16, options);
            }),
  };
}

}  // namespace

void MeasureOps(const Setup& setup) {
  const Dims shape = {setup.side, setup.side};
  const int64_t count = setup.side * setup.side;
  const Tensor ramp =
      Take(Take(ops::Linspace(kFloat32, -100, 101, count)).Reshape(shape));
  const Options to_gpu = {.device = kGpu};
  for (const auto& [name, dtype, result, inputs, op] : Cases()) {
    const Tensor a = Take(ops::Cast(ramp, dtype));
    const Tensor b = Take(ops::Copy(Take(a.Slice(0, {.step = -1}))));
    const Tensor a_there = Take(ops::Copy(a, Order::kC, to_gpu));
    const Tensor b_there = Take(ops::Copy(b, Order::kC, to_gpu));
    const Tensor found = Take(Tensor::Allocate(result, shape, Order::kC, kGpu));
    const Tensor expected = Take(Tensor::Allocate(result, shape));
    const Op& call = op;
    const double seconds = Seconds(
        setup, 10, [&] { Take(call(a_there, b_there, {.out = &found})); });
    RequireEqual(found, Take(call(a, b, {.out = &expected})), name);
    Record("ops", name, inputs * a.size_bytes() + found.size_bytes(), seconds);
  }

  const Tensor there = Take(ops::Copy(ramp, Order::kC, to_gpu));
  for (const int axis : {0, 1}) {
    const ops::ReduceOptions along = {.axes = Dims{axis}};
    const std::string name = "max float32 along axis " + std::to_string(axis);
    const double seconds =
        Seconds(setup, 10, [&] { Take(ops::Max(there, along)); });
    RequireEqual(Take(ops::Max(there, along)), Take(ops::Max(ramp, along)),
                 name);
    Record("reductions", name, there.size_bytes(), seconds);
  }
}

}  // namespace ndwire::gpu_benchmark

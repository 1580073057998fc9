// The elementwise ops of ops.h.

#include "src/core/status.h"
#include "src/cuda/ops.h"
#include "src/simd/cast.h"

namespace ndwire::cuda {
namespace {

using Kind = ops::Formula::Kind;

Domain DomainFor(DType result) {
  const DType part = Info(result).component;
  const bool wide = DTypeSize(part) == 8;
  if (IsFloat(part)) return wide ? Domain::kDouble : Domain::kFloat;
  if (part == DType::kUint64) return Domain::kUint64;
  return wide || part == DType::kUint32 ? Domain::kInt64 : Domain::kInt32;
}

// Whether the kernel's own store rounds as a cast to `result` and on would.
bool StoresDirectly(Domain domain, DType result, DType out) {
  return out == result || (result == TypeOf(domain) && !IsComplex(out) &&
                           DTypeSize(out) <= DTypeSize(result) &&
                           !(domain == Domain::kInt32 && IsFloat(out)));
}

void SetNumbers(DType dtype, const std::byte* numbers, MapCall& call) {
  const simd::Caster cast(dtype, TypeOf(call.domain));
  cast(numbers, reinterpret_cast<std::byte*>(&call.first), 1);
  cast(numbers + DTypeSize(dtype), reinterpret_cast<std::byte*>(&call.second),
       1);
}

// One scale goes with the launch, and more are copied ahead of it.
absl::Status SetAffines(Queue& queue, const ops::View& view, Strided& affines,
                        MapCall& call) {
  if (view.shape[0] == 1) {
    SetNumbers(DType::kFloat64, view.data, call);
    call.b = nullptr;
    return absl::OkStatus();
  }
  const size_t size = view.shape[0] * sizeof(Affine);
  NDWIRE_ASSIGN_OR_RETURN(affines.data, queue.Temporary(size));
  affines.on_host = false;
  return queue.Copy(view.data, affines.data, size);
}

// `out` is complex, and the operands are brought to its type.
absl::Status ComputeComplex(Queue& queue, MapCall call,
                            std::span<const ops::Input> inputs,
                            const Strided& out) {
  Strided operands[2];
  for (size_t k = 0; k < 2; ++k) {
    const ops::View& view = inputs[k].view;
    NDWIRE_ASSIGN_OR_RETURN(Strided own,
                            OnDevice(queue, StridedOf(view, view.shape)));
    if (own.dtype != out.dtype) {
      NDWIRE_ASSIGN_OR_RETURN(const Strided cast,
                              MakeTemporary(queue, out.dtype, own.shape));
      NDWIRE_RETURN_IF_ERROR(Cast(queue, own, cast));
      own = cast;
    }
    operands[k] =
        StridedOf({own.dtype, own.data, own.shape, own.strides, queue.device()},
                  out.shape);
  }
  call.a = &operands[0];
  call.b = &operands[1];
  if (static_cast<Arithmetic>(call.op) > Arithmetic::kSubtract) {
    return Map(queue, call, out);
  }
  const DType part = Info(out.dtype).component;
  for (Strided& operand : operands) operand = operand.Split(part);
  return Map(queue, call, out.Split(part));
}

}  // namespace

Strided StridedOf(const ops::View& view, std::span<const int64_t> shape) {
  Strided array = {view.dtype, view.MutableAt(0),
                   Dims(shape.begin(), shape.end()), Dims(shape.size()),
                   !view.device.gpu()};
  for (size_t back = 0; back < shape.size(); ++back) {
    array.strides[shape.size() - 1 - back] = view.StrideFromEnd(back);
  }
  return array;
}

absl::Status Transform(Queue& queue, const ops::Formula& formula,
                       std::span<const ops::Input> inputs, DType result,
                       const Strided& out) {
  Strided operands[2];
  for (size_t k = 0; k < inputs.size(); ++k) {
    operands[k] = StridedOf(inputs[k].view, out.shape);
  }
  MapCall call = {.domain = DomainFor(result),
                  .a = inputs.empty() ? nullptr : &operands[0],
                  .b = inputs.size() < 2 ? nullptr : &operands[1]};
  switch (formula.kind) {
    case Kind::kCast:
      return Cast(queue, operands[0], out);
    case Kind::kSwap:
      return SwapBytes(queue, operands[0], out);
    case Kind::kQuantize:
    case Kind::kDequantize:
      call.op = formula.kind == Kind::kQuantize ? MapOp::kQuantize
                                                : MapOp::kDequantize;
      call.domain = Domain::kDouble;
      NDWIRE_RETURN_IF_ERROR(
          SetAffines(queue, inputs[1].view, operands[1], call));
      return Map(queue, call, out);
    case Kind::kRamp:
      call.op = MapOp::kRamp;
      result = formula.numbers_type;
      call.domain = DomainFor(result);
      SetNumbers(formula.numbers_type, formula.numbers, call);
      break;
    case Kind::kClip:
      call.op = MapOp::kClip;
      SetNumbers(formula.numbers_type, formula.numbers, call);
      break;
    case Kind::kArithmetic:
      call.op = static_cast<MapOp>(formula.op);
      break;
  }
  const auto compute = [&](const Strided& to) {
    return IsComplex(result) ? ComputeComplex(queue, call, inputs, to)
                             : Map(queue, call, to);
  };
  if (StoresDirectly(call.domain, result, out.dtype)) {
    return compute(out);
  }
  NDWIRE_ASSIGN_OR_RETURN(const Strided rounded,
                          MakeTemporary(queue, result, out.shape));
  NDWIRE_RETURN_IF_ERROR(compute(rounded));
  return Cast(queue, rounded, out);
}

}  // namespace ndwire::cuda

#include "src/ops/operands.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/simd/cast.h"
#include "src/simd/loop_nest.h"

namespace ndwire::ops {
namespace {

using enum DType;

// The bits of an integer's magnitude, or of a float's significand.
int Digits(const DTypeInfo& info) {
  if (info.kind == DTypeKind::kFloat) return info.mantissa_bits + 1;
  return info.kind == DTypeKind::kSigned ? info.bits - 1 : info.bits;
}

// Whether every value of `narrow` is one of `wide`. The floats of one byte
// differ so much that each is taken to hold only itself.
bool Holds(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (KindRank(wide) < KindRank(narrow)) return false;
  const DTypeInfo& outer = Info(Info(wide).component);
  const DTypeInfo& inner = Info(Info(narrow).component);
  if (IsFloat(wide) && outer.size == 1) return false;
  if (narrow == kBool) return true;
  if (outer.kind == DTypeKind::kUnsigned && inner.kind == DTypeKind::kSigned) {
    return false;
  }
  return Digits(outer) >= Digits(inner) &&
         outer.exponent_bits >= inner.exponent_bits;
}

// Whether no two indices name one element, as far as a quick test can tell.
bool HasDistinctElements(const Tensor& tensor) {
  int64_t dense = 1;
  for (size_t i = tensor.rank(); i-- > 0;) {
    if (tensor.strides()[i] != dense) break;
    dense *= tensor.shape()[i];
  }
  if (dense == tensor.size() || tensor.size() == 0) return true;
  LoopNest nest;
  for (size_t i = 0; i < tensor.rank(); ++i) {
    AddLoop(nest, {tensor.shape()[i], {tensor.strides()[i]}});
  }
  int64_t reach = 0;
  for (const Loop& loop : nest) {
    if (std::abs(loop.strides[0]) <= reach) return false;
    reach += std::abs(loop.strides[0]) * (loop.extent - 1);
  }
  return true;
}

std::string ToString(std::span<const int64_t> dims) {
  return DimsToString({dims.begin(), dims.end()});
}

}  // namespace

absl::Status CheckNumeric(DType dtype) {
  if (IsNumeric(dtype)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "cannot compute with %s; the type must be bool, an integer, a float of "
      "up to 64 bits, complex64 or complex128",
      DTypeName(dtype)));
}

absl::Status CheckReal(DType dtype) {
  if (!IsComplex(dtype)) return CheckNumeric(dtype);
  return absl::InvalidArgumentError(absl::StrFormat(
      "found %s, but this op needs real numbers: bool, integers or floats",
      DTypeName(dtype)));
}

int KindRank(DType dtype) {
  return IsComplex(dtype) ? 3 : IsFloat(dtype) ? 2 : IsInteger(dtype) ? 1 : 0;
}

DType Promote(DType a, DType b) {
  if (Holds(a, b)) return a;
  if (Holds(b, a)) return b;
  for (const DType both : {kInt4, kInt8, kInt16, kInt32, kInt64, kFloat16,
                           kBfloat16, kFloat32, kFloat64, kComplex64}) {
    if (Holds(both, a) && Holds(both, b)) return both;
  }
  return IsComplex(a) || IsComplex(b) ? kComplex128 : kFloat64;
}

DType Promote(DType dtype, const Number& number) {
  const DType own = number.dtype();
  if (KindRank(own) <= KindRank(dtype)) return dtype;
  return IsFloat(dtype) ? Promote(dtype, kComplex64) : own;
}

absl::StatusOr<DType> Promote(const Operand& a, const Operand& b) {
  if (a.tensor() == nullptr && b.tensor() != nullptr) return Promote(b, a);
  const DType first = a.tensor() ? a.tensor()->dtype() : a.number().dtype();
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(first));
  if (b.tensor() == nullptr) return Promote(first, b.number());
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(b.tensor()->dtype()));
  return Promote(first, b.tensor()->dtype());
}

Scalar CastNumber(const Number& number, DType dtype) {
  const void* const value = std::visit(
      [](const auto& held) -> const void* { return &held; }, number.value());
  Scalar scalar{dtype};
  simd::Caster(number.dtype(), dtype)(static_cast<const std::byte*>(value),
                                      scalar.bytes, 1);
  return scalar;
}

absl::Status CheckFits(const Number& number, DType dtype) {
  if (!IsInteger(dtype) || !IsInteger(number.dtype())) return absl::OkStatus();
  const uint64_t highest = ~uint64_t{0} >> (64 - Digits(Info(dtype)));
  const int64_t lowest = Info(dtype).kind == DTypeKind::kSigned
                             ? static_cast<int64_t>(~highest)
                             : 0;
  const auto* const value = std::get_if<int64_t>(&number.value());
  if (value ? *value >= lowest && std::cmp_less_equal(*value, highest)
            : std::get<uint64_t>(number.value()) <= highest) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("%s does not fit %s, which holds %d to %d",
                      ToString(number), DTypeName(dtype), lowest, highest));
}

std::string ToString(const Number& number) {
  return std::visit(
      []<typename T>(const T& value) {
        if constexpr (std::is_integral_v<T>) {
          return absl::StrFormat("%d", value);
        } else if constexpr (std::is_floating_point_v<T>) {
          return absl::StrFormat("%.16g", value);
        } else {
          return absl::StrFormat("%g%+gj", value.real(), value.imag());
        }
      },
      number.value());
}

absl::StatusOr<Dims> BroadcastShapes(const View& a, const View& b) {
  const auto [shorter, longer] = a.shape.size() < b.shape.size()
                                     ? std::pair(a.shape, b.shape)
                                     : std::pair(b.shape, a.shape);
  Dims shape(longer.begin(), longer.end());
  int64_t* extent = shape.data() + (longer.size() - shorter.size());
  for (const int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != *extent && other != 1) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "shapes %s and %s do not broadcast: counted from the end, extents "
          "must be equal or 1",
          ToString(a.shape), ToString(b.shape)));
    }
    ++extent;
  }
  return shape;
}

absl::StatusOr<Tensor> AllocateLike(DType dtype, const Dims& shape,
                                    const View& model, void* stream) {
  const auto allocate = [&] {
    return Tensor::Allocate(dtype, shape, Order::kC, model.device, stream);
  };
  bool permuted = false;
  int64_t inner = 0;
  if (shape.size() > 1 && std::ranges::equal(shape, model.shape)) {
    for (size_t i = shape.size(); i-- > 0;) {
      if (shape[i] == 1) continue;
      const int64_t stride = std::abs(model.strides[i]);
      // A broadcast axis says nothing about the order.
      if (stride == 0) return allocate();
      permuted |= stride < std::exchange(inner, stride);
    }
  }
  if (!permuted) return allocate();
  NDWIRE_ASSIGN_OR_RETURN(const Tensor dense, allocate());
  const Dims axes =
      StorageAxes(shape, {model.strides.begin(), model.strides.end()});
  NDWIRE_ASSIGN_OR_RETURN(const Tensor turned,
                          Tensor::Wrap(dtype, shape, DenseStrides(shape, axes),
                                       dense.mutable_data(), dense.owner()));
  return turned.LocatedOn(model.device);
}

absl::Status CheckSameDevice(Device a, Device b) {
  if (a == b) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "found both %s and %s, but an op needs all its tensors on one device; "
      "copy them there first",
      DeviceName(a), DeviceName(b)));
}

Device DeviceOf(const Options& options) {
  return options.device.value_or(options.out ? options.out->device()
                                             : Device());
}

absl::StatusOr<Tensor> FindOutput(const Options& options, OutType rule,
                                  DType dtype, const Dims& shape,
                                  const View* model) {
  const View none = {.device = DeviceOf(options)};
  if (model == nullptr) model = &none;
  if (options.device) {
    NDWIRE_RETURN_IF_ERROR(CheckSameDevice(model->device, *options.device));
  }
  const Tensor* const out = options.out;
  if (out == nullptr) {
    return AllocateLike(dtype, shape, *model, options.gpu.stream);
  }
  NDWIRE_RETURN_IF_ERROR(CheckSameDevice(model->device, out->device()));
  if (out->shape() != shape) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the output has shape %s, but the result has shape %s",
                        DimsToString(out->shape()), DimsToString(shape)));
  }
  const bool exact = rule == OutType::kExact;
  if (exact ? out->dtype() != dtype
            : !IsNumeric(out->dtype()) ||
                  KindRank(out->dtype()) < KindRank(dtype)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the output is %s, but the result is %s%s", DTypeName(out->dtype()),
        DTypeName(dtype),
        exact ? ""
              : "; it needs that kind or a later one of bool, integer, float "
                "and complex"));
  }
  if (!out->writable()) {
    return absl::InvalidArgumentError(
        "the output is read-only, but must be writable");
  }
  if (!HasDistinctElements(*out)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the output's elements may overlap (shape %s, strides %s), but each "
        "needs its own place",
        DimsToString(shape), DimsToString(out->strides())));
  }
  return *out;
}

}  // namespace ndwire::ops

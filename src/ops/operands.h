// Checking the operands of an op, and finding its output.

#ifndef NDWIRE_SRC_OPS_OPERANDS_H_
#define NDWIRE_SRC_OPS_OPERANDS_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/ops.h"
#include "src/ops/view.h"

namespace ndwire::ops {

absl::Status CheckNumeric(DType dtype);
// Numeric, and not complex.
absl::Status CheckReal(DType dtype);

// bool, integer, float and complex are 0 to 3.
int KindRank(DType dtype);

// The type of a result, from a tensor's type and a plain number.
DType Promote(DType dtype, const Number& number);
// An error unless both are numeric.
absl::StatusOr<DType> Promote(const Operand& a, const Operand& b);

// One element of any numeric type.
struct Scalar {
  View view() const { return {dtype, bytes}; }

  DType dtype;
  alignas(16) std::byte bytes[16];
};

Scalar CastNumber(const Number& number, DType dtype);
// An error if an integer `dtype` cannot hold an integer `number`.
absl::Status CheckFits(const Number& number, DType dtype);
std::string ToString(const Number& number);

absl::StatusOr<Dims> BroadcastShapes(const View& a, const View& b);

// A new tensor on the device of `model`, and with its axes stored in the same
// order if it has the same shape.
absl::StatusOr<Tensor> AllocateLike(DType dtype, const Dims& shape,
                                    const View& model, void* stream);

// InvalidArgument unless the two are the same.
absl::Status CheckSameDevice(Device a, Device b);

enum class OutType : uint8_t { kExact, kSameKindOrHigher };

// Where the options put a result that needs no operand's device.
Device DeviceOf(const Options& options);

// `*options.out`, if it can take a result of `dtype` and `shape`, or without
// one AllocateLike. `model` is an operand that is a tensor, if there is any.
absl::StatusOr<Tensor> FindOutput(const Options& options, OutType rule,
                                  DType dtype, const Dims& shape,
                                  const View* model = nullptr);

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_OPERANDS_H_

#include "print_tensor.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/civil_time.h"
#include "ndwire/ops.h"
#include "ndwire/status.h"
#include "report.h"

namespace ndwire::cli {
namespace {

template <typename T>
T Load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename T>
void AppendNumber(const std::byte* element, std::string& out) {
  const T value = Load<T>(element);
  if (std::isnan(value)) {
    out += "nan";  // Without its sign.
    return;
  }
  std::array<char, 32> text;
  out.append(text.data(),
             std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

template <typename T>
void AppendComplex(const std::byte* element, std::string& out) {
  AppendNumber<T>(element, out);
  const size_t imaginary = out.size();
  AppendNumber<T>(element + sizeof(T), out);
  if (out[imaginary] != '-') out.insert(imaginary, "+");
  out += 'j';
}

// In ISO 8601, down to `unit`.
std::string FormatDate(int64_t ticks, TimeUnit unit) {
  const absl::CivilSecond epoch;
  switch (unit) {
    case TimeUnit::kYears:
      return absl::FormatCivilTime(absl::CivilYear(epoch) + ticks);
    case TimeUnit::kMonths:
      return absl::FormatCivilTime(absl::CivilMonth(epoch) + ticks);
    case TimeUnit::kWeeks:
      return absl::FormatCivilTime(absl::CivilDay(epoch) + 7 * ticks);
    case TimeUnit::kDays:
      return absl::FormatCivilTime(absl::CivilDay(epoch) + ticks);
    case TimeUnit::kHours:
      return absl::FormatCivilTime(absl::CivilHour(epoch) + ticks);
    case TimeUnit::kMinutes:
      return absl::FormatCivilTime(absl::CivilMinute(epoch) + ticks);
    case TimeUnit::kSeconds:
      return absl::FormatCivilTime(epoch + ticks);
    default:
      break;
  }
  const int digits =
      3 * (static_cast<int>(unit) - static_cast<int>(TimeUnit::kSeconds));
  int64_t per_second = 1;
  for (int i = 0; i < digits; ++i) per_second *= 10;
  const int64_t borrow = ticks % per_second < 0 ? 1 : 0;
  return absl::StrFormat(
      "%s.%0*d", absl::FormatCivilTime(epoch + (ticks / per_second - borrow)),
      digits, ticks % per_second + borrow * per_second);
}

std::string FormatTime(int64_t count, const Tensor& tensor) {
  if (count == std::numeric_limits<int64_t>::min()) return "NaT";
  const TimeUnit unit = tensor.params().time_unit;
  if (unit == TimeUnit::kGeneric) return absl::StrFormat("%d", count);
  int64_t ticks = 0;
  if (__builtin_mul_overflow(count, tensor.params().time_count, &ticks)) {
    return absl::StrFormat("%d*%d%s", count, tensor.params().time_count,
                           TimeUnitName(unit));
  }
  // Beyond this, the number of the year or of the day would overflow.
  constexpr int64_t kFarthest = int64_t{1} << 56;
  const bool far = unit < TimeUnit::kDays &&  //
                   (ticks > kFarthest || ticks < -kFarthest);
  return tensor.dtype() == DType::kDatetime64 && !far
             ? FormatDate(ticks, unit)
             : absl::StrFormat("%d%s", ticks, TimeUnitName(unit));
}

// The type that holds all values of `dtype` and that AppendElement knows.
DType PrintedType(DType dtype) {
  switch (Info(dtype).kind) {
    case DTypeKind::kSigned:
    case DTypeKind::kUnsigned:
      return dtype == DType::kUint64 ? dtype : DType::kInt64;
    case DTypeKind::kFloat:
      return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
    default:
      return dtype;
  }
}

void AppendElement(const Tensor& tensor, const std::byte* element,
                   std::string& out) {
  switch (tensor.dtype()) {
    case DType::kBool:
      out += *element != std::byte{0} ? "true" : "false";
      return;
    case DType::kInt64:
      return AppendNumber<int64_t>(element, out);
    case DType::kUint64:
      return AppendNumber<uint64_t>(element, out);
    case DType::kFloat32:
      return AppendNumber<float>(element, out);
    case DType::kFloat64:
      return AppendNumber<double>(element, out);
    case DType::kComplex64:
      return AppendComplex<float>(element, out);
    case DType::kComplex128:
      return AppendComplex<double>(element, out);
    case DType::kDatetime64:
    case DType::kTimedelta64:
      out += FormatTime(Load<int64_t>(element), tensor);
      return;
    case DType::kString:
    case DType::kBytes:
      absl::StrAppendFormat(
          &out, "\"%s\"",
          absl::StrReplaceAll(Printable(Load<std::string_view>(element)),
                              {{"\"", "\\\""}}));
      return;
    default:
      out +=
          "0x" + absl::BytesToHexString({reinterpret_cast<const char*>(element),
                                         DTypeSize(tensor.dtype())});
  }
}

class Printer {
 public:
  // Prints `part`, which is `depth` brackets in. Only the rows are cast, so
  // that the tensor is not copied whole.
  void Add(const Tensor& part, size_t depth) {
    if (part.rank() == 0) return AddRow(part);
    text_ += '[';
    const int64_t step = part.rank() == 1 ? kElementsAtOnce : 1;
    for (int64_t i = 0; i < part.shape()[0] && ok(); i += step) {
      if (part.rank() == 1) {
        if (i > 0) text_ += ", ";
        AddRow(*part.Slice(0, {i, i + step}));
      } else {
        if (i > 0) text_ += ",\n" + std::string(depth + 1, ' ');
        Add(*part.Select(0, i), depth + 1);
      }
      if (text_.size() > kBytesAtOnce) Flush();
    }
    text_ += ']';
  }

  int Finish() {
    text_ += '\n';
    Flush();
    return status_;
  }

 private:
  static constexpr int64_t kElementsAtOnce = 16384;
  static constexpr size_t kBytesAtOnce = 65536;

  bool ok() const { return status_ == kExitFine; }

  void AddRow(const Tensor& part) {
    const DType dtype = PrintedType(part.dtype());
    const absl::StatusOr<Tensor> row =
        dtype == part.dtype() ? part : ops::Cast(part, dtype);
    if (!row.ok()) {
      status_ = Fail(row.status());
      return;
    }
    const int64_t stride =
        row->rank() == 0 ? 0 : row->strides()[0] * Info(dtype).size;
    for (int64_t i = 0; i < row->size(); ++i) {
      if (i > 0) text_ += ", ";
      AppendElement(*row, row->data() + i * stride, text_);
    }
  }

  void Flush() {
    if (ok()) status_ = Print(text_);
    text_.clear();
  }

  std::string text_;
  int status_ = kExitFine;
};

}  // namespace

int PrintTensor(const Tensor& tensor) {
  // However many empty rows it has.
  if (tensor.size() == 0) return Print("[]\n");
  // Quantized values are shown as the integers that they are stored as.
  const absl::StatusOr<Tensor> plain =
      IsQuantized(tensor.dtype())
          ? Tensor::Wrap(Info(tensor.dtype()).component, tensor.shape(),
                         tensor.strides(), tensor.data())
          : tensor;
  if (!plain.ok()) return Fail(plain.status());
  Printer printer;
  printer.Add(*plain, 0);
  return printer.Finish();
}

}  // namespace ndwire::cli

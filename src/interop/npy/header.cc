#include "src/interop/npy/header.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <limits>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "src/core/status.h"
#include "src/format/chunk_grid.h"
#include "src/format/limits.h"
#include "src/interop/npy/literal.h"
#include "src/interop/unicode.h"
#include "src/scalar/little_endian.h"

namespace ndwire::npy {
namespace {

constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 20;
constexpr size_t kAlignment = 64;
// NumPy leaves room for the slowest axis to grow to this many digits.
constexpr size_t kGrowthDigits = 21;

struct Number {
  char kind;
  DType dtype;
};

// A file does not say what its long double is. As for NumPy, it is the host's.
constexpr bool kLongIs80 = std::numeric_limits<long double>::digits == 64;

constexpr Number kNumbers[] = {
    {'f', DType::kFloat32},
    {'f', DType::kFloat64},
    {'f', DType::kFloat16},
    {'f', kLongIs80 ? DType::kFloat80 : DType::kFloat128},
    {'b', DType::kBool},
    {'i', DType::kInt8},
    {'i', DType::kInt16},
    {'i', DType::kInt32},
    {'i', DType::kInt64},
    {'u', DType::kUint8},
    {'u', DType::kUint16},
    {'u', DType::kUint32},
    {'u', DType::kUint64},
    {'c', DType::kComplex64},
    {'c', DType::kComplex128},
    {'c', kLongIs80 ? DType::kComplex160 : DType::kComplex256},
    {'M', DType::kDatetime64},
    {'m', DType::kTimedelta64},
};

absl::Status Invalid(std::string_view what) {
  return absl::DataLossError(
      absl::StrFormat("its header has no valid %s", what));
}

// Takes a number off the front of `text`, if one is there.
std::optional<uint32_t> TakeNumber(std::string_view& text) {
  uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

// From "[10ms]", or nothing.
bool ParseTick(std::string_view text, TypeParams& params) {
  if (text.empty()) return true;
  if (!text.starts_with('[') || !text.ends_with(']')) return false;
  text = text.substr(1, text.size() - 2);
  params.time_count = TakeNumber(text).value_or(1);
  const absl::StatusOr<TimeUnit> unit = ParseTimeUnit(text);
  params.time_unit = unit.value_or(TimeUnit::kGeneric);
  return unit.ok() && params.time_count > 0;
}

absl::StatusOr<Dims> ParseShape(const Tree* tree) {
  const Tuple* tuple = tree ? tree->As<Tuple>() : nullptr;
  if (tuple == nullptr) return Invalid("shape");
  Dims shape;
  for (const Tree& item : tuple->items) {
    if (!item.As<int64_t>()) return Invalid("shape");
    shape.push_back(*item.As<int64_t>());
  }
  if (!CountElements(shape).ok()) return Invalid("shape");
  return shape;
}

absl::StatusOr<Type> ParseDescr(const Tree* descr);

// From (name, type) or (name, type, shape).
absl::StatusOr<Field> ParseField(const Tree& tree) {
  const Tuple* parts = tree.As<Tuple>();
  if (!parts || parts->items.size() < 2 || parts->items.size() > 3) {
    return Invalid("field");
  }
  const Tree* name = parts->items.data();
  if (const Tuple* titled = name->As<Tuple>();
      titled && titled->items.size() == 2) {
    name = &titled->items[1];
  }
  if (!name->As<std::string>()) return Invalid("field name");
  Field field{.name = *name->As<std::string>()};
  NDWIRE_ASSIGN_OR_RETURN(field.type, ParseDescr(&parts->items[1]));
  if (parts->items.size() == 3) {
    NDWIRE_ASSIGN_OR_RETURN(field.shape, ParseShape(&parts->items[2]));
  }
  return field;
}

absl::StatusOr<Type> ParseDescr(const Tree* descr) {
  if (descr && descr->As<std::string>()) {
    return ParseType(*descr->As<std::string>());
  }
  if (!descr || !descr->As<List>()) return Invalid("descr");
  Type record;
  for (const Tree& item : descr->As<List>()->items) {
    NDWIRE_ASSIGN_OR_RETURN(Field field, ParseField(item));
    const int64_t count = Box{{}, field.shape}.elements();
    if (count > INT_MAX || count * field.type.size > INT_MAX - record.size) {
      return Invalid("record size");
    }
    field.offset = record.size;
    record.size += count * field.type.size;
    const bool padding =
        field.name.empty() && field.type.params.text_form == TextForm::kExact;
    if (!padding) record.fields.push_back(std::move(field));
  }
  if (record.fields.empty()) {
    return absl::UnimplementedError("its records have no field");
  }
  return record;
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  NDWIRE_ASSIGN_OR_RETURN(const Tree dict, ParseLiteral(text));
  Header header;
  NDWIRE_ASSIGN_OR_RETURN(header.shape, ParseShape(dict.Find("shape")));
  const Tree* fortran = dict.Find("fortran_order");
  if (!fortran || !fortran->As<bool>()) return Invalid("fortran_order");
  header.order = *fortran->As<bool>() ? Order::kFortran : Order::kC;
  absl::StatusOr<Type> type = ParseDescr(dict.Find("descr"));
  if (absl::IsUnimplemented(type.status())) {
    header.readable = type.status();
  } else {
    NDWIRE_ASSIGN_OR_RETURN(header.type, std::move(type));
  }
  if (dict.As<Dict>()->items.size() != 3) return Invalid("set of keys");
  if (!CountElements(header.shape, std::max<int64_t>(header.type.size, 1))
           .ok()) {
    return Invalid("shape");
  }
  return header;
}

std::string FormatShape(const Dims& shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "),
                      shape.size() == 1 ? ",)" : ")");
}

std::string FormatType(const Type& type) {
  const TypeParams& params = type.params;
  const char order = type.byte_order == std::endian::little ? '<' : '>';
  if (type.dtype == DType::kString) {
    return absl::StrFormat("%cU%d", order, params.text_width);
  }
  if (type.dtype == DType::kBytes) {
    return absl::StrCat(params.text_form == TextForm::kExact ? "|V" : "|S",
                        params.text_width);
  }
  std::string text = {
      type.size == 1 ? '|' : order,
      std::ranges::find(kNumbers, type.dtype, &Number::dtype)->kind};
  absl::StrAppend(&text, type.size);
  if (params.time_unit == TimeUnit::kGeneric) return text;
  return absl::StrFormat(
      "%s[%s%s]", text,
      params.time_count == 1 ? "" : absl::StrCat(params.time_count),
      TimeUnitName(params.time_unit));
}

}  // namespace

std::string FormatDescr(const Type& type) {
  if (type.fields.empty()) return absl::StrCat("'", FormatType(type), "'");
  std::vector<std::string> items;
  int64_t end = 0;
  const auto pad_to = [&](int64_t offset) {
    if (offset > end)
      items.push_back(absl::StrCat("('', '|V", offset - end, "')"));
  };
  for (const Field& field : type.fields) {
    pad_to(field.offset);
    items.push_back(absl::StrCat(
        "(", StringLiteral(field.name), ", ", FormatDescr(field.type),
        field.shape.empty() ? "" : absl::StrCat(", ", FormatShape(field.shape)),
        ")"));
    end = field.offset + field.type.size * Box{{}, field.shape}.elements();
  }
  pad_to(type.size);
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

absl::StatusOr<Type> ParseType(std::string_view text) {
  std::string_view rest = text;
  const std::endian order = rest.starts_with('<')   ? std::endian::little
                            : rest.starts_with('>') ? std::endian::big
                                                    : std::endian::native;
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  const char kind = rest.empty() ? '\0' : rest[0];
  if (kind == 'O') {
    return absl::UnimplementedError(
        "it holds pickled Python objects (dtype object), which ndwire does not "
        "load; save it as text or numbers");
  }
  rest.remove_prefix(rest.empty() ? 0 : 1);
  const std::optional<uint32_t> size = TakeNumber(rest);
  if (size && rest.empty() && (kind == 'U' || kind == 'S' || kind == 'V')) {
    Type type = MakeType(
        kind == 'U' ? DType::kString : DType::kBytes,
        {.text_form = kind == 'V' ? TextForm::kExact : TextForm::kPadded,
         .text_width = *size},
        order);
    if (type.size <= INT_MAX) return type;
  }
  for (const auto& [its_kind, dtype] : kNumbers) {
    TypeParams params;
    if (kind == its_kind && size == DTypeSize(dtype) &&
        (Info(dtype).kind == DTypeKind::kTime ? ParseTick(rest, params)
                                              : rest.empty())) {
      return MakeType(dtype, params, order);
    }
  }
  return absl::UnimplementedError("ndwire has no type for NumPy's " +
                                  Quoted(text));
}

bool Holds(DType dtype) {
  return IsText(dtype) ||
         std::ranges::count(kNumbers, dtype, &Number::dtype) > 0;
}

Type MakeType(DType dtype, const TypeParams& params, std::endian byte_order) {
  const int64_t width = params.text_width;
  return {dtype, params, byte_order,
          dtype == DType::kString  ? 4 * width
          : dtype == DType::kBytes ? width
                                   : static_cast<int64_t>(DTypeSize(dtype))};
}

absl::StatusOr<Header> ReadHeader(const Source& source) {
  // Most headers are this long, and so take one read.
  std::string bytes(std::clamp<uint64_t>(source.size(), 12, 128), '\0');
  NDWIRE_RETURN_IF_ERROR(
      source.Read(0, std::as_writable_bytes(std::span(bytes))));
  if (!bytes.starts_with(kMagic)) {
    return absl::DataLossError("it starts with " + Quoted(bytes.substr(0, 8)) +
                               ", which no npy file does");
  }
  const auto version = static_cast<uint8_t>(bytes[6]);
  if (version < 1 || version > 3 || bytes[7] != 0) {
    return absl::UnimplementedError(
        absl::StrFormat("its npy version is %d.%d, but must be 1.0, 2.0 or 3.0",
                        version, static_cast<uint8_t>(bytes[7])));
  }
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? LoadLittle<uint16_t>(&bytes[8])
                                     : LoadLittle<uint32_t>(&bytes[8]);
  NDWIRE_RETURN_IF_ERROR(source.CheckRange(start, length));
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of its header", length, kMaxHeaderBytes));
  const size_t had = std::min(bytes.size(), start + length);
  bytes.resize(start + length);
  NDWIRE_RETURN_IF_ERROR(
      source.Read(had, std::as_writable_bytes(std::span(bytes)).subspan(had)));

  std::string text = bytes.substr(start);
  if (version < 3 &&
      std::ranges::any_of(text, [](char c) { return c & 0x80; })) {
    std::string utf8;
    for (const char latin1 : text)
      AppendUtf8(static_cast<uint8_t>(latin1), utf8);
    text = std::move(utf8);
  }
  NDWIRE_ASSIGN_OR_RETURN(Header header, ParseHeader(text));
  header.data_start = bytes.size();
  return header;
}

absl::StatusOr<std::string> FormatHeader(const Header& header) {
  const bool fortran = header.order == Order::kFortran;
  std::string text =
      absl::StrCat("{'descr': ", FormatDescr(header.type),
                   ", 'fortran_order': ", fortran ? "True" : "False",
                   ", 'shape': ", FormatShape(header.shape), ", }");
  if (!header.shape.empty()) {
    const int64_t slowest = fortran ? header.shape.back() : header.shape[0];
    text.append(kGrowthDigits - absl::AlphaNum(slowest).size(), ' ');
  }
  const bool wide = text.size() + 1 + kAlignment > UINT16_MAX;
  std::string bytes(kMagic);
  bytes += wide ? '\2' : '\1';
  bytes.resize(wide ? 12 : 10);
  text.append(kAlignment - (bytes.size() + text.size() + 1) % kAlignment, ' ');
  text += '\n';
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of its header", text.size(), kMaxHeaderBytes));
  if (wide) {
    StoreLittle<uint32_t>(text.size(), &bytes[8]);
  } else {
    StoreLittle<uint16_t>(text.size(), &bytes[8]);
  }
  return bytes + text;
}

}  // namespace ndwire::npy

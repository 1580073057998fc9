#include "src/interop/torch/numpy_values.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/interop/npy/npy.h"
#include "src/interop/torch/tensors.h"
#include "src/interop/unicode.h"

namespace ndwire::torch {
namespace {

using pickle::Kind;
using pickle::Value;

// NumPy 2 renamed numpy.core.
bool Calls(const Value& value, std::string_view function) {
  const std::string_view name = value.name();
  return value.kind == Kind::kCall && name.ends_with(function) &&
         (name.starts_with("numpy.core.") || name.starts_with("numpy._core."));
}

// From dtype(text, ...) with the state (3, byte order, subarray, names, ...).
absl::StatusOr<npy::Type> ParseDType(const Value& dtype) {
  if (dtype.name() != "numpy.dtype" || dtype.state == nullptr ||
      dtype.state->item(3).kind != Kind::kNone) {
    return absl::UnimplementedError(
        "it is a pickled NumPy array of records, or of a type that is not "
        "NumPy's own");
  }
  const Value& state = *dtype.state;
  std::string text = state.item(1).text + dtype.argument(0).text;
  const Value& tick = state.item(8).item(1);
  if (const std::optional<std::string> unit = BytesOf(tick.item(0))) {
    absl::StrAppend(&text, "[", tick.item(1).integer, *unit, "]");
  }
  return npy::ParseType(text);
}

absl::StatusOr<std::pair<npy::Header, std::string>> Parse(const Value& value) {
  npy::Header header;
  const Value* dtype = &value.argument(0);
  const Value* data = &value.argument(1);
  if (Calls(value, "._frombuffer")) {
    std::swap(dtype, data);
    NDWIRE_ASSIGN_OR_RETURN(header.shape, ParseDims(value.argument(2)));
    const std::string& order = value.argument(3).text;
    if (order != "C" && order != "F") {
      return absl::UnimplementedError("its order is neither C nor Fortran");
    }
    if (order == "F") header.order = Order::kFortran;
  } else if (Calls(value, "._reconstruct")) {
    const Value& state = value.state ? *value.state : value;
    dtype = &state.item(2);
    data = &state.item(4);
    NDWIRE_ASSIGN_OR_RETURN(header.shape, ParseDims(state.item(1)));
    if (state.item(3).integer != 0) header.order = Order::kFortran;
  }
  NDWIRE_ASSIGN_OR_RETURN(header.type, ParseDType(*dtype));
  // Python 2 had no bytes.
  std::optional<std::string> bytes =
      data->kind == Kind::kString ? data->text : BytesOf(*data);
  if (!bytes ||
      !CountElements(header.shape, std::max<int64_t>(header.type.size, 1))
           .ok()) {
    return absl::DataLossError("it has no valid shape and data");
  }
  return std::pair(std::move(header), *std::move(bytes));
}

std::shared_ptr<const Source> OwningSource(std::string bytes) {
  using Owner = std::pair<std::string, std::shared_ptr<const Source>>;
  const auto owner = std::make_shared<Owner>(std::move(bytes), nullptr);
  owner->second = Source::FromMemory(std::as_bytes(std::span(owner->first)));
  return {owner, owner->second.get()};
}

}  // namespace

std::optional<std::string> BytesOf(const Value& value) {
  const Value* inner = &value;
  if (value.kind == Kind::kCall && (value.name() == "builtins.bytes" ||
                                    value.name() == "builtins.bytearray")) {
    inner = &value.argument(0);
    if (inner->kind == Kind::kNone) return "";
  }
  if (inner->kind == Kind::kBytes) return inner->text;
  std::string_view text = inner->argument(0).text;
  if (inner->name() != "_codecs.encode" ||
      inner->argument(1).text != "latin1" ||
      FindInvalidUtf8(text) != text.npos) {
    return std::nullopt;
  }
  std::string bytes;
  while (!text.empty()) {
    const uint32_t code = TakeUtf8(text);
    if (code > 0xFF) return std::nullopt;
    bytes += static_cast<char>(code);
  }
  return bytes;
}

bool IsNumpyValue(const Value& value) {
  return Calls(value, ".scalar") || Calls(value, "._frombuffer") ||
         (Calls(value, "._reconstruct") &&
          value.argument(0).name() == "numpy.ndarray");
}

std::optional<Key> NumpyKey(const Value& value, uint64_t& copied) {
  if (!Calls(value, ".scalar")) return std::nullopt;
  const auto archive = std::make_shared<ListArchive>("", "", 0);
  if (!AddNumpyValue(value, "", *archive, copied).ok()) return std::nullopt;
  const absl::StatusOr<Tensor> key = Reader(archive).Read("");
  if (!key.ok()) return std::nullopt;
  switch (key->dtype()) {
    case DType::kString:
      return std::string(key->at<std::string_view>({}));
    case DType::kInt64:
      return key->at<int64_t>({});
    case DType::kInt32:
      return int64_t{key->at<int32_t>({})};
    default:
      return std::nullopt;
  }
}

absl::StatusOr<Tree> AddNumpyValue(const Value& value, const std::string& name,
                                   ListArchive& archive, uint64_t& copied) {
  auto parsed = Parse(value);
  NDWIRE_RETURN_IF_ERROR(InArray(parsed.status(), name));
  copied += parsed->second.size();
  NDWIRE_ASSIGN_OR_RETURN(
      Tree leaf,
      npy::AddArray(name, parsed->first,
                    OwningSource(std::move(parsed->second)), archive));
  return Calls(value, ".scalar") ? Scalar() : std::move(leaf);
}

}  // namespace ndwire::torch

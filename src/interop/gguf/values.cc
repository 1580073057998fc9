#include "src/interop/gguf/values.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/json.h"
#include "src/interop/raw_array.h"

namespace ndwire::gguf {
namespace {

// Calls `visit` with a zero of the C++ type of a number that GGUF has.
template <typename Visit>
void VisitNumber(DType dtype, Visit visit) {
  const auto among = [&](auto... zeros) {
    ((dtype == DTypeOf<decltype(zeros)>() ? visit(zeros) : void()), ...);
  };
  among(uint8_t{}, int8_t{}, uint16_t{}, int16_t{}, uint32_t{}, int32_t{},
        uint64_t{}, int64_t{}, float{}, double{});
}

uint32_t NumberOf(DType dtype) {
  return std::ranges::find(kValueTypes,
                           IsText(dtype) ? DType::kString : dtype) -
         std::begin(kValueTypes);
}

template <typename T>
std::span<const T> ElementsOf(const Tensor& tensor) {
  return {reinterpret_cast<const T*>(tensor.data()),
          static_cast<size_t>(tensor.size())};
}

// Each with a comma after it.
void AppendElements(const Tensor& tensor, std::string& text) {
  if (IsText(tensor.dtype())) {
    for (const std::string_view string : ElementsOf<std::string_view>(tensor)) {
      AppendJsonString(string, text);
      text += ',';
    }
  } else if (tensor.dtype() == DType::kBool) {
    for (const uint8_t flag : ElementsOf<uint8_t>(tensor)) {
      text += flag != 0 ? "true," : "false,";
    }
  }
  VisitNumber(tensor.dtype(), [&]<typename T>(T) {
    for (const T number : ElementsOf<T>(tensor)) {
      char room[32];
      text.append(room, std::to_chars(room, std::end(room), number).ptr);
      text += ',';
    }
  });
}

void AppendArray(const Tree& array, std::string& text) {
  text += '[';
  if (const List* list = array.As<List>()) {
    for (const Tree& item : list->items) {
      AppendArray(item, text);
      text += ',';
    }
  } else {
    AppendElements(*array.As<Tensor>(), text);
  }
  if (text.ends_with(',')) text.pop_back();
  text += ']';
}

struct Type {
  DType dtype;
  bool array;
};

// None for arrays within arrays.
std::optional<Type> TypeOf(const Tree& value) {
  if (value.As<List>()) return std::nullopt;
  if (const auto* array = value.As<Tensor>()) return Type{array->dtype(), true};
  const auto* number = value.As<Scalar>();
  return Type{number ? number->tensor.dtype() : DType::kString, false};
}

std::optional<Type> ParseType(std::string_view name) {
  const bool array = name.ends_with("[]");
  name.remove_suffix(array ? 2 : 0);
  const DType* dtype = std::ranges::find(kValueTypes, name, DTypeName);
  if (dtype == std::end(kValueTypes)) return std::nullopt;
  return Type{*dtype, array};
}

// `items` are JSON texts, or the contents of JSON strings.
std::optional<Tensor> ParseElements(const std::vector<std::string>& items,
                                    DType dtype, const Dims& shape) {
  if (IsText(dtype)) {
    const std::vector<std::string_view> views(items.begin(), items.end());
    absl::StatusOr<Tensor> text =
        Tensor::FromText(DType::kString, shape, views);
    return text.ok() ? std::optional(*std::move(text)) : std::nullopt;
  }
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(dtype, shape);
  bool valid = tensor.ok();
  for (size_t i = 0; valid && i < items.size(); ++i) {
    const std::string& item = items[i];
    if (dtype == DType::kBool) {
      valid = item == "true" || item == "false";
      tensor->mutable_data()[i] = std::byte{item == "true"};
    }
    VisitNumber(dtype, [&]<typename T>(T) {
      const char* const end = item.data() + item.size();
      const auto [last, error] = std::from_chars(
          item.data(), end, reinterpret_cast<T*>(tensor->mutable_data())[i]);
      valid = error == std::errc() && last == end;
    });
  }
  return valid ? std::optional(*std::move(tensor)) : std::nullopt;
}

absl::StatusOr<Tree> FromText(const std::string& key, const std::string& text,
                              std::optional<Type> type) {
  if (!type) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "metadata %s holds arrays within an array, and cannot be changed",
        Quoted(key)));
  }
  const auto [dtype, array] = *type;
  if (IsText(dtype) && !array) return Tree(text);
  const std::optional<std::vector<std::string>> items =
      array ? ParseJsonList(text, IsText(dtype)) : std::vector{text};
  const std::optional<Tensor> tensor =
      items ? ParseElements(*items, dtype,
                            array ? Dims{std::ssize(*items)} : Dims())
            : std::nullopt;
  if (tensor) return array ? Tree(*tensor) : Tree(Scalar{*tensor});
  return absl::InvalidArgumentError(absl::StrFormat(
      "metadata %s is %s, but must be of GGUF's type %s%s", Quoted(key),
      Quoted(text), DTypeName(dtype), array ? "[]" : ""));
}

// Takes the types off the keys that name one, unless they were keys `before`.
std::map<std::string, Type> TakeTypes(Metadata& metadata,
                                      const Values& before) {
  std::set<std::string_view> old_keys;
  for (const auto& [key, value] : before) old_keys.insert(key);
  std::map<std::string, Type> types;
  Metadata typed;
  std::erase_if(metadata, [&](const auto& item) {
    const size_t colon = item.first.rfind(':');
    const std::optional<Type> type =
        colon == std::string::npos ? std::nullopt
                                   : ParseType(item.first.substr(colon + 1));
    if (!type || old_keys.contains(item.first)) return false;
    types[item.first.substr(0, colon)] = *type;
    typed[item.first.substr(0, colon)] = item.second;
    return true;
  });
  for (auto& [key, text] : typed) metadata[key] = std::move(text);
  return types;
}

}  // namespace

void Output::Numbers(DType dtype, std::span<const std::byte> numbers) {
  bytes.resize(bytes.size() + numbers.size());
  const auto room =
      std::as_writable_bytes(std::span(bytes)).last(numbers.size());
  std::ranges::copy(numbers, room.begin());
  SwapUnlessHost(byte_order, dtype, room);
}

void Output::String(std::string_view text) {
  Number<uint64_t>(text.size());
  bytes += text;
}

void Output::Array(const Tree& array) {
  if (const List* list = array.As<List>()) {
    Number(kArrayValue);
    Number<uint64_t>(list->items.size());
    for (const Tree& item : list->items) Array(item);
    return;
  }
  const Tensor& tensor = *array.As<Tensor>();
  Number(NumberOf(tensor.dtype()));
  Number(tensor.size());
  if (!IsText(tensor.dtype())) {
    Numbers(tensor.dtype(), {tensor.data(), tensor.size_bytes()});
    return;
  }
  for (const auto text : ElementsOf<std::string_view>(tensor)) String(text);
}

void Output::Value(const Tree& value) {
  if (const Scalar* scalar = value.As<Scalar>()) {
    const Tensor& number = scalar->tensor;
    Number(NumberOf(number.dtype()));
    Numbers(number.dtype(), {number.data(), number.size_bytes()});
  } else if (value.As<Tensor>() || value.As<List>()) {
    Number(kArrayValue);
    Array(value);
  } else {
    Number(kStringValue);
    String(value.As<Bytes>() ? value.As<Bytes>()->value
                             : *value.As<std::string>());
  }
}

std::string ToText(const Tree& value) {
  if (const auto* text = value.As<std::string>()) return *text;
  if (const auto* bytes = value.As<Bytes>()) return Printable(bytes->value);
  std::string text;
  if (const auto* number = value.As<Scalar>()) {
    AppendElements(number->tensor, text);
    text.pop_back();
  } else {
    AppendArray(value, text);
  }
  return text;
}

absl::StatusOr<Metadata> ToMetadata(const Values& values) {
  Metadata metadata;
  for (const auto& [key, value] : values) {
    if (FindInvalidUtf8(key) != key.npos) {
      return absl::DataLossError(
          absl::StrFormat("the metadata key %s is not UTF-8", Quoted(key)));
    }
    if (!metadata.contains(key)) metadata[key] = ToText(value);
  }
  return metadata;
}

absl::StatusOr<Values> ToValues(Metadata metadata, const Values& before) {
  std::map<std::string, Type> types = TakeTypes(metadata, before);
  types.try_emplace(std::string(kAlignmentKey), Type{DType::kUint32, false});
  Values values;
  for (const auto& [key, value] : before) {
    const auto item = metadata.extract(key);
    if (!item) continue;
    const auto type = types.find(key);
    if (type == types.end() && item.mapped() == ToText(value)) {
      values.emplace_back(key, value);
      continue;
    }
    NDWIRE_ASSIGN_OR_RETURN(
        Tree changed,
        FromText(key, item.mapped(),
                 type == types.end() ? TypeOf(value) : type->second));
    values.emplace_back(key, std::move(changed));
  }
  for (const auto& [key, text] : metadata) {
    const Type type =
        types.try_emplace(key, Type{DType::kString, false}).first->second;
    NDWIRE_ASSIGN_OR_RETURN(Tree value, FromText(key, text, type));
    values.emplace_back(key, std::move(value));
  }
  return values;
}

}  // namespace ndwire::gguf

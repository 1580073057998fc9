#include "src/format/plain_descriptor.h"

#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "schema/array_generated.h"
#include "src/core/status.h"
#include "src/format/flat.h"
#include "src/format/limits.h"

namespace ndwire {
namespace {

using flatbuffers::voffset_t;

// By the vtable, so that a field which is added later is seen too.
bool HasPlainFieldsOnly(const fb::Array& array) {
  const auto& table = reinterpret_cast<const flatbuffers::Table&>(array);
  const int end = flatbuffers::ReadScalar<voffset_t>(table.GetVTable());
  for (int field = fb::Array::VT_NAME + 2; field < end; field += 2) {
    if (field != fb::Array::VT_ALIGNMENT_LOG2 && table.CheckField(field)) {
      return false;
    }
  }
  return true;
}

bool Parse(ByteSpan body, PlainArray& array) {
  const absl::StatusOr<const fb::Array*> root =
      VerifiedRoot<fb::Array>(body, "descriptor");
  if (!root.ok() || !HasPlainFieldsOnly(**root)) return false;
  const fb::Array& table = **root;
  if (table.dtype() > fb::DType::MAX ||
      table.alignment_log2() > std::countr_zero(kMaxAlignment)) {
    return false;
  }
  array.name = TextOf(table.name());
  array.dtype = static_cast<DType>(table.dtype());
  Elements(table.shape()).CopyTo(array.shape);
  array.alignment = uint64_t{1} << table.alignment_log2();
  return RequireUtf8("the name", array.name).ok();
}

// Messages tend to repeat the type and shape of the one before, so each thread
// remembers the latest descriptor that it has made, and that it has read.
struct Encoded {
  PlainArray array;
  std::string name;
  ByteSpan body;
  flatbuffers::FlatBufferBuilder builder;
};
struct Parsed {
  PlainArray array;
  // Aligned to 8. Empty if it was not plain.
  std::vector<std::byte> body;
};

}  // namespace

ByteSpan EncodePlain(const PlainArray& array) {
  thread_local Encoded thread_latest;
  auto& [last, last_name, body, builder] = thread_latest;
  if (!body.empty() && array == last) return body;
  last = array;
  last.name = last_name = array.name;
  builder.Clear();
  const auto shape = CreateVector(builder, array.shape);
  const auto name =
      array.name.empty()
          ? flatbuffers::Offset<flatbuffers::String>()
          : builder.CreateString(array.name.data(), array.name.size());
  fb::ArrayBuilder table(builder);
  table.add_shape(shape);
  table.add_name(name);
  table.add_dtype(static_cast<fb::DType>(array.dtype));
  table.add_alignment_log2(std::countr_zero(array.alignment));
  body = Finish(builder, table.Finish());
  return body;
}

const PlainArray* ParsePlain(ByteSpan body) {
  thread_local Parsed thread_latest;
  auto& [array, last] = thread_latest;
  if (last.empty() || last.size() != body.size() ||
      std::memcmp(last.data(), body.data(), body.size()) != 0) {
    last.assign(body.begin(), body.end());
    if (!Parse(last, array)) last.clear();
  }
  return last.empty() ? nullptr : &array;
}

}  // namespace ndwire

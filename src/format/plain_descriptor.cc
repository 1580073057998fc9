#include "src/format/plain_descriptor.h"

#include <bit>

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

}  // namespace

ByteSpan EncodePlain(const PlainArray& array) {
  thread_local flatbuffers::FlatBufferBuilder reused;
  flatbuffers::FlatBufferBuilder& builder = reused;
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
  return Finish(builder, table.Finish());
}

bool ParsePlain(ByteSpan body, PlainArray& array) {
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

}  // namespace ndwire

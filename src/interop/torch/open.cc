#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/torch/torch.h"
#include "src/interop/torch/tree.h"

namespace ndwire::torch {
namespace {

using pickle::Pickle;
using pickle::Value;

constexpr std::string_view kPickleName = "data.pkl";
// The integer that an older checkpoint starts with, as a pickle spells it.
constexpr std::string_view kMagic =
    "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

// All entries lie in one folder, of any name.
const zip::Directory::File* FindPickle(const zip::Directory& directory) {
  for (const zip::Directory::File& file : directory.files) {
    const std::string_view path = file.path;
    if (path.substr(path.find('/') + 1) == kPickleName) return &file;
  }
  return nullptr;
}

absl::StatusOr<std::endian> ReadByteOrder(const Source& source) {
  std::string text;
  NDWIRE_RETURN_IF_ERROR(
      Window(source).Append({0, std::min<uint64_t>(source.size(), 16)}, text));
  if (text == "little") return std::endian::little;
  if (text == "big") return std::endian::big;
  return absl::DataLossError(absl::StrFormat(
      "its byte order is %s, but must be little or big", Quoted(text)));
}

// After the pickles, each storage is a count and that many elements.
absl::StatusOr<Storages> LocateStorages(
    const std::shared_ptr<const Source>& source, Window& window,
    uint64_t offset, const Pickle& content, const Value& keys) {
  absl::flat_hash_map<std::string, DType> types;
  for (const Value& value : content.values) {
    if (value.kind == pickle::Kind::kPersistent &&
        value.argument(0).text == "storage") {
      NDWIRE_ASSIGN_OR_RETURN(StorageId id, ParseStorageId(value));
      types.emplace(std::move(id.key), id.dtype);
    }
  }
  Storages storages;
  for (const Value* key : keys.items) {
    const auto type = types.find(key->text);
    if (type == types.end()) {
      return absl::DataLossError("no tensor has the storage " +
                                 Quoted(key->text));
    }
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                            window.Number<uint64_t>(offset));
    const ByteRange range = {
        offset + sizeof(count),
        std::min(count, uint64_t{1} << 56) * DTypeSize(type->second)};
    NDWIRE_RETURN_IF_ERROR(source->CheckRange(range.offset, range.size));
    storages.by_key[key->text] = {source, range};
    offset = range.end();
  }
  return storages;
}

absl::Status FillFromPickles(const Input& input, ListArchive& archive) {
  // The magic number, a version, facts about the writer, the content, and the
  // order of the storages.
  Pickle pickles[5];
  Window window(*input.source);
  uint64_t offset = 0;
  for (Pickle& pickle : pickles) {
    NDWIRE_RETURN_IF_ERROR(pickle::Parse(window, offset, pickle));
  }
  NDWIRE_ASSIGN_OR_RETURN(const Storages storages,
                          LocateStorages(input.source, window, offset,
                                         pickles[3], *pickles[4].root));
  return BuildTree(*pickles[3].root, offset, storages, archive);
}

}  // namespace

bool RecognizeZipped(const zip::Directory& directory) {
  return FindPickle(directory) != nullptr;
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenZipped(
    const Source& source, zip::Directory directory) {
  const zip::Directory::File& main = *FindPickle(directory);
  const std::string folder =
      main.path.substr(0, main.path.size() - kPickleName.size());
  const std::string data = folder + "data/";
  Storages storages;
  for (const auto& [path, bytes] : directory.files) {
    if (path.starts_with(data)) {
      storages.by_key[path.substr(data.size())] = {bytes, {0, bytes->size()}};
    } else if (path == folder + "byteorder") {
      NDWIRE_ASSIGN_OR_RETURN(storages.byte_order, ReadByteOrder(*bytes));
    }
  }
  Pickle content;
  Window window(*main.bytes);
  uint64_t size = 0;
  NDWIRE_RETURN_IF_ERROR(pickle::Parse(window, size, content));
  auto archive =
      std::make_shared<ListArchive>(source.name(), kFormat, source.size());
  NDWIRE_RETURN_IF_ERROR(BuildTree(*content.root, size, storages, *archive));
  archive->set_check(std::move(directory.check));
  return archive;
}

bool Recognize(const Input& input) {
  return input.head.starts_with('\x80') &&
         input.head.find(kMagic) != input.head.npos;
}

absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input) {
  const Source& source = *input.source;
  auto archive =
      std::make_shared<ListArchive>(source.name(), kFormat, source.size());
  NDWIRE_RETURN_IF_ERROR(
      Annotate(FillFromPickles(input, *archive), source.name()));
  return archive;
}

}  // namespace ndwire::torch

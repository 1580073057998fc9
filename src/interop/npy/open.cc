#include <algorithm>
#include <string_view>
#include <utility>

#include "src/core/status.h"
#include "src/interop/npy/archive.h"
#include "src/interop/npy/npy.h"
#include "src/interop/npy/padded_text.h"
#include "src/interop/unreadable.h"

namespace ndwire::npy {
namespace {

constexpr std::string_view kEnding = ".npy";

void AddAxes(const Dims& shape, Order order, int64_t item_size,
             RawLayout& layout) {
  layout.shape.insert(layout.shape.end(), shape.begin(), shape.end());
  for (const int64_t stride : DenseStrides(shape, order)) {
    // It wraps only for an empty array, whose strides are never used.
    layout.byte_strides.push_back(
        static_cast<int64_t>(static_cast<uint64_t>(stride) * item_size));
  }
}

// `layout` has all but the type. The fields of a record at the root have no
// slash before their names.
absl::StatusOr<Tree> AddItems(const std::string& name, bool root,
                              const Type& type, RawLayout layout,
                              ListArchive& archive) {
  if (type.fields.empty()) {
    layout.dtype = type.dtype;
    layout.params = type.params;
    layout.byte_order = type.byte_order;
    if (IsText(type.dtype)) {
      absl::StatusOr<ListArchive::Opener> text = PaddedText(layout);
      NDWIRE_RETURN_IF_ERROR(InArray(text.status(), name));
      NDWIRE_RETURN_IF_ERROR(archive.Add(name, *std::move(text)));
    } else {
      NDWIRE_RETURN_IF_ERROR(archive.Add(name, std::move(layout)));
    }
    return Tensor();
  }
  Record record{.rank = static_cast<int>(layout.shape.size()),
                .item_size = static_cast<uint64_t>(type.size)};
  for (const Field& field : type.fields) {
    RawLayout part = layout;
    part.offset += field.offset;
    AddAxes(field.shape, Order::kC, field.type.size, part);
    NDWIRE_ASSIGN_OR_RETURN(
        Tree child, AddItems(root ? field.name : name + "/" + field.name, false,
                             field.type, std::move(part), archive));
    record.fields.items.emplace_back(field.name, std::move(child));
    record.offsets.push_back(field.offset);
  }
  return record;
}

absl::StatusOr<Tree> Add(const std::string& name, bool root,
                         const Header& header,
                         const std::shared_ptr<const Source>& source,
                         ListArchive& archive) {
  if (!header.readable.ok()) {
    NDWIRE_RETURN_IF_ERROR(archive.Add(
        name, UnreadableArray::Opener(header.readable, header.shape)));
    return Tensor();
  }
  const uint64_t size = Box{{}, header.shape}.elements() * header.type.size;
  NDWIRE_RETURN_IF_ERROR(
      InArray(source->CheckRange(header.data_start, size), name));
  RawLayout layout{.source = source, .offset = header.data_start};
  AddAxes(header.shape, header.order, header.type.size, layout);
  return AddItems(name, root, header.type, std::move(layout), archive);
}

// np.save, called again on an open file, puts the next array behind the last.
absl::Status CheckAlone(const Header& header, const Source& source) {
  const uint64_t end =
      header.data_start + Box{{}, header.shape}.elements() * header.type.size;
  std::string next(kMagic.size(), '\0');
  if (!header.readable.ok() ||
      !source.Read(end, std::as_writable_bytes(std::span(next))).ok() ||
      next != kMagic) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      "it holds several arrays, saved one after another; an npy file must hold "
      "one, and an npz file may hold more");
}

absl::Status Fill(const std::shared_ptr<const Source>& source,
                  NpyArchive& archive) {
  NDWIRE_ASSIGN_OR_RETURN(const Header header, ReadHeader(*source));
  NDWIRE_ASSIGN_OR_RETURN(Tree skeleton,
                          Add("", true, header, source, archive));
  archive.Note(0, "", header, source);
  archive.set_skeleton(std::move(skeleton));
  return CheckAlone(header, *source);
}

}  // namespace

absl::StatusOr<Tree> AddArray(const std::string& name, const Header& header,
                              const std::shared_ptr<const Source>& source,
                              ListArchive& archive) {
  return Add(name, false, header, source, archive);
}

bool Recognize(const Input& input) { return input.head.starts_with(kMagic); }

absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input) {
  const Source& source = *input.source;
  auto archive =
      std::make_shared<NpyArchive>(source.name(), "npy", source.size());
  NDWIRE_RETURN_IF_ERROR(Annotate(Fill(input.source, *archive), source.name()));
  return archive;
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenZipped(
    const Source& source, zip::Directory directory) {
  const auto is_array = [](const zip::Directory::File& file) {
    return file.path.ends_with(kEnding);
  };
  if (!directory.files.empty() &&
      std::ranges::none_of(directory.files, is_array)) {
    return absl::DataLossError(
        "it is a zip file, but has neither the *.npy of an npz file nor the "
        "data.pkl of a PyTorch checkpoint; its first entry is " +
        Quoted(directory.files[0].path));
  }
  auto archive =
      std::make_shared<NpyArchive>(source.name(), "npz", source.size());
  Dict skeleton;
  skeleton.items.reserve(directory.files.size());
  bool records = false;
  for (const zip::Directory::File& file : directory.files) {
    std::string name = file.path;
    // Any other file comes as its bytes.
    absl::StatusOr<Header> header =
        Header{.type = {.size = 1},
               .shape = {static_cast<int64_t>(file.bytes->size())}};
    if (is_array(file)) {
      name.resize(name.size() - kEnding.size());
      header = ReadHeader(*file.bytes);
      NDWIRE_RETURN_IF_ERROR(InArray(header.status(), name));
    }
    const size_t first = archive->size();
    NDWIRE_ASSIGN_OR_RETURN(Tree node,
                            AddArray(name, *header, file.bytes, *archive));
    archive->Note(first, name, *header, file.bytes);
    records |= node.As<Record>() != nullptr;
    skeleton.items.emplace_back(std::move(name), std::move(node));
  }
  if (records) archive->set_skeleton(std::move(skeleton));
  archive->set_check(std::move(directory.check));
  return archive;
}

}  // namespace ndwire::npy

#include "src/interop/npy/items.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/unicode.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"

namespace ndwire::npy {
namespace {

// A band needs a chunk of each field, so it is larger than one.
constexpr size_t kBandsPerChunk = 8;
// Fields in memory need none, and so their band can stay in the cache.
constexpr size_t kCachedBandsPerChunk = 4;

using Texts = std::span<const std::string_view>;

absl::StatusOr<Tensor> ReadTensor(const StoredArray& array, const Box& box) {
  const ArrayPart part = {&array, box};
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors,
                          ReadParts({&part, 1}, {.threads = 1}));
  return std::move(tensors[0]);
}

// Of a dense tensor, in the order of memory.
Texts TextsOf(const Tensor& tensor) {
  return {reinterpret_cast<const std::string_view*>(tensor.data()),
          static_cast<size_t>(tensor.size())};
}

size_t Width(std::string_view text, DType dtype) {
  if (dtype == DType::kBytes) return text.size();
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

// `out` is all zeros.
absl::Status Pad(Texts texts, const Type& type, std::byte* out) {
  const size_t width = type.params.text_width;
  const bool exact = type.params.text_form == TextForm::kExact;
  for (std::string_view text : texts) {
    const size_t used = Width(text, type.dtype);
    if (exact ? used != width : used > width) {
      return absl::DataLossError(absl::StrFormat(
          "an element has length %d, but the width is %d", used, width));
    }
    if (!exact && text.ends_with('\0')) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "npy cannot hold %s, since NumPy drops the NULs at the end of text",
          Quoted(text)));
    }
    if (type.dtype == DType::kBytes) {
      std::ranges::copy(std::as_bytes(std::span(text)), out);
    } else {
      for (std::byte* unit = out; !text.empty(); unit += sizeof(uint32_t)) {
        const uint32_t code = TakeUtf8(text);
        std::memcpy(unit, &code, sizeof(code));
      }
    }
    out += type.size;
  }
  return absl::OkStatus();
}

// Null unless the array is numbers in the host's memory.
const Tensor* InMemory(const StoredArray& array) {
  const auto* held = dynamic_cast<const TensorArray*>(&array);
  return held == nullptr || held->tensor().device().gpu() ||
                 IsText(held->tensor().dtype())
             ? nullptr
             : &held->tensor();
}

class ItemArray final : public StoredArray {
 public:
  ItemArray(const Header& header,
            std::vector<std::unique_ptr<StoredArray>> leaves)
      : header_(header), leaves_(std::move(leaves)) {
    // The slowest axis comes first, so that C order is the file's.
    Dims shape = header.shape;
    if (header.order == Order::kFortran) std::ranges::reverse(shape);
    const bool in_memory = std::ranges::all_of(
        leaves_, [](const auto& leaf) { return InMemory(*leaf) != nullptr; });
    const size_t weight = in_memory ? header.type.size * kCachedBandsPerChunk
                                    : header.type.size / kBandsPerChunk;
    Dims band = ChunkGrid::Bands(shape, DenseStrides(shape),
                                 std::clamp<size_t>(weight, 1, kBandBytes));
    shape.push_back(header.type.size);
    band.push_back(header.type.size);
    DescribeUncoded(DType::kUint8, shape, DenseStrides(shape), info_);
    info_.name = leaves_[0]->info().name;
    info_.chunk_shape = band;
    grid_ = GridOf(info_);
  }

  const ArrayInfo& info() const override { return info_; }

  uint64_t held_bytes() const override {
    uint64_t held = 0;
    for (const auto& leaf : leaves_) held += leaf->held_bytes();
    return held;
  }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    Box box = grid_.box(chunk);
    Dims strides = DenseStrides(box.shape);
    for (Dims* dims : {&box.origin, &box.shape, &strides}) {
      dims->pop_back();
      if (header_.order == Order::kFortran) std::ranges::reverse(*dims);
    }
    std::ranges::fill(out, std::byte{0});
    size_t leaf = 0;
    return Pack(header_.type, box, strides, out.data(), leaf);
  }

 private:
  // Puts `box` of the fields from `leaf` on at `out`, with `strides` in bytes.
  absl::Status Pack(const Type& type, const Box& box, const Dims& strides,
                    std::byte* out, size_t& leaf) const {
    if (type.fields.empty()) {
      return PackLeaf(*leaves_[leaf++], type, box, strides, out);
    }
    for (const Field& field : type.fields) {
      Box part = box;
      Dims part_strides = strides;
      const Dims own = DenseStrides(field.shape);
      for (size_t i = 0; i < own.size(); ++i) {
        part.origin.push_back(0);
        part.shape.push_back(field.shape[i]);
        part_strides.push_back(own[i] * field.type.size);
      }
      NDWIRE_RETURN_IF_ERROR(
          Pack(field.type, part, part_strides, out + field.offset, leaf));
    }
    return absl::OkStatus();
  }

  static absl::Status PackLeaf(const StoredArray& array, const Type& type,
                               const Box& box, const Dims& strides,
                               std::byte* out) {
    const size_t size = box.elements() * type.size;
    if (size == 0) return absl::OkStatus();
    if (const Tensor* tensor = InMemory(array);
        tensor != nullptr && tensor->dtype() == type.dtype &&
        type.byte_order == std::endian::native) {
      Dims from = tensor->strides();
      for (int64_t& stride : from) stride *= type.size;
      const int64_t skipped = std::inner_product(
          box.origin.begin(), box.origin.end(), from.begin(), int64_t{0});
      CopyItems(box.shape, type.size, tensor->data() + skipped, from, out,
                strides);
      return absl::OkStatus();
    }
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const auto values, scratch->Get(size));
    Dims dense = DenseStrides(box.shape);
    if (IsText(type.dtype)) {
      NDWIRE_ASSIGN_OR_RETURN(const Tensor text, ReadTensor(array, box));
      std::ranges::fill(values, std::byte{0});
      NDWIRE_RETURN_IF_ERROR(Pad(TextsOf(text), type, values.data()));
      dense = text.strides();
    } else {
      NDWIRE_RETURN_IF_ERROR(
          ReadBox({&array, box, type.dtype, values.data(), dense}));
    }
    if (type.dtype != DType::kBytes) {
      SwapUnlessHost(type.byte_order,
                     IsText(type.dtype) ? DType::kUint32 : type.dtype, values);
    }
    for (int64_t& stride : dense) stride *= type.size;
    CopyItems(box.shape, type.size, values.data(), dense, out, strides);
    return absl::OkStatus();
  }

  const Header& header_;
  std::vector<std::unique_ptr<StoredArray>> leaves_;
  ArrayInfo info_;
  ChunkGrid grid_;
};

}  // namespace

absl::StatusOr<uint32_t> MeasureText(const StoredArray& array) {
  const ChunkGrid grid = GridOf(array.info());
  size_t width = 1;  // As NumPy's least.
  for (uint64_t chunk = 0; chunk < grid.size(); ++chunk) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor text,
                            ReadTensor(array, grid.box(chunk)));
    for (const std::string_view element : TextsOf(text)) {
      if (element.size() > width) {
        width = std::max(width, Width(element, text.dtype()));
      }
    }
  }
  NDWIRE_RETURN_IF_ERROR(
      InArray(CheckLimit("the length of an element", width, INT_MAX),
              array.info().name));
  return width;
}

ListArchive::Opener PackedItems(const Archive& archive, Header header,
                                std::vector<size_t> leaves) {
  return [&archive, header = std::move(header), leaves = std::move(leaves)](
             const ArrayInfo&) -> absl::StatusOr<std::unique_ptr<StoredArray>> {
    std::vector<std::unique_ptr<StoredArray>> arrays;
    for (const size_t leaf : leaves) {
      NDWIRE_ASSIGN_OR_RETURN(arrays.emplace_back(), archive.Array(leaf));
    }
    return std::make_unique<ItemArray>(header, std::move(arrays));
  };
}

}  // namespace ndwire::npy

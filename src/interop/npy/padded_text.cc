#include "src/interop/npy/padded_text.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/unicode.h"
#include "src/io/pipeline.h"

namespace ndwire::npy {
namespace {

// Elements of no bytes take time, but no room in the file.
constexpr uint64_t kMaxEmptyElements = uint64_t{1} << 24;

// The items as an array of characters, with one more axis.
class Items {
 public:
  Items(const RawLayout& text, RawLayout units)
      : width_(text.params.text_width),
        utf32_(text.dtype == DType::kString),
        exact_(text.params.text_form == TextForm::kExact),
        layout_(std::move(units)),
        units_({}, layout_) {
    const Dims& shape = text.shape;
    DescribeUncoded(text.dtype, shape,
                    DenseStrides(shape, StorageAxes(shape, text.byte_strides)),
                    info_);
    info_.params = text.params;
    const size_t size = width_ * DTypeSize(layout_.dtype);
    info_.stored_bytes = Box{{}, shape}.elements() * size;
    info_.chunk_shape = ChunkGrid::Bands(
        shape, info_.strides, std::clamp(size, sizeof(uint64_t), kBandBytes));
    grid_ = ChunkGrid(shape, info_.strides, info_.chunk_shape);
  }

  // These are for after Measure.
  const ArrayInfo& info() const { return info_; }
  const std::vector<uint64_t>& ends() const { return ends_; }

  absl::Status Measure() {
    const std::scoped_lock lock(mutex_);
    std::vector<uint64_t> lengths;
    while (ends_.size() < grid_.size()) {
      lengths.resize(grid_.elements(ends_.size()));
      NDWIRE_RETURN_IF_ERROR(Decode(ends_.size(), lengths.data(), nullptr));
      const uint64_t size = std::reduce(lengths.begin(), lengths.end());
      ends_.push_back(Start(ends_.size()) + size);
      info_.decoded_bytes += size;
    }
    return absl::OkStatus();
  }

  absl::Status Read(uint64_t chunk, std::span<std::byte> out) const {
    if (chunk < grid_.size()) {
      return Decode(chunk, reinterpret_cast<uint64_t*>(out.data()), nullptr);
    }
    uint64_t offset = (chunk - grid_.size()) * kTextChunkBytes;
    LoanedScratch scratch;
    while (!out.empty()) {
      chunk = std::ranges::upper_bound(ends_, offset) - ends_.begin();
      // Room for any text, in case the file has changed since it was measured.
      NDWIRE_ASSIGN_OR_RETURN(const auto text, scratch->Get(Bytes(chunk)));
      NDWIRE_RETURN_IF_ERROR(
          Decode(chunk, nullptr, reinterpret_cast<char*>(text.data())));
      const size_t count =
          std::min<uint64_t>(out.size(), ends_[chunk] - offset);
      std::memcpy(out.data(), &text[offset - Start(chunk)], count);
      offset += count;
      out = out.subspan(count);
    }
    return absl::OkStatus();
  }

 private:
  uint64_t Start(uint64_t chunk) const {
    return chunk == 0 ? 0 : ends_[chunk - 1];
  }
  size_t Bytes(uint64_t chunk) const {
    return grid_.elements(chunk) * width_ * DTypeSize(layout_.dtype);
  }

  // Gives the length of each element of a chunk, or else their text.
  absl::Status Decode(uint64_t chunk, uint64_t* lengths, char* text) const {
    Box box = grid_.box(chunk);
    const size_t count = box.elements();
    box.origin.push_back(0);
    box.shape.push_back(static_cast<int64_t>(width_));
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const auto bytes, scratch->Get(Bytes(chunk)));
    if (width_ > 0) NDWIRE_RETURN_IF_ERROR(units_.ReadBand(box, bytes));
    return utf32_ ? Decode(reinterpret_cast<const uint32_t*>(bytes.data()),
                           count, lengths, text)
                  : Decode(reinterpret_cast<const uint8_t*>(bytes.data()),
                           count, lengths, text);
  }

  template <typename Unit>
  absl::Status Decode(const Unit* item, size_t count, uint64_t* lengths,
                      char* text) const {
    const size_t width = width_;
    for (size_t i = 0; i < count; ++i, item += width) {
      size_t used = width;
      while (!exact_ && used > 0 && item[used - 1] == 0) --used;
      const std::span units(item, used);
      uint64_t length = used;
      if (sizeof(Unit) == 1 ||
          std::reduce(item, item + used, Unit{0}, std::bit_or()) < 0x80) {
        if (text != nullptr) text = std::ranges::copy(units, text).out;
      } else {
        for (const uint32_t code : units) {
          if (!IsCharacter(code)) {
            return absl::DataLossError(absl::StrFormat(
                "its text has the code U+%04X, which is no character", code));
          }
          length += Utf8Size(code) - 1;
          if (text != nullptr) text = PutUtf8(code, text);
        }
      }
      if (lengths != nullptr) lengths[i] = length;
    }
    return absl::OkStatus();
  }

  size_t width_;
  bool utf32_;
  bool exact_;
  RawLayout layout_;
  RawArray units_;
  ArrayInfo info_;
  ChunkGrid grid_;
  std::mutex mutex_;
  std::vector<uint64_t> ends_;
};

class TextArray final : public StoredArray {
 public:
  TextArray(ArrayInfo named, const Items& items)
      : items_(items), info_(items.info()) {
    info_.name = std::move(named.name);
    info_.tied_to = std::move(named.tied_to);
  }

  const ArrayInfo& info() const override { return info_; }
  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    return items_.Read(chunk, out);
  }
  std::span<const uint64_t> text_ends() const override { return items_.ends(); }

 private:
  const Items& items_;
  ArrayInfo info_;
};

}  // namespace

absl::StatusOr<ListArchive::Opener> PaddedText(const RawLayout& layout) {
  RawLayout units = layout;
  units.dtype = layout.dtype == DType::kString ? DType::kUint32 : DType::kUint8;
  units.params = {};
  units.shape.push_back(layout.params.text_width);
  units.byte_strides.push_back(static_cast<int64_t>(DTypeSize(units.dtype)));
  NDWIRE_RETURN_IF_ERROR(CheckLayout(units));
  NDWIRE_ASSIGN_OR_RETURN(const int64_t count,
                          CountElements(layout.shape, DTypeSize(layout.dtype)));
  if (layout.params.text_width == 0) {
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of elements of no width",
                                      count, kMaxEmptyElements));
  }
  return [items = std::make_shared<Items>(layout, std::move(units))](
             ArrayInfo info) -> absl::StatusOr<std::unique_ptr<StoredArray>> {
    NDWIRE_RETURN_IF_ERROR(InArray(items->Measure(), info.name));
    return std::make_unique<TextArray>(std::move(info), *items);
  };
}

}  // namespace ndwire::npy

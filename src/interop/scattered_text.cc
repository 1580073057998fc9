#include "src/interop/scattered_text.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/interop/raw_array.h"
#include "src/io/read_text.h"

namespace ndwire {
namespace {

// Walks over all strings once, noting where each chunk of lengths and of text
// starts. Reading a chunk walks on from there.
class ScatteredText final : public StoredArray {
 public:
  ScatteredText(ArrayInfo info, const TextLayout& layout)
      : layout_(layout), info_(std::move(info)) {
    DescribeUncoded(layout.dtype, layout.shape, layout.strides, info_);
    grid_ = ChunkGrid(info_.shape, info_.strides, info_.chunk_shape);
  }

  absl::Status Survey() {
    Window window(*layout_.source, layout_.range);
    TextCursor cursor = layout_.start;
    uint64_t total = 0;
    for (uint64_t chunk = 0; chunk < grid_.size(); ++chunk) {
      chunk_starts_.push_back(cursor);
      for (int64_t left = grid_.elements(chunk); left > 0; --left) {
        NDWIRE_RETURN_IF_ERROR(
            InArray(layout_.step(window, cursor), info_.name));
        total += cursor.previous.size;
        while (pieces_.size() * kTextChunkBytes < total) {
          pieces_.push_back({cursor, total - pieces_.size() * kTextChunkBytes});
        }
      }
      ends_.push_back(total);
    }
    info_.decoded_bytes += total;
    info_.stored_bytes = layout_.range.size;
    return absl::OkStatus();
  }

  const ArrayInfo& info() const override { return info_; }
  std::span<const uint64_t> text_ends() const override { return ends_; }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    Window window(*layout_.source, layout_.range);
    if (chunk < grid_.size()) {
      TextCursor cursor = chunk_starts_[chunk];
      for (size_t i = 0; i < out.size(); i += sizeof(uint64_t)) {
        NDWIRE_RETURN_IF_ERROR(layout_.step(window, cursor));
        std::memcpy(&out[i], &cursor.previous.size, sizeof(uint64_t));
      }
      return absl::OkStatus();
    }
    auto [cursor, left] = pieces_[chunk - grid_.size()];
    for (int64_t n = Box{{}, info_.shape}.elements(); n > 0; --n) {
      const size_t size = std::min<uint64_t>(left, out.size());
      NDWIRE_RETURN_IF_ERROR(
          window.Read(cursor.previous.end() - left, out.first(size)));
      out = out.subspan(size);
      if (out.empty()) return absl::OkStatus();
      NDWIRE_RETURN_IF_ERROR(layout_.step(window, cursor));
      left = cursor.previous.size;
    }
    return absl::DataLossError("its strings have changed since it was opened");
  }

 private:
  // A chunk of text starts with the last `left` bytes of `cursor.previous`.
  struct Piece {
    TextCursor cursor;
    uint64_t left;
  };

  const TextLayout& layout_;
  ArrayInfo info_;
  ChunkGrid grid_;
  std::vector<TextCursor> chunk_starts_;
  std::vector<Piece> pieces_;
  std::vector<uint64_t> ends_;
};

// In C order, each with about 16 MiB of text at most if the strings are alike.
ChunkGrid TextBands(const StoredArray& array) {
  const Dims& shape = array.info().shape;
  const uint64_t count = std::max<int64_t>(Box{{}, shape}.elements(), 1);
  const size_t weight = std::clamp<uint64_t>(TextBytes(array) / count / 16,
                                             sizeof(uint64_t), kBandBytes);
  const Dims strides = DenseStrides(shape);
  return {shape, strides, ChunkGrid::Bands(shape, strides, weight)};
}

}  // namespace

absl::Status AddText(ListArchive& archive, std::string name,
                     TextLayout layout) {
  return archive.Add(
      std::move(name),
      [layout = std::move(layout)](
          ArrayInfo info) -> absl::StatusOr<std::unique_ptr<StoredArray>> {
        auto array = std::make_unique<ScatteredText>(std::move(info), layout);
        NDWIRE_RETURN_IF_ERROR(array->Survey());
        return array;
      });
}

uint64_t TextBytes(const StoredArray& array) {
  return array.text_ends().empty() ? 0 : array.text_ends().back();
}

absl::Status WriteText(
    const Archive& archive, const StoredArray& array, bool utf8,
    absl::FunctionRef<absl::Status(std::string_view, std::string& out)> append,
    Sink& sink, uint64_t& offset, ProgressMeter& meter) {
  const auto in_array = [&](const absl::Status& status) {
    return Annotate(InArray(status, array.info().name), archive.name());
  };
  const bool check = utf8 && array.info().dtype != DType::kString;
  const ChunkGrid bands = TextBands(array);
  std::string out;
  for (uint64_t band = 0; band < bands.size(); ++band) {
    const Box box = bands.box(band);
    const absl::StatusOr<Tensor> strings =
        ReadText(array, box, DenseStrides(box.shape),
                 std::numeric_limits<ptrdiff_t>::max(), /*threads=*/1);
    NDWIRE_RETURN_IF_ERROR(in_array(strings.status()));
    uint64_t done = 0;
    out.clear();
    for (const std::string_view text :
         std::span(reinterpret_cast<const std::string_view*>(strings->data()),
                   strings->size())) {
      if (check && FindInvalidUtf8(text) != text.npos) {
        return in_array(absl::InvalidArgumentError(
            "the format's strings are UTF-8, but " + Quoted(text) + " is not"));
      }
      if (const absl::Status status = append(text, out); !status.ok()) {
        return in_array(status);
      }
      done += text.size();
    }
    NDWIRE_RETURN_IF_ERROR(sink.Write(offset, std::as_bytes(std::span(out))));
    offset += out.size();
    NDWIRE_RETURN_IF_ERROR(meter.Add(done, 0));
  }
  return absl::OkStatus();
}

}  // namespace ndwire

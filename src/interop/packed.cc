#include "src/interop/packed.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/simd/fields.h"
#include "src/simd/planes.h"

namespace ndwire {
namespace {

// So many elements fill whole bytes, whatever their width.
constexpr size_t kGroup = 8;

class PackedArray final : public StoredArray {
 public:
  PackedArray(ArrayInfo info, const RawLayout& layout)
      : layout_(layout), info_(std::move(info)) {
    DescribeUncoded(layout.dtype, layout.shape, DenseStrides(layout.shape),
                    info_);
    info_.stored_bytes = PackedBytes(layout.dtype, info_.stored_bytes);
    grid_ = ChunkGrid(info_.shape, info_.strides, info_.chunk_shape);
  }

  const ArrayInfo& info() const override { return info_; }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    const DType dtype = layout_.dtype;
    const uint64_t first = grid_.first_element(chunk);
    // A chunk may start within a byte.
    const size_t skipped = first % kGroup;
    const size_t count = skipped + out.size();
    const size_t size = PackedBytes(dtype, count);
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                            scratch->Get(size + count + 2 * simd::kSlack));
    NDWIRE_RETURN_IF_ERROR(layout_.source->Read(
        layout_.offset + PackedBytes(dtype, first - skipped),
        room.first(size)));
    auto* const packed = reinterpret_cast<uint8_t*>(room.data());
    uint8_t* const plane = packed + size + simd::kSlack;
    simd::ReadAhead ahead(packed);
    simd::UnpackField(packed, count, {.bits = Info(dtype).bits}, 0, plane,
                      ahead);
    std::memcpy(out.data(), plane + skipped, out.size());
    return absl::OkStatus();
  }

 private:
  const RawLayout& layout_;
  ArrayInfo info_;
  ChunkGrid grid_;
};

// Takes elements in order, and writes them packed.
class PackingSink final : public Sink {
 public:
  PackingSink(DType dtype, Sink& out, uint64_t offset, ProgressMeter& meter)
      : dtype_(dtype), out_(out), offset_(offset), meter_(meter) {}

  bool seekable() const override { return false; }

  absl::Status Write(uint64_t /*offset*/,
                     std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const size_t count = std::min(bytes.size(), kBlockValues - held_);
      std::memcpy(plane_.data() + held_, bytes.data(), count);
      held_ += count;
      bytes = bytes.subspan(count);
      if (held_ == kBlockValues) Pack();
    }
    return Flush();
  }

  absl::Status Commit() override {
    Pack();
    return Flush();
  }

 private:
  void Pack() {
    const size_t size = PackedBytes(dtype_, held_);
    packed_.resize(std::max(packed_.size(), filled_ + size + simd::kSlack));
    simd::EncoderAhead ahead(plane_.data());
    simd::PackField(plane_.data(), held_, {.bits = Info(dtype_).bits},
                    std::nullopt, &packed_[filled_], unused_, ahead);
    filled_ += size;
    held_ = 0;
  }

  absl::Status Flush() {
    if (filled_ == 0) return absl::OkStatus();
    const auto bytes = std::span(packed_).first(std::exchange(filled_, 0));
    NDWIRE_RETURN_IF_ERROR(out_.Write(offset_, std::as_bytes(bytes)));
    offset_ += bytes.size();
    return meter_.Add(bytes.size(), 0);
  }

  DType dtype_;
  Sink& out_;
  uint64_t offset_;
  ProgressMeter& meter_;
  std::array<uint8_t, kBlockValues + simd::kSlack> plane_ = {};
  size_t held_ = 0;
  std::vector<uint8_t> packed_;
  size_t filled_ = 0;
  simd::MissMap unused_;
};

}  // namespace

absl::Status AddPacked(ListArchive& archive, std::string name,
                       RawLayout layout) {
  if (!IsPacked(layout.dtype)) {
    return archive.Add(std::move(name), std::move(layout));
  }
  const absl::StatusOr<int64_t> count = CountElements(layout.shape);
  NDWIRE_RETURN_IF_ERROR(
      InArray(count.ok() ? layout.source->CheckRange(
                               layout.offset, PackedBytes(layout.dtype, *count))
                         : count.status(),
              name));
  return archive.Add(
      std::move(name), [layout = std::move(layout)](ArrayInfo info) {
        return std::make_unique<PackedArray>(std::move(info), layout);
      });
}

absl::Status WritePacked(const Archive& archive,
                         std::span<const Payload> payloads, Sink& sink,
                         int threads, ProgressMeter& meter) {
  while (true) {
    const auto packed =
        std::ranges::find_if(payloads, IsPacked, &Payload::dtype);
    NDWIRE_RETURN_IF_ERROR(WritePayloads(archive, {payloads.begin(), packed},
                                         sink, threads, meter));
    if (packed == payloads.end()) return absl::OkStatus();
    NDWIRE_RETURN_IF_ERROR(
        sink.Write(packed->offset, std::as_bytes(std::span(packed->prefix))));
    PackingSink packer(packed->dtype, sink,
                       packed->offset + packed->prefix.size(), meter);
    const Payload elements = {.index = packed->index, .dtype = packed->dtype};
    // It would count the elements before they are packed.
    const Progress none;
    ProgressMeter silent(none, 0);
    NDWIRE_RETURN_IF_ERROR(
        WritePayloads(archive, {&elements, 1}, packer, threads, silent));
    NDWIRE_RETURN_IF_ERROR(packer.Commit());
    payloads = {packed + 1, payloads.end()};
  }
}

}  // namespace ndwire

#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "absl/strings/str_format.h"
#include "src/codec/cursor.h"
#include "src/codec/delta.h"
#include "src/codec/delta_parts.h"
#include "src/codec/lossless.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"
#include "src/simd/cells.h"
#include "src/simd/changes.h"
#include "src/simd/copy.h"
#include "src/simd/sparse.h"

namespace ndwire {
namespace delta {
namespace {

absl::Status CutShort() { return absl::DataLossError("it is cut short"); }

// Of a chunk in the cache, as the base's is, memcpy is faster than streaming.
void CopyOld(const Values& old, std::span<std::byte> values) {
  if (values.empty() || values.data() == old.bytes.data()) return;
  std::memcpy(values.data(), old.bytes.data(), values.size());
}

template <typename T>
void Patch(std::span<const uint32_t> positions, const std::byte* news,
           std::byte* values) {
  for (const uint32_t position : positions) {
    std::memcpy(values + position * sizeof(T), news, sizeof(T));
    news += sizeof(T);
  }
}

class Decoder {
 public:
  Decoder(DType dtype, std::span<const std::byte> coded, const Values& base)
      : dtype_(dtype), in_(AsOctets(coded)), base_(base) {}

  absl::Status Run(std::span<std::byte> values, Stores stores) {
    in_.Take(sizeof(uint64_t));
    const uint64_t form = in_.Get(1);
    if (!in_.ok()) return CutShort();
    const auto selection = static_cast<Selection>(form & 15);
    coding_ = static_cast<Coding>(form >> 4);
    if (selection > Selection::kGaps || coding_ > Coding::kCells) {
      return absl::UnimplementedError(
          absl::StrFormat("its form, %d, needs a newer ndwire", form));
    }
    if (selection == Selection::kGaps) return ReadGaps(values);
    if (selection == Selection::kBitmap) return ReadBitmap(values, stores);
    if (selection == Selection::kAll) {
      return ReadChanges(base_, values, stores);
    }
    if (form != 0 || !in_.rest().empty()) {
      return absl::DataLossError("it selects no value, but goes on");
    }
    CopyOld(base_, values);
    return absl::OkStatus();
  }

 private:
  // The next lossless chunk, which has its size before it unless `last`.
  absl::Status ReadInner(DType dtype, bool last, std::span<std::byte> values,
                         Stores stores = Stores::kCached) {
    const size_t size = last ? in_.rest().size() : in_.Get(sizeof(uint32_t));
    const uint8_t* const coded = in_.Take(size);
    if (!in_.ok()) return CutShort();
    return DecodeLossless(dtype, std::as_bytes(std::span(coded, size)), values,
                          stores);
  }

  absl::Status ReadGaps(std::span<std::byte> values) {
    const size_t changed = in_.Get(sizeof(uint32_t));
    if (changed == 0 || changed > base_.count()) {
      return absl::DataLossError(absl::StrFormat(
          "it changes %d values among %d", changed, base_.count()));
    }
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            Room(Use::kPositions, changed * sizeof(uint32_t)));
    NDWIRE_RETURN_IF_ERROR(ReadInner(DType::kUint32, false, room));
    const std::span positions(reinterpret_cast<uint32_t*>(room.data()),
                              changed);
    uint64_t end = 0;
    for (uint32_t& position : positions) {
      end += uint64_t{LittleEndian(position)} + 1;
      position = static_cast<uint32_t>(end - 1);
    }
    if (end > base_.count()) {
      return absl::DataLossError(absl::StrFormat(
          "its gaps reach value %d among %d", end - 1, base_.count()));
    }
    NDWIRE_ASSIGN_OR_RETURN(const std::span selected,
                            Room(Use::kOld, changed * base_.width));
    GatherAt(base_, positions, selected.data());
    if (values.empty()) return ReadChanges({selected, base_.width}, {});
    NDWIRE_RETURN_IF_ERROR(ReadChanges({selected, base_.width}, selected));
    CopyOld(base_, values);
    WithUnsigned(base_.width, []<typename T>(T) { return &Patch<T>; })(
        positions, selected.data(), values.data());
    return absl::OkStatus();
  }

  absl::Status ReadBitmap(std::span<std::byte> values, Stores stores) {
    const size_t count = base_.count();
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            Room(Use::kBitmap, PackedSize(count, 1)));
    NDWIRE_RETURN_IF_ERROR(ReadInner(DType::kUint8, false, room));
    const uint8_t* const bitmap = AsOctets(room).data();
    const size_t changed = simd::CountBits(bitmap, count);
    if (changed == 0) return absl::DataLossError("its bitmap marks no value");
    NDWIRE_ASSIGN_OR_RETURN(const std::span old,
                            Room(Use::kOld, changed * base_.width));
    simd::GatherMarked(base_.bytes.data(), bitmap, count, base_.width,
                       old.data());
    if (values.empty()) return ReadChanges({old, base_.width}, {});
    NDWIRE_RETURN_IF_ERROR(ReadChanges({old, base_.width}, old));
    simd::ScatterMarked(base_.bytes.data(), bitmap, old.data(), count,
                        base_.width, values.data(), stores);
    return absl::OkStatus();
  }

  // `news` may be where `old` lies, or empty as in DecodeDelta.
  absl::Status ReadChanges(const Values& old, std::span<std::byte> news,
                           Stores stores = Stores::kCached) {
    if (coding_ == Coding::kCells) return ReadCells(old, news, stores);
    if (news.empty()) {
      NDWIRE_ASSIGN_OR_RETURN(news, Room(Use::kValues, old.bytes.size()));
    }
    if (coding_ == Coding::kValues)
      return ReadInner(dtype_, true, news, stores);
    NDWIRE_ASSIGN_OR_RETURN(const std::span differences,
                            Room(Use::kSymbols, news.size()));
    NDWIRE_RETURN_IF_ERROR(ReadInner(dtype_, true, differences));
    simd::AddOld(old.bytes.data(), differences.data(), old.count(), old.width,
                 news.data());
    return absl::OkStatus();
  }

  absl::StatusOr<Cells> ReadCellWidth() {
    const std::optional<Cells> plain = CellsOf(dtype_);
    const auto dead_bits = static_cast<uint32_t>(in_.Get(1));
    const auto exponent = static_cast<uint32_t>(in_.Get(1));
    if (!plain || dead_bits > plain->mantissa_bits || exponent == 0 ||
        exponent > HighestExponent(*plain)) {
      return absl::DataLossError(absl::StrFormat(
          "cells of exponent %d with %d dead bits do not suit %s", exponent,
          dead_bits, DTypeName(dtype_)));
    }
    Cells cells = WithDeadBits(*plain, dead_bits);
    cells.exponent = exponent;
    return cells;
  }

  absl::Status ReadCells(const Values& old, std::span<std::byte> news,
                         Stores stores) {
    NDWIRE_ASSIGN_OR_RETURN(const Cells cells, ReadCellWidth());
    const uint64_t words = in_.Get(sizeof(uint32_t));
    if (words > in_.rest().size() / sizeof(uint32_t)) return CutShort();
    // The tops are the slack of the spilled words.
    static constexpr std::array<uint8_t, sizeof(uint32_t) * kStacks> kNoWords{};
    const uint8_t* spilled = kNoWords.data();
    BitStacks stacks;
    bool sound = words == 0 || words >= kStacks;
    if (words >= kStacks) {
      stacks.words = words - kStacks;
      spilled = in_.Take(stacks.words * sizeof(uint32_t));
      for (size_t i = 0; i < kStacks; ++i) {
        const auto top = static_cast<uint32_t>(in_.Get(sizeof(uint32_t)));
        sound = sound && top != 0;
        stacks.height[i] = std::bit_width(top >> 1);
        stacks.top[i] = top - std::bit_floor(top);
      }
    }
    NDWIRE_ASSIGN_OR_RETURN(const std::span symbols,
                            Room(Use::kSymbols, old.count()));
    NDWIRE_RETURN_IF_ERROR(ReadInner(DType::kUint8, true, symbols));
    if (sound &&
        simd::DecodeCells(cells, old.bytes.data(), AsOctets(symbols).data(),
                          old.count(), stacks, spilled,
                          news.empty() ? nullptr : news.data(), stores)) {
      return absl::OkStatus();
    }
    return absl::DataLossError("its raw bits do not suit its symbols");
  }

  DType dtype_;
  InCursor in_;
  Values base_;
  Coding coding_ = Coding::kValues;
};

}  // namespace
}  // namespace delta

absl::StatusOr<bool> IsBaseOf(std::span<const std::byte> coded, DType dtype,
                              std::span<const std::byte> base) {
  if (coded.size() < sizeof(uint64_t)) return delta::CutShort();
  NDWIRE_ASSIGN_OR_RETURN(
      base, delta::AsLittleEndian(dtype, base, delta::Use::kSwappedBase));
  return delta::HashOfBase(base) == LoadLittle<uint64_t>(coded.data());
}

bool IsDenseDelta(std::span<const std::byte> coded) {
  InCursor in(AsOctets(coded));
  in.Take(sizeof(uint64_t));
  return static_cast<delta::Selection>(in.Get(1) & 15) ==
         delta::Selection::kAll;
}

absl::Status DecodeDelta(DType dtype, std::span<const std::byte> coded,
                         std::span<const std::byte> base,
                         std::span<std::byte> values, Stores stores) {
  NDWIRE_ASSIGN_OR_RETURN(
      base, delta::AsLittleEndian(dtype, base, delta::Use::kSwappedBase));
  // Lines that have been read are in the cache already.
  if (values.data() == base.data()) stores = Stores::kCached;
  absl::Status status = delta::Decoder(dtype, coded, {base, ValueWidth(dtype)})
                            .Run(values, stores);
  if (stores == Stores::kStreaming) simd::FinishStreaming();
  if (std::endian::native == std::endian::big && !IsText(dtype)) {
    const size_t width = DTypeSize(Info(dtype).component);
    simd::SwapBytes(values.data(), values.data(), values.size() / width, width);
  }
  return status;
}

}  // namespace ndwire

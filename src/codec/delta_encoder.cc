#include <cstring>

#include "src/codec/cursor.h"
#include "src/codec/delta.h"
#include "src/codec/delta_planner.h"
#include "src/codec/lossless.h"
#include "src/codec/method_writers.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/simd/cells.h"
#include "src/simd/changes.h"

namespace ndwire {
namespace delta {
namespace {

// Up to one change in this many values, gaps are smaller than a bitmap.
constexpr size_t kLeastMeanGap = 16;

// Writes all that follows the hash.
class Encoder {
 public:
  Encoder(const ChunkType& type, bool fast, std::span<std::byte> out)
      : type_(type), fast_(fast), out_(AsOctets(out)), form_(out_.Take(1)) {}

  // Fails if `out` is too small, which it is only if the chunk would grow.
  const OutCursor& cursor() const { return out_; }

  absl::Status Write(const Changes& chunk) {
    NDWIRE_ASSIGN_OR_RETURN(const bool dense, LooksDense(chunk));
    if (dense) return WriteChanges(Selection::kAll, chunk);
    const size_t count = chunk.values.count();
    NDWIRE_ASSIGN_OR_RETURN(const std::span bitmap,
                            Room(Use::kBitmap, PackedSize(count, 1)));
    const size_t changed =
        simd::MarkChanges(chunk.old.bytes.data(), chunk.values.bytes.data(),
                          count, chunk.values.width, AsOctets(bitmap).data());
    if (changed == 0) {
      SetForm(Selection::kNone, Coding::kValues);
      return absl::OkStatus();
    }
    return changed * kLeastMeanGap <= count
               ? WriteGaps(chunk, AsOctets(bitmap).data(), changed)
               : WriteBitmap(chunk, bitmap, changed);
  }

  absl::Status WriteValues(Selection selection, const Values& values) {
    SetForm(selection, Coding::kValues);
    if (!HasRoom(LosslessBound(values.bytes.size()))) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(
        const size_t size,
        EncodeLossless(
            selection == Selection::kAll ? type_ : ChunkType{type_.dtype},
            EffortFor(type_.dtype, fast_), values.bytes,
            std::as_writable_bytes(out_.rest())));
    out_.Take(size);
    return absl::OkStatus();
  }

 private:
  const Effort& effort() const { return EffortFor(kIntegers, fast_); }

  void SetForm(Selection selection, Coding coding) {
    *form_ = static_cast<uint8_t>(selection) | static_cast<uint8_t>(coding)
                                                   << 4;
  }

  bool HasRoom(size_t size) {
    if (size > out_.rest().size()) out_.Take(size);
    return out_.ok();
  }

  // A lossless chunk, with its size before it unless `last`. Like residuals,
  // these are not worth trying predictors on.
  absl::Status WriteInner(const Values& values, bool last) {
    uint8_t* const prefix = out_.Take(last ? 0 : sizeof(uint32_t));
    if (!HasRoom(LosslessBound(values.bytes.size()))) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(
        const size_t size,
        WriteChunk({.values = values,
                    .type = {kIntegers},
                    .effort = &effort(),
                    .residuals = true},
                   out_.rest().first(LosslessBound(values.bytes.size()))));
    if (!last) StoreLittle<uint32_t>(size, prefix);
    out_.Take(size);
    return absl::OkStatus();
  }

  absl::Status WriteGaps(const Changes& chunk, const uint8_t* bitmap,
                         size_t changed) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            Room(Use::kPositions, changed * sizeof(uint32_t)));
    const std::span positions(reinterpret_cast<uint32_t*>(room.data()),
                              changed);
    simd::ListMarks(bitmap, chunk.values.count(), positions.data());
    Changes changes;
    NDWIRE_ASSIGN_OR_RETURN(changes.values,
                            GatherAt(chunk.values, positions, Use::kValues));
    NDWIRE_ASSIGN_OR_RETURN(changes.old,
                            GatherAt(chunk.old, positions, Use::kOld));
    uint32_t next = 0;
    for (uint32_t& position : positions) {
      const uint32_t gap = position - next;
      next = position + 1;
      position = LittleEndian(gap);
    }
    out_.Put(changed, sizeof(uint32_t));
    NDWIRE_RETURN_IF_ERROR(WriteInner({room, sizeof(uint32_t)}, false));
    return WriteChanges(Selection::kGaps, changes);
  }

  absl::Status WriteBitmap(const Changes& chunk,
                           std::span<const std::byte> bitmap, size_t changed) {
    const auto gather = [&](const Values& all,
                            Use use) -> absl::StatusOr<Values> {
      NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                              Room(use, changed * all.width));
      simd::GatherMarked(all.bytes.data(), AsOctets(bitmap).data(), all.count(),
                         all.width, room.data());
      return Values{room, all.width};
    };
    Changes changes;
    NDWIRE_ASSIGN_OR_RETURN(changes.values, gather(chunk.values, Use::kValues));
    NDWIRE_ASSIGN_OR_RETURN(changes.old, gather(chunk.old, Use::kOld));
    NDWIRE_RETURN_IF_ERROR(WriteInner({bitmap, 1}, false));
    return WriteChanges(Selection::kBitmap, changes);
  }

  absl::Status WriteChanges(Selection selection, const Changes& changes) {
    if (IsText(type_.dtype)) return WriteValues(selection, changes.values);
    NDWIRE_ASSIGN_OR_RETURN(
        const Plan plan,
        PlanCoding(changes, Info(type_.dtype).component, effort()));
    if (plan.coding == Coding::kValues) {
      return WriteValues(selection, changes.values);
    }
    SetForm(selection, plan.coding);
    if (plan.coding == Coding::kCells) return WriteCells(plan.cells, changes);
    const auto& [bytes, width] = changes.values;
    NDWIRE_ASSIGN_OR_RETURN(const std::span differences,
                            Room(Use::kSymbols, bytes.size()));
    simd::SubtractOld(changes.old.bytes.data(), bytes.data(),
                      changes.values.count(), width, differences.data());
    return WriteInner({differences, width}, true);
  }

  absl::Status WriteCells(const Cells& cells, const Changes& changes) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span symbols,
                            Room(Use::kSymbols, changes.values.count()));
    out_.Put(cells.dead_bits, 1);
    out_.Put(cells.exponent, 1);
    uint8_t* const words = out_.Take(sizeof(uint32_t));
    if (!HasRoom(LosslessBound(changes.values.bytes.size()))) {
      return absl::OkStatus();
    }
    const BitStacks stacks = simd::EncodeCells(
        cells, changes.old.bytes.data(), changes.values.bytes.data(),
        symbols.size(), AsOctets(symbols).data(), out_.rest().data());
    out_.Take(stacks.words * sizeof(uint32_t));
    const size_t tops = stacks.total_bits() == 0 ? 0 : kStacks;
    for (size_t i = 0; i < tops; ++i) {
      out_.Put(stacks.top[i] | 1U << stacks.height[i], sizeof(uint32_t));
    }
    StoreLittle<uint32_t>(stacks.words + tops, words);
    return WriteInner({symbols, 1}, true);
  }

  ChunkType type_;
  bool fast_;
  OutCursor out_;
  uint8_t* form_;
};

}  // namespace
}  // namespace delta

// With room for a bitmap before all the values.
size_t DeltaBound(size_t size) { return LosslessBound(size) + size / 8 + 64; }

absl::StatusOr<size_t> EncodeDelta(const ChunkType& type, bool fast,
                                   std::span<const std::byte> base,
                                   std::span<const std::byte> values,
                                   std::span<std::byte> out) {
  using delta::Use;
  NDWIRE_ASSIGN_OR_RETURN(
      base, delta::AsLittleEndian(type.dtype, base, Use::kSwappedBase));
  NDWIRE_ASSIGN_OR_RETURN(
      values, delta::AsLittleEndian(type.dtype, values, Use::kSwappedValues));
  const int width = ValueWidth(type.dtype);
  const delta::Changes chunk = {{base, width}, {values, width}};
  out = out.first(DeltaBound(values.size()));
  const std::span body = out.subspan(sizeof(uint64_t));

  delta::Encoder encoder(type, fast, body);
  NDWIRE_RETURN_IF_ERROR(encoder.Write(chunk));
  if (!encoder.cursor().ok() ||
      body.size() - encoder.cursor().rest().size() > values.size() + 2) {
    encoder = delta::Encoder(type, fast, body);
    NDWIRE_RETURN_IF_ERROR(
        encoder.WriteValues(delta::Selection::kAll, chunk.values));
  }
  // Last, when the base is in the cache.
  StoreLittle(delta::HashOfBase(base), out.data());
  return out.size() - encoder.cursor().rest().size();
}

}  // namespace ndwire

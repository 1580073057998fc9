#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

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

bool StartsSparse(const Changes& chunk) {
  std::array<uint8_t, 8> bitmap;
  const size_t count = std::min<size_t>(chunk.values.count(), 64);
  return 4 * simd::MarkChanges(chunk.old.bytes.data(),
                               chunk.values.bytes.data(), count,
                               chunk.values.width, bitmap.data()) <=
         count;
}

// Hashes the base and gathers the changes, a piece at a time, until there are
// too many for gaps.
struct SparseScan {
  absl::Status Run(const Changes& chunk) {
    const int width = chunk.values.width;
    const size_t size = chunk.values.bytes.size();
    const size_t most = chunk.values.count() / kLeastMeanGap;
    const size_t room = most + std::min(size, kHashPieceBytes) / width;
    NDWIRE_ASSIGN_OR_RETURN(const std::span numbers,
                            Room(Use::kPositions, room * sizeof(uint32_t)));
    NDWIRE_ASSIGN_OR_RETURN(const std::span olds,
                            Room(Use::kOld, most * width));
    NDWIRE_ASSIGN_OR_RETURN(const std::span news,
                            Room(Use::kValues, most * width));
    size_t found = 0;
    // Where the last change ends, counted from the piece. It wraps below 0.
    uint32_t end = 0;
    while (scanned_bytes < size) {
      const size_t piece = std::min(kHashPieceBytes, size - scanned_bytes);
      const Values old = {chunk.old.bytes.subspan(scanned_bytes, piece), width};
      const Values values = {chunk.values.bytes.subspan(scanned_bytes, piece),
                             width};
      hash = HashOfBase(old.bytes, hash);
      scanned_bytes += piece;
      auto* const next = reinterpret_cast<uint32_t*>(numbers.data()) + found;
      const std::span positions(
          next, simd::ListChanges(old.bytes.data(), values.bytes.data(),
                                  old.count(), width, next));
      too_many = found + positions.size() > most;
      if (too_many) return absl::OkStatus();
      GatherAt(old, positions, olds.data() + found * width);
      GatherAt(values, positions, news.data() + found * width);
      found += positions.size();
      for (uint32_t& position : positions) {
        position = LittleEndian(position - std::exchange(end, position + 1));
      }
      end -= old.count();
    }
    gaps = {numbers.first(found * sizeof(uint32_t)), sizeof(uint32_t)};
    changes = {{olds.first(found * width), width},
               {news.first(found * width), width}};
    return absl::OkStatus();
  }

  size_t scanned_bytes = 0;
  uint64_t hash = 0;
  bool too_many = false;
  Values gaps;
  Changes changes;
};

// Writes all that follows the hash.
class Encoder {
 public:
  Encoder(const ChunkType& type, bool fast, std::span<std::byte> out)
      : type_(type), fast_(fast), out_(AsOctets(out)), form_(out_.Take(1)) {}

  // Fails if `out` is too small, which it is only if the chunk would grow.
  const OutCursor& cursor() const { return out_; }

  // Returns the hash of the base.
  absl::StatusOr<uint64_t> Write(const Changes& chunk) {
    // A sample of memory that is not in the cache takes long to fetch, so a
    // chunk that starts sparse is scanned first.
    SparseScan scan;
    bool dense = false;
    if (StartsSparse(chunk)) NDWIRE_RETURN_IF_ERROR(scan.Run(chunk));
    if (scan.scanned_bytes == 0 || scan.too_many) {
      NDWIRE_ASSIGN_OR_RETURN(dense, LooksDense(chunk));
    }
    if (!dense && scan.scanned_bytes == 0)
      NDWIRE_RETURN_IF_ERROR(scan.Run(chunk));
    const std::span rest = chunk.old.bytes.subspan(scan.scanned_bytes);
    const uint64_t hash = HashOfBase(rest, scan.hash);
    if (dense) {
      NDWIRE_RETURN_IF_ERROR(WriteChanges(Selection::kAll, chunk));
    } else if (scan.too_many) {
      NDWIRE_RETURN_IF_ERROR(WriteBitmap(chunk));
    } else if (scan.gaps.count() == 0) {
      SetForm(Selection::kNone, Coding::kValues);
    } else {
      out_.Put(scan.gaps.count(), sizeof(uint32_t));
      NDWIRE_RETURN_IF_ERROR(WriteInner(scan.gaps, false));
      NDWIRE_RETURN_IF_ERROR(WriteChanges(Selection::kGaps, scan.changes));
    }
    return hash;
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

  absl::Status WriteBitmap(const Changes& chunk) {
    const size_t count = chunk.values.count();
    NDWIRE_ASSIGN_OR_RETURN(const std::span bitmap,
                            Room(Use::kBitmap, PackedSize(count, 1)));
    const size_t changed =
        simd::MarkChanges(chunk.old.bytes.data(), chunk.values.bytes.data(),
                          count, chunk.values.width, AsOctets(bitmap).data());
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
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t hash, encoder.Write(chunk));
  StoreLittle(hash, out.data());
  if (!encoder.cursor().ok() ||
      body.size() - encoder.cursor().rest().size() > values.size() + 2) {
    encoder = delta::Encoder(type, fast, body);
    NDWIRE_RETURN_IF_ERROR(
        encoder.WriteValues(delta::Selection::kAll, chunk.values));
  }
  return out.size() - encoder.cursor().rest().size();
}

}  // namespace ndwire

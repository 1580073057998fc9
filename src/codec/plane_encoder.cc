#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "src/codec/planes.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/simd/fields.h"
#include "src/simd/levels.h"
#include "src/simd/planes.h"

namespace ndwire {
namespace {

using simd::ByteTable;

// The look-ups that encode one plane.
struct PlaneTables {
  void Build(const PlaneCode& plane) {
    const auto& [levels, symbols] = plane.code;
    const int count = static_cast<int>(symbols.size());
    ranks = ByteTable(256 >> plane.field.bits, UINT8_MAX);
    for (int rank = 0; rank < count; ++rank) ranks.Set(symbols[rank], rank);

    int rank = 0;
    for (size_t depth = 0; depth < levels.size(); ++depth) {
      // The many rare symbols lie under the last node, whose digit is all ones.
      digits[depth] = ByteTable(count, (1 << levels[depth].bits) - 1);
      for (int leaf = 0; leaf < levels[depth].leaves; ++leaf, ++rank) {
        int node = leaf;
        for (size_t up = depth + 1; up-- > 0;) {
          digits[up].Set(rank, node & digits[up].fill());
          if (up > 0) node = (node >> levels[up].bits) + levels[up - 1].leaves;
        }
      }
    }
  }

  ByteTable ranks;
  std::array<ByteTable, kMaxLevels> digits;
};

struct Workspace {
  alignas(64) uint8_t planes[kMaxWidth][kBlockValues + simd::kSlack];
  PlaneTables tables[kMaxWidth];
};

class BlockEncoder {
 public:
  BlockEncoder(const ChunkCode& code, Workspace& space, OutCursor& out)
      : code_(code),
        width_(code.alignment.width),
        passes_(code.Passes()),
        space_(space),
        out_(out) {
    for (int p = 0; p < width_; ++p) {
      if (code.planes[p].coded()) space.tables[p].Build(code.planes[p]);
    }
  }

  // Returns the number of misses.
  size_t Encode(const std::byte* values, size_t count) {
    const uint8_t* const start = out_.rest().data();
    // Planes that are stored whole come first, and are split straight into
    // place if that overwrites nothing.
    const bool in_place = count % simd::kSlack == 0;
    uint8_t* whole[kMaxWidth];
    uint8_t* planes[kMaxWidth];
    for (int p = 0; p < width_; ++p) {
      whole[p] = code_.planes[p].whole() ? out_.Take(count) : nullptr;
      planes[p] = whole[p] && in_place ? whole[p] : space_.planes[p];
    }
    ahead_.input = {values + count * width_, count * width_, count * passes_};
    ahead_.output = {start + last_size_, last_size_, count * passes_};
    simd::SplitPlanes(values, count, code_.alignment, planes, ahead_);
    for (int p = 0; p < width_ && !in_place; ++p) {
      if (whole[p] != nullptr) std::memcpy(whole[p], planes[p], count);
    }
    for (int p = 0; p < width_; ++p) {
      if (!code_.planes[p].whole()) PutField(p, count);
      if (code_.planes[p].coded()) PutLevels(p, count);
    }
    const size_t misses = PutMisses(values, count);
    last_size_ = out_.rest().data() - start;
    return misses;
  }

 private:
  void PutField(int p, size_t count) {
    const PlaneCode& plane = code_.planes[p];
    uint8_t* const packed = out_.Take(PackedSize(count, plane.field.bits));
    if (packed == nullptr || (plane.field.bits == 0 && plane.coded())) return;
    simd::PackField(space_.planes[p], count, plane.field, plane.fill, packed,
                    misses_, ahead_);
  }

  void PutLevels(int p, size_t count) {
    const PlaneCode& plane = code_.planes[p];
    const PlaneTables& tables = space_.tables[p];
    uint8_t* const ranks = space_.planes[p];
    simd::RankSymbols(ranks, count, plane.field.bits, tables.ranks,
                      static_cast<int>(plane.code.symbols.size()), ranks,
                      misses_, ahead_);
    int deeper = 0;
    for (size_t i = 0; i < plane.code.levels.size() && count > 0; ++i) {
      const Level& level = plane.code.levels[i];
      uint8_t* const packed = out_.Take(PackedSize(count, level.bits));
      if (packed == nullptr) return;
      deeper += level.leaves;
      count = simd::EncodeLevel(ranks, count, tables.digits[i], level.bits,
                                deeper, packed, ahead_);
    }
  }

  size_t PutMisses(const std::byte* values, size_t count) {
    size_t misses = 0;
    misses_.Drain([&](size_t i) {
      uint8_t* const miss = i < count ? out_.Take(MissBytes(width_)) : nullptr;
      if (miss == nullptr) return;
      StoreLittle<uint16_t>(i, miss);
      std::memcpy(miss + sizeof(uint16_t), values + i * width_, width_);
      ++misses;
    });
    return misses;
  }

  const ChunkCode& code_;
  int width_;
  size_t passes_;
  Workspace& space_;
  OutCursor& out_;
  simd::EncoderAhead ahead_{this};
  simd::MissMap misses_;
  // Of the last block. The next ones are likely to be as large.
  size_t last_size_ = 0;
};

}  // namespace

absl::StatusOr<size_t> EncodePlanes(const ChunkCode& code,
                                    std::span<const std::byte> values,
                                    OutCursor& out) {
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span memory,
                          scratch.Get(sizeof(Workspace)));
  BlockEncoder encoder(code, *new (memory.data()) Workspace, out);

  WriteChunkCode(code, out);
  const size_t width = code.alignment.width;
  const size_t count = values.size() / width;
  // The last block's size is implied.
  uint8_t* sizes = out.Take((count - 1) / kBlockValues * sizeof(uint32_t));
  size_t misses = 0;
  for (size_t i = 0; i < count && out.ok(); i += kBlockValues) {
    const size_t room = out.rest().size();
    const bool follows = i + kBlockValues < count;
    misses +=
        encoder.Encode(&values[i * width], follows ? kBlockValues : count - i);
    if (follows) {
      StoreLittle<uint32_t>(room - out.rest().size(), sizes);
      sizes += sizeof(uint32_t);
    }
  }
  return misses;
}

}  // namespace ndwire

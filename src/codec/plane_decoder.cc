#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "absl/strings/str_format.h"
#include "src/codec/planes.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/simd/fields.h"
#include "src/simd/join.h"
#include "src/simd/levels.h"
#include "src/simd/planes.h"

namespace ndwire {
namespace {

using simd::ByteTable;

constexpr size_t kPaddedBlock = kBlockValues + simd::kSlack;

struct Workspace {
  alignas(64) uint8_t planes[kMaxWidth][kPaddedBlock];
  // The nodes of the levels after the first, back to back.
  alignas(64) uint8_t deeper[kMaxLevels * kPaddedBlock];
  ByteTable symbols[kMaxWidth][kMaxLevels];
};

class BlockDecoder {
 public:
  BlockDecoder(const ChunkCode& code, Workspace& space, size_t longest)
      : code_(code),
        width_(code.alignment.width),
        passes_(code.Passes()),
        space_(space) {
    for (int p = 0; p < width_; ++p) {
      const PlaneCode& plane = code.planes[p];
      const bool top = p + 1 == width_;
      if (plane.field.bits % 8 != 0 && !plane.field.wraps() &&
          (p == 0 || top) && joins_field_ < 0) {
        joins_field_ = p;
      }
      if (plane.coded()) {
        BuildTables(plane, space.symbols[p]);
      } else if (plane.field.bits == 0 || p == joins_field_) {
        std::memset(space.planes[p], *plane.fill, longest);
      }
    }
  }

  // `block` must be followed by simd::kSlack readable bytes.
  bool Decode(std::span<const uint8_t> block, size_t count, std::byte* values,
              Stores stores) {
    InCursor in(block);
    input_ = {};
    for (int p = 0; p < width_; ++p) {
      input_.planes[p] =
          code_.planes[p].whole() ? in.Take(count) : space_.planes[p];
    }
    ahead_ = {block.data() + block.size(), block.size(), count * passes_};
    for (int p = 0; p < width_; ++p) {
      if (!code_.planes[p].whole()) GetPlane(p, count, in);
    }
    if (!in.ok()) return false;
    simd::JoinPlanes(input_, count, code_.alignment, values, stores, ahead_);
    while (!in.rest().empty()) {
      const size_t i = in.Get(sizeof(uint16_t));
      const uint8_t* const value = in.Take(width_);
      if (value == nullptr || i >= count) return false;
      std::memcpy(values + i * width_, value, width_);
    }
    return true;
  }

 private:
  static void BuildTables(const PlaneCode& plane, ByteTable* tables) {
    const auto& levels = plane.code.levels;
    const uint8_t* symbol = plane.code.symbols.data();
    int nodes = 1;
    for (const Level& level : levels) {
      nodes <<= level.bits;
      *tables = ByteTable(&level == &levels.back() ? nodes : level.leaves, 0);
      for (int leaf = 0; leaf < level.leaves; ++leaf) {
        tables->Set(leaf, *symbol++ << plane.field.bits);
      }
      nodes -= level.leaves;
      ++tables;
    }
  }

  void GetPlane(int p, size_t count, InCursor& in) {
    const PlaneCode& plane = code_.planes[p];
    const uint8_t* const packed = in.Take(PackedSize(count, plane.field.bits));
    if (packed == nullptr) return;
    const bool top = p + 1 == width_;
    if (plane.coded())
      GetSymbols(p, count, top && (plane.field.bits == 0 || p == joins_field_),
                 in);
    if (p == joins_field_) {
      input_.packed = packed;
      input_.field = plane.field;
      input_.in_top = top;
    } else if (plane.field.bits > 0) {
      simd::UnpackField(packed, count, plane.field, plane.fill,
                        space_.planes[p], ahead_);
    }
  }

  // If it `may_leave` the first level to JoinPlanes, it does.
  void GetSymbols(int p, size_t count, bool may_leave, InCursor& in) {
    const auto& levels = code_.planes[p].code.levels;
    std::array<std::span<uint8_t>, kMaxLevels> reached;
    uint8_t* nodes = space_.planes[p];
    uint8_t* next = space_.deeper;
    size_t depth = 0;
    for (int parents = 1; depth < levels.size() && count > 0; ++depth) {
      const Level& level = levels[depth];
      const uint8_t* const packed = in.Take(PackedSize(count, level.bits));
      if (packed == nullptr) return;
      reached[depth] = {nodes, count};
      // A level with one parent need not be told which.
      const Level* const above = parents > 1 ? &levels[depth - 1] : nullptr;
      parents = (parents << level.bits) - space_.symbols[p][depth].size();
      count = simd::DescendLevel(packed, count, above, level, nodes,
                                 parents > 1 ? next : nullptr, ahead_);
      nodes = next;
      next += (count + 63) / 64 * 64 + simd::kSlack;
    }
    for (const uint8_t* deeper = nullptr; depth-- > 0;) {
      const ByteTable& symbols = space_.symbols[p][depth];
      if (depth == 0 && may_leave &&
          symbols.size() <= simd::JoinInput::kMaxLeaves) {
        input_.symbols = &symbols;
        input_.deeper = space_.deeper;
        return;
      }
      simd::AscendLevel(reached[depth].data(), reached[depth].size(), symbols,
                        deeper, ahead_);
      deeper = reached[depth].data();
    }
  }

  const ChunkCode& code_;
  int width_;
  size_t passes_;
  Workspace& space_;
  // The plane whose field is left to JoinPlanes, if any.
  int joins_field_ = -1;
  simd::JoinInput input_;
  simd::ReadAhead ahead_{this};
};

}  // namespace

absl::Status DecodePlanes(std::span<const uint8_t> coded, int width,
                          std::span<std::byte> values, Stores stores) {
  InCursor in(coded);
  NDWIRE_ASSIGN_OR_RETURN(const ChunkCode code, ReadChunkCode(width, in));
  const size_t count = values.size() / width;
  const uint8_t* sizes = in.Take((count - 1) / kBlockValues * sizeof(uint32_t));

  thread_local Scratch scratch;
  thread_local Scratch padded;
  NDWIRE_ASSIGN_OR_RETURN(const std::span memory,
                          scratch.Get(sizeof(Workspace)));
  BlockDecoder decoder(code, *new (memory.data()) Workspace,
                       std::min(count, kBlockValues));
  for (size_t i = 0; i < count; i += kBlockValues) {
    const size_t number = i / kBlockValues;
    const bool last = i + kBlockValues >= count;
    const size_t size =
        last || !in.ok()
            ? in.rest().size()
            : LoadLittle<uint32_t>(sizes + number * sizeof(uint32_t));
    const uint8_t* block = in.Take(size);
    if (block != nullptr && in.rest().size() < simd::kSlack) {
      NDWIRE_ASSIGN_OR_RETURN(const std::span copy,
                              padded.Get(size + simd::kSlack));
      block = static_cast<uint8_t*>(std::memcpy(copy.data(), block, size));
    }
    if (block == nullptr ||
        !decoder.Decode({block, size}, last ? count - i : kBlockValues,
                        &values[i * width], stores)) {
      return absl::DataLossError(absl::StrFormat(
          "block %d does not hold the values that its code calls for", number));
    }
  }
  return absl::OkStatus();
}

}  // namespace ndwire

#include "src/cuda/forms.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace ndwire::cuda {
namespace {

static_assert(std::size(DecodeCode{}.levels) == kMaxLevels);

// Calls `add(plane, index)` for each coded plane, which may refuse.
template <typename Add>
bool SetForm(const ChunkCode& code, ChunkForm& form, Add add) {
  form.alignment = code.alignment;
  int8_t codes = 0;
  for (int p = 0; p < code.alignment.width; ++p) {
    const PlaneCode& plane = code.planes[p];
    form.planes[p] = {static_cast<uint8_t>(plane.field.bits),
                      static_cast<uint8_t>(plane.field.shift),
                      plane.fill.value_or(0), -1};
    if (!plane.coded()) continue;
    if (codes == kMaxCodedPlanes || !add(plane, codes)) return false;
    form.planes[p].code = codes++;
  }
  return true;
}

bool SetPaths(const PrefixCode& prefix, EncodeCode& code) {
  int above[kMaxLevels + 1] = {};
  code.depth = prefix.levels.size();
  const uint8_t* symbol = prefix.symbols.data();
  std::ranges::fill(code.levels, 0);
  for (size_t depth = 0; depth < code.depth; ++depth) {
    code.bits[depth] = prefix.levels[depth].bits;
    above[depth + 1] = above[depth] + code.bits[depth];
    if (above[depth + 1] > 32) return false;
    for (int leaf = 0; leaf < prefix.levels[depth].leaves; ++leaf, ++symbol) {
      code.levels[*symbol] = depth + 1;
      code.paths[*symbol] = 0;
      uint32_t node = leaf;
      for (size_t up = depth + 1; up-- > 0;) {
        code.paths[*symbol] |= (node & ((1U << code.bits[up]) - 1))
                               << above[up];
        if (up > 0)
          node = (node >> code.bits[up]) + prefix.levels[up - 1].leaves;
      }
    }
  }
  // A miss is coded as the first symbol.
  const uint8_t first = prefix.symbols[0];
  for (size_t missing = 0; missing < std::size(code.levels); ++missing) {
    if (code.levels[missing] != 0) continue;
    code.levels[missing] = code.levels[first] | EncodeCode::kMiss;
    code.paths[missing] = code.paths[first];
  }
  return true;
}

}  // namespace

std::optional<DecodeChunkJob> DecodeJobOf(const ChunkCode& code) {
  DecodeChunkJob job = {};
  const auto add = [&](const PlaneCode& plane, int index) {
    DecodeCode& out = job.codes[index];
    int parents = 1;
    for (const Level& level : plane.code.levels) {
      out.levels[out.depth++] = {static_cast<uint8_t>(level.bits), parents == 1,
                                 static_cast<uint16_t>(level.leaves)};
      parents = (parents << level.bits) - level.leaves;
    }
    std::ranges::transform(
        plane.code.symbols, out.symbols,
        [&](uint8_t symbol) { return symbol << plane.field.bits; });
    return true;
  };
  if (!SetForm(code, job.form, add)) return std::nullopt;
  return job;
}

bool SetCode(const ChunkCode& code, EncodeJob& job) {
  return SetForm(code, job.form, [&](const PlaneCode& plane, int index) {
    return SetPaths(plane.code, job.codes[index]);
  });
}

std::optional<FloatType> FloatTypeOf(DType dtype) {
  if (dtype == DType::kFloat16) return FloatType::kFloat16;
  if (dtype == DType::kBfloat16) return FloatType::kBfloat16;
  if (dtype == DType::kFloat32) return FloatType::kFloat32;
  return std::nullopt;
}

BlockRows RowsOf(BlockFormat format, size_t count, size_t row) {
  const BlockFormatInfo& info = Info(format);
  // Rows of whole blocks follow each other as if they were one.
  if (info.values > 1 && row % info.values == 0) row = count;
  return {format, static_cast<uint32_t>(count / row),
          static_cast<uint32_t>(row),
          static_cast<uint32_t>(info.row_bytes(row))};
}

}  // namespace ndwire::cuda

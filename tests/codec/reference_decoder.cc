#include "tests/codec/reference_decoder.h"

#include <zstd.h>

#include <algorithm>
#include <exception>
#include <numeric>

namespace ndwire {
namespace {

using Numbers = std::vector<uint64_t>;

struct Invalid : std::exception {};

void Require(bool condition) {
  if (!condition) throw Invalid();
}

uint64_t Ones(uint64_t bits) { return bits == 64 ? ~0ULL : (1ULL << bits) - 1; }

class Input {
 public:
  explicit Input(std::span<const std::byte> bytes) : bytes_(bytes) {}

  std::span<const std::byte> rest() const { return bytes_; }

  Input Part(size_t size) {
    Require(size <= bytes_.size());
    const Input part(bytes_.first(size));
    bytes_ = bytes_.subspan(size);
    return part;
  }
  Input Inner(bool last) { return Part(last ? bytes_.size() : Number(4)); }

  Numbers Digits(size_t count, size_t bits) {
    const auto bytes = Part((count * bits + 7) / 8).rest();
    Numbers digits(count);
    for (size_t bit = 0; bit < count * bits; ++bit) {
      const auto byte = std::to_integer<uint64_t>(bytes[bit / 8]);
      digits[bit / bits] |= (byte >> bit % 8 & 1) << bit % bits;
    }
    return digits;
  }
  uint64_t Number(size_t size) { return Digits(1, 8 * size)[0]; }

 private:
  std::span<const std::byte> bytes_;
};

struct Plane {
  uint64_t field = 0;
  uint64_t shift = 0;
  uint64_t fill = 0;
  Numbers bits;
  std::vector<Numbers> leaves;

  uint64_t Placed(uint64_t digit) const {
    return (digit << shift | digit >> (8 - shift)) & 255;
  }
};

Plane ReadPlane(Input& in) {
  const Numbers head = in.Digits(2, 4);
  Plane plane = {.field = head[0]};
  const size_t levels = head[1];
  Require(plane.field <= (levels > 0 ? 7 : 8));
  if (levels == 0) {
    if (plane.field == 8) return plane;
    plane.shift = in.Number(1);
    plane.fill = in.Number(1);
    Require(plane.shift < 8 &&
            (plane.fill & plane.Placed(Ones(plane.field))) == 0);
    return plane;
  }
  plane.bits = in.Digits(levels, 8);
  plane.leaves.resize(levels);
  const Numbers rows = in.Digits(16, 1);
  size_t symbols = 0;
  for (size_t row = 0; row < 16; ++row) {
    const Numbers depths = rows[row] != 0 ? in.Digits(16, 4) : Numbers();
    for (size_t i = 0; i < depths.size(); ++i) {
      if (depths[i] == 0) continue;
      Require(depths[i] <= levels && 16 * row + i < 256U >> plane.field);
      plane.leaves[depths[i] - 1].push_back(16 * row + i);
      ++symbols;
    }
  }
  Require(symbols > 0);
  size_t open = 1;
  for (size_t level = 0; level < levels; ++level) {
    Require(open > 0 && plane.bits[level] >= 1 && plane.bits[level] <= 7);
    open <<= plane.bits[level];
    Require(open <= 256 && open >= plane.leaves[level].size());
    open -= plane.leaves[level].size();
  }
  return plane;
}

Numbers ReadBytes(const Plane& plane, size_t count, Input& in) {
  Numbers bytes = in.Digits(count, plane.field);
  for (uint64_t& byte : bytes) byte = plane.Placed(byte) | plane.fill;
  Numbers parents(count);
  std::vector<size_t> going(count);
  std::iota(going.begin(), going.end(), 0);
  for (size_t level = 0; level < plane.bits.size(); ++level) {
    const Numbers digits = in.Digits(going.size(), plane.bits[level]);
    const Numbers& leaves = plane.leaves[level];
    std::vector<size_t> deeper;
    for (size_t j = 0; j < going.size(); ++j) {
      const size_t i = going[j];
      const uint64_t node = parents[i] << plane.bits[level] | digits[j];
      if (node < leaves.size()) {
        bytes[i] |= leaves[node] << plane.field;
      } else {
        parents[i] = node - leaves.size();
        deeper.push_back(i);
      }
    }
    going = deeper;
  }
  return bytes;
}

Numbers Planes(Input in, size_t width, size_t count) {
  constexpr size_t kBlock = 16384;
  const uint64_t bits = 8 * width;
  const uint64_t rotation = in.Number(1);
  const uint64_t drop = in.Number(1);
  const uint64_t bias = in.Number(width);
  Require(rotation < bits && drop < bits);
  std::vector<Plane> planes(width);
  for (Plane& plane : planes) plane = ReadPlane(in);
  const Numbers sizes = in.Digits((count - 1) / kBlock, 32);

  Numbers values;
  for (size_t number = 0; number <= sizes.size(); ++number) {
    Input block =
        in.Part(number < sizes.size() ? sizes[number] : in.rest().size());
    Numbers some(std::min(kBlock, count - values.size()));
    for (const bool whole : {true, false}) {
      for (size_t p = 0; p < width; ++p) {
        if ((planes[p].field == 8) != whole) continue;
        const Numbers bytes = ReadBytes(planes[p], some.size(), block);
        for (size_t i = 0; i < some.size(); ++i) some[i] |= bytes[i] << 8 * p;
      }
    }
    for (uint64_t& value : some) {
      value =
          (value >> rotation | value << (bits - rotation) % bits) & Ones(bits);
      const uint64_t top = bits - 1;
      if ((value >> top) != (value >> (top - drop) & 1)) {
        value ^= 1ULL << top | 1ULL << (top - drop);
      }
      value = (value + bias) & Ones(bits);
    }
    while (!block.rest().empty()) {
      const uint64_t position = block.Number(2);
      Require(position < some.size());
      some[position] = block.Number(width);
    }
    values.insert(values.end(), some.begin(), some.end());
  }
  return values;
}

Numbers Chunk(Input in, size_t width, size_t count, int depth);

Numbers Sparse(Input in, size_t width, size_t count, int depth) {
  Numbers values(count, in.Number(width));
  const Numbers bitmap = Chunk(in.Inner(false), 1, (count + 7) / 8, depth + 1);
  std::vector<size_t> places;
  for (size_t i = 0; i < count; ++i) {
    if ((bitmap[i / 8] >> i % 8 & 1) != 0) places.push_back(i);
  }
  Require(!places.empty());
  const Numbers others = Chunk(in, width, places.size(), depth + 1);
  for (size_t i = 0; i < places.size(); ++i) values[places[i]] = others[i];
  return values;
}

Numbers Predicted(Input in, size_t width, size_t count, int depth) {
  const Numbers distances = in.Digits(2, 32);
  Require(distances[0] > 0 && distances[0] <= count && distances[1] <= count);
  Numbers values = Chunk(in, width, count, depth + 1);
  for (uint64_t& value : values)
    value = value % 2 == 0 ? value / 2 : ~(value / 2);
  for (const size_t back : distances) {
    for (size_t i = back; back > 0 && i < count; ++i)
      values[i] += values[i - back];
  }
  for (uint64_t& value : values) value &= Ones(8 * width);
  return values;
}

Numbers Chunk(Input in, size_t width, size_t count, int depth) {
  Require(depth < 4);
  Numbers values;
  switch (in.Number(1)) {
    case 0:
      Require(in.rest().size() == count * width);
      return in.Digits(count, 8 * width);
    case 1:
      Require(in.rest().size() == width);
      values.assign(count, in.Number(width));
      return values;
    case 2:
      return Planes(in, width, count);
    case 3: {
      std::vector<std::byte> bytes(count * width);
      Require(ZSTD_decompress(bytes.data(), bytes.size(), in.rest().data(),
                              in.rest().size()) == bytes.size());
      return Input(bytes).Digits(count, 8 * width);
    }
    case 4:
      return Sparse(in, width, count, depth);
    case 5:
      return Predicted(in, width, count, depth);
    case 6:
      values.resize(count);
      for (size_t p = 0; p < width; ++p) {
        const Numbers bytes =
            Chunk(in.Inner(p + 1 == width), 1, count, depth + 1);
        for (size_t i = 0; i < count; ++i) values[i] |= bytes[i] << 8 * p;
      }
      return values;
    case 7:
      while (values.size() < count) {
        const size_t some = std::min(131072 / width, count - values.size());
        const Numbers piece = Chunk(in.Inner(values.size() + some == count),
                                    width, some, depth + 1);
        values.insert(values.end(), piece.begin(), piece.end());
      }
      return values;
    default:
      throw Invalid();
  }
}

}  // namespace

std::optional<std::vector<uint64_t>> ReferenceDecode(
    std::span<const std::byte> chunk, int width, size_t count) {
  try {
    return Chunk(Input(chunk), width, count, 0);
  } catch (const Invalid&) {
    return std::nullopt;
  }
}

}  // namespace ndwire

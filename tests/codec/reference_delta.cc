#include "tests/codec/reference_delta.h"

#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <numeric>
#include <utility>

#include "tests/codec/reference_decoder.h"

namespace ndwire {
namespace {

using Numbers = std::vector<uint64_t>;

struct Invalid : std::exception {};

void Require(bool condition) {
  if (!condition) throw Invalid();
}

class Input {
 public:
  explicit Input(std::span<const std::byte> bytes) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }

  uint64_t Number(size_t size) {
    uint64_t number = 0;
    const auto bytes = Take(size);
    for (size_t i = 0; i < size; ++i) {
      number |= std::to_integer<uint64_t>(bytes[i]) << 8 * i;
    }
    return number;
  }

  Numbers Inner(bool last, int width, size_t count) {
    const std::optional<Numbers> values =
        ReferenceDecode(Take(last ? bytes_.size() : Number(4)), width, count);
    if (!values) throw Invalid();
    return *values;
  }

 private:
  std::span<const std::byte> Take(size_t size) {
    Require(size <= bytes_.size());
    return std::exchange(bytes_, bytes_.subspan(size)).first(size);
  }

  std::span<const std::byte> bytes_;
};

uint64_t Move(uint64_t code) { return code % 2 == 0 ? code / 2 : ~(code / 2); }

// The bits of each stack, top last.
class Stacks {
 public:
  explicit Stacks(Input& in) {
    for (uint64_t count = in.Number(4); count > 0; --count) {
      words_.push_back(in.Number(4));
    }
    for (size_t stack = words_.empty() ? 0 : bits_.size(); stack-- > 0;) {
      const uint64_t top = TakeWord();
      Require(top != 0);
      PutUnder(stack, top, std::bit_width(top) - 1);
    }
  }

  uint64_t Pop(size_t stack, size_t count) {
    if (bits_[stack].size() < count) PutUnder(stack, TakeWord(), 32);
    uint64_t number = 0;
    for (; count > 0; --count, bits_[stack].pop_back()) {
      number = 2 * number + bits_[stack].back();
    }
    return number;
  }

  bool empty() const {
    return words_.empty() && std::ranges::all_of(bits_, &Numbers::empty);
  }

 private:
  uint64_t TakeWord() {
    Require(!words_.empty());
    const uint64_t word = words_.back();
    words_.pop_back();
    return word;
  }

  void PutUnder(size_t stack, uint64_t word, size_t count) {
    while (count-- > 0) {
      bits_[stack].insert(bits_[stack].begin(), word >> count & 1);
    }
  }

  Numbers words_;
  std::array<Numbers, 16> bits_;
};

Numbers DecodeCells(Input& in, int width, int mantissa_bits,
                    const Numbers& old) {
  const auto dead = static_cast<int64_t>(in.Number(1));
  const auto exponent = static_cast<int64_t>(in.Number(1));
  Require(mantissa_bits > 0 && dead <= mantissa_bits && exponent >= 1 &&
          exponent < 1 << (8 * width - 1 - mantissa_bits));
  const int64_t m = mantissa_bits - dead;
  const int64_t bits = 8 * width - 1 - dead;
  const int64_t end = int64_t{1} << bits;
  const auto cell_of = [&](int64_t magnitude) {
    const int64_t e = std::clamp<int64_t>(magnitude >> m, 1, exponent);
    return (magnitude - ((e - 1) << m)) >> std::min<int64_t>(exponent - e, 62);
  };
  // The least magnitude whose cell is at least this.
  const auto start_of = [&](int64_t cell) {
    int64_t low = 0;
    for (int64_t high = end; low < high;) {
      const int64_t middle = (low + high) / 2;
      cell_of(middle) < cell ? low = middle + 1 : high = middle;
    }
    return low;
  };

  Stacks stacks(in);
  const Numbers symbols = in.Inner(true, 1, old.size());
  Numbers values(old.size());
  for (size_t group = 0; group < old.size(); group += 16) {
    for (size_t i = std::min(group + 16, old.size()); i-- > group;) {
      uint64_t sign = symbols[i] % 2;
      uint64_t magnitude = 0;
      if (symbols[i] >= 254) {
        magnitude = stacks.Pop(i % 16, bits);
      } else {
        const auto before = static_cast<int64_t>(old[i] >> dead);
        int64_t cell = cell_of(before % end);
        if (before >= end) cell = -1 - cell;
        cell += static_cast<int64_t>(Move(symbols[i]));
        sign = cell < 0 ? 1 : 0;
        if (cell < 0) cell = -1 - cell;
        const uint64_t start = start_of(cell);
        const uint64_t stop = start_of(cell + 1);
        Require(start < stop);
        magnitude =
            start + stacks.Pop(i % 16, std::bit_width(stop - start - 1));
      }
      values[i] = (sign << bits | magnitude) << dead;
    }
  }
  Require(stacks.empty());
  return values;
}

Numbers Select(Input& in, uint64_t selection, size_t count) {
  Numbers places;
  if (selection == 1) {
    places.resize(count);
    std::iota(places.begin(), places.end(), 0);
  } else if (selection == 2) {
    const Numbers bitmap = in.Inner(false, 1, (count + 7) / 8);
    for (size_t i = 0; i < count; ++i) {
      if ((bitmap[i / 8] >> i % 8 & 1) != 0) places.push_back(i);
    }
  } else {
    const uint64_t selected = in.Number(4);
    Require(selection == 3 && selected >= 1 && selected <= count);
    for (const uint64_t gap : in.Inner(false, 4, selected)) {
      places.push_back((places.empty() ? 0 : places.back() + 1) + gap);
    }
  }
  Require(!places.empty() && places.back() < count);
  return places;
}

}  // namespace

std::optional<Numbers> ReferenceDecodeDelta(std::span<const std::byte> chunk,
                                            int width, int mantissa_bits,
                                            Numbers base) try {
  Input in(chunk);
  in.Number(8);
  const uint64_t form = in.Number(1);
  if (form == 0) return in.empty() ? std::optional(base) : std::nullopt;
  const uint64_t coding = form / 16;
  Require(coding <= 2);
  const Numbers places = Select(in, form % 16, base.size());
  Numbers old;
  for (const uint64_t place : places) old.push_back(base[place]);
  const Numbers coded = coding == 2 ? DecodeCells(in, width, mantissa_bits, old)
                                    : in.Inner(true, width, old.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const uint64_t value = coding == 1 ? old[i] + Move(coded[i]) : coded[i];
    base[places[i]] = value & ~uint64_t{0} >> (64 - 8 * width);
  }
  return base;
} catch (const Invalid&) {
  return std::nullopt;
}

}  // namespace ndwire

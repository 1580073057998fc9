// NumPy's NUL-padded text (U and S) as string and bytes tensors, and back.
//
// A call into Python's codecs costs more than a word does, so the text of a
// block of elements is converted at once.

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/buffer.h"
#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

constexpr bool kLittleEndian = std::endian::native == std::endian::little;

// Text moves in steps of this many bytes, since a copy of a fixed size has no
// branch to mispredict. Scratch memory has one step to spare.
constexpr size_t kStep = 64;

// So many that a block stays in the first-level cache.
size_t ElementsPerBlock(size_t item_size) {
  return (size_t{16} << 10) / (item_size + sizeof(std::string_view)) + 1;
}

// Makes `scratch` hold at least `count` values and a step.
template <typename T>
T* Room(std::vector<T>& scratch, size_t count) {
  if (scratch.size() < count + kStep) scratch.resize(count + kStep);
  return scratch.data();
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// The size of `item` without the zero bytes at its end.
size_t TrimmedSize(const char* item, size_t size) {
  for (uint64_t word = 0; size >= sizeof(word); size -= sizeof(word)) {
    std::memcpy(&word, item + size - sizeof(word), sizeof(word));
    if (word == 0) continue;
    return size -
           (kLittleEndian ? std::countl_zero(word) : std::countr_zero(word)) /
               8;
  }
  while (size > 0 && item[size - 1] == 0) --size;
  return size;
}

// The text of some elements without padding, and where each of them starts.
// The last of `bounds` is the end of the text.
class Block {
 public:
  std::string_view text() const { return {text_.data(), bounds_.back()}; }
  const std::vector<size_t>& bounds() const { return bounds_; }

  // From padded elements whose characters take `unit` bytes, a power of two.
  void Trim(const char* items, size_t count, size_t item_size, size_t unit) {
    const char* const stop = items + count * item_size;
    char* const out = Room(text_, count * item_size);
    bounds_.resize(count + 1);
    size_t end = 0;
    for (size_t i = 0; i < count; ++i, items += item_size) {
      const size_t size = (TrimmedSize(items, item_size) + unit - 1) & -unit;
      if (size <= kStep && static_cast<size_t>(stop - items) >= kStep) {
        std::memcpy(out + end, items, kStep);
      } else {
        std::memcpy(out + end, items, size);
      }
      bounds_[i + 1] = end += size;
    }
  }

  // Copies at once what lies side by side, as decoded text does.
  void Join(std::span<const std::string_view> texts) {
    bounds_.resize(texts.size() + 1);
    size_t end = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      bounds_[i + 1] = end += texts[i].size();
    }
    char* const out = Room(text_, end);
    for (size_t first = 0, i = 0; i < texts.size(); ++i) {
      if (i + 1 < texts.size() &&
          texts[i].data() + texts[i].size() == texts[i + 1].data()) {
        continue;
      }
      const char* const run = texts[first].data();
      std::copy_n(run, bounds_[i + 1] - bounds_[first], out + bounds_[first]);
      first = i + 1;
    }
  }

  void Utf8ToUtf32() {
    const nb::object decoded = ToStr(text());
    const Py_ssize_t count = PyUnicode_GET_LENGTH(decoded.ptr());
    if (count != std::ssize(text())) BoundsToCharacters(text());
    for (size_t& at : bounds_) at *= sizeof(Py_UCS4);
    auto* const out = reinterpret_cast<Py_UCS4*>(Room(text_, bounds_.back()));
    if (PyUnicode_AsUCS4(decoded.ptr(), out, count, 0) == nullptr) {
      throw nb::python_error();
    }
  }

  void Utf32ToUtf8() {
    // Given an order, Python takes a leading U+FEFF as text.
    int order = kLittleEndian ? -1 : 1;
    const nb::object decoded = Own(PyUnicode_DecodeUTF32(
        text_.data(), std::ssize(text()), nullptr, &order));
    const std::string_view utf8 = Utf8(decoded);
    for (size_t& at : bounds_) at /= sizeof(Py_UCS4);
    if (bounds_.back() != utf8.size()) BoundsToBytes(utf8);
    std::ranges::copy(utf8, text_.data());
  }

  // Into padded elements. DataLoss if one is too long.
  void Pad(char* items, size_t item_size, size_t unit) const {
    const size_t count = bounds_.size() - 1;
    char* const stop = items + count * item_size;
    // Locals, since a store of characters might change any member.
    const char* const from = text_.data();
    const size_t* const bounds = bounds_.data();
    std::fill(items, stop, 0);
    for (size_t i = 0; i < count; ++i, items += item_size) {
      const std::string_view text(from + bounds[i], bounds[i + 1] - bounds[i]);
      if (text.size() > item_size) {
        Raise(absl::DataLossError(
            absl::StrFormat("an element has length %d, but the width is %d",
                            text.size() / unit, item_size / unit)));
      }
      if (text.size() <= kStep &&
          static_cast<size_t>(stop - items) >= 2 * kStep) {
        std::memcpy(items, text.data(), kStep);
        std::memset(items + text.size(), 0, kStep);
      } else {
        std::ranges::copy(text, items);
      }
    }
  }

 private:
  // These change `bounds_` between counting bytes and characters of `utf8`.
  void BoundsToCharacters(std::string_view utf8) {
    size_t* const characters_before = Room(places_, utf8.size());
    size_t count = 0;
    for (size_t i = 0; i < utf8.size(); ++i) {
      characters_before[i] = count;
      count += StartsCharacter(utf8[i]) ? 1 : 0;
    }
    characters_before[utf8.size()] = count;
    for (size_t& at : bounds_) at = characters_before[at];
  }
  void BoundsToBytes(std::string_view utf8) {
    size_t* const starts = Room(places_, utf8.size());
    size_t count = 0;
    for (size_t i = 0; i < utf8.size(); ++i) {
      starts[count] = i;
      count += StartsCharacter(utf8[i]) ? 1 : 0;
    }
    starts[count] = utf8.size();
    for (size_t& at : bounds_) at = starts[at];
  }

  std::vector<char> text_;
  std::vector<size_t> bounds_ = {0};
  std::vector<size_t> places_;
};

size_t CharacterSize(nb::handle array) {
  return PyArray_TYPE(AsArray(array)) == NPY_UNICODE ? sizeof(Py_UCS4) : 1;
}

}  // namespace

Tensor ReadPadded(nb::handle array) {
  struct Memory {
    Buffer views;
    std::deque<std::string> texts;
  };
  const size_t unit = CharacterSize(array);
  const size_t item_size = PyArray_ITEMSIZE(AsArray(array));
  const size_t size = PyArray_SIZE(AsArray(array));
  const size_t step = ElementsPerBlock(item_size);
  const auto memory = std::make_shared<Memory>();
  memory->views = Unwrap(Buffer::Allocate(size * sizeof(std::string_view)));
  auto* const views = reinterpret_cast<std::string_view*>(memory->views.data());
  Block block;
  for (size_t first = 0; first < size; first += step) {
    const size_t count = std::min(step, size - first);
    block.Trim(PyArray_BYTES(AsArray(array)) + first * item_size, count,
               item_size, unit);
    if (unit > 1) block.Utf32ToUtf8();
    const char* const text = memory->texts.emplace_back(block.text()).data();
    for (size_t i = 0; i < count; ++i) {
      std::construct_at(&views[first + i], text + block.bounds()[i],
                        block.bounds()[i + 1] - block.bounds()[i]);
    }
  }
  return Unwrap(Tensor::Wrap(unit > 1 ? DType::kString : DType::kBytes,
                             {static_cast<int64_t>(size)}, {}, views, memory));
}

void WritePadded(std::span<const std::string_view> texts, nb::handle array) {
  const size_t unit = CharacterSize(array);
  const size_t item_size = PyArray_ITEMSIZE(AsArray(array));
  const size_t step = ElementsPerBlock(item_size);
  Block block;
  for (size_t first = 0; first < texts.size(); first += step) {
    block.Join(texts.subspan(first, std::min(step, texts.size() - first)));
    if (unit > 1) block.Utf8ToUtf32();
    block.Pad(PyArray_BYTES(AsArray(array)) + first * item_size, item_size,
              unit);
  }
}

}  // namespace ndwire::python

#include "src/simd/copy.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "tests/support/simd_paths.h"

namespace ndwire::simd {
namespace {

using Bytes = std::vector<std::byte>;
using Numbers = std::vector<int64_t>;

Bytes RandomBytes(size_t size) {
  std::minstd_rand random(size);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

// Permuted axes, some with gaps, some reversed, and in a source some repeated.
struct RandomLayout {
  RandomLayout(const Numbers& shape, bool source, std::mt19937& random)
      : strides(shape.size()) {
    std::vector<size_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    for (const size_t axis : axes) {
      if (source && random() % 10 == 0) continue;
      if (random() % 5 == 0) size *= static_cast<int64_t>(2 + random() % 4);
      strides[axis] = random() % 6 == 0 ? -size : size;
      if (strides[axis] < 0) origin += size * (shape[axis] - 1);
      size *= shape[axis];
    }
  }

  Numbers strides;
  int64_t origin = 0;
  int64_t size = 1;
};

TEST(CopyTest, StridedCopyMovesEachElementAndNothingElse) {
  OnEveryPath([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 1200; ++trial) {
      const size_t width = trial % 7 == 6 ? 3 : 1 << trial % 7;
      Numbers shape(random() % 5);
      int64_t count = 1;
      for (int64_t& extent : shape) {
        const bool small = count > 200 || random() % 3 == 0;
        count *= extent =
            static_cast<int64_t>(1 + random() % (small ? 4 : 150));
      }
      const RandomLayout in(shape, true, random);
      const RandomLayout out(shape, false, random);
      if (std::max(in.size, out.size) * width > 100'000) continue;
      // One byte in, so that nothing is aligned.
      const Bytes from = RandomBytes(1 + in.size * width);
      Bytes expected(1 + out.size * width);
      Bytes to = expected;
      for (int64_t i = 0; i < count; ++i) {
        int64_t source = in.origin;
        int64_t target = out.origin;
        for (int64_t axis = 0, rest = i; rest > 0; rest /= shape[axis++]) {
          source += rest % shape[axis] * in.strides[axis];
          target += rest % shape[axis] * out.strides[axis];
        }
        std::memcpy(&expected[1 + target * width], &from[1 + source * width],
                    width);
      }
      CopyStrided(shape, width, &from[1 + in.origin * width], in.strides,
                  &to[1 + out.origin * width], out.strides);
      ASSERT_TRUE(to == expected) << "trial " << trial;
    }
  });
}

TEST(CopyTest, StreamingCopyTakesAnyAlignmentAndSize) {
  const Bytes from = RandomBytes(300);
  OnEveryPath([&] {
    for (size_t offset = 0; offset < 64; ++offset) {
      for (const size_t size : {0, 1, 63, 64, 65, 128, 299}) {
        Bytes expected(400);
        Bytes to = expected;
        std::copy_n(&from[1], size, &expected[offset]);
        CopyBytes(&from[1], &to[offset], size, Stores::kStreaming);
        ASSERT_TRUE(to == expected) << size << " bytes at " << offset;
      }
    }
  });
}

TEST(CopyTest, SwapReversesEachValue) {
  OnEveryPath([] {
    for (const size_t width : {1, 2, 4, 8, 16}) {
      for (size_t count = 0; count < 80; ++count) {
        const Bytes original = RandomBytes(count * width);
        Bytes expected = original;
        for (auto at = expected.begin(); at != expected.end(); at += width) {
          std::reverse(at, at + width);
        }
        Bytes to(original.size());
        SwapBytes(original.data(), to.data(), count, width);
        ASSERT_TRUE(to == expected) << count << " of width " << width;
        SwapBytes(to.data(), to.data(), count, width);
        ASSERT_TRUE(to == original) << count << " of width " << width;
      }
    }
  });
}

}  // namespace
}  // namespace ndwire::simd

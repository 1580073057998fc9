#include "src/codec/sample.h"

#include <algorithm>
#include <cstring>

#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"
#include "src/simd/predict.h"

namespace ndwire {
namespace {

// A cache line.
constexpr size_t kRunBytes = 64;
constexpr size_t kMinSampleBytes = 4096;
// 2^64 divided by the golden ratio. Its multiples are spread evenly.
constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;

// Calls `take(at, size, to)` for each run, and returns their bytes. Each lies
// somewhere in its own stretch of the values: a fixed step could keep to a few
// columns.
template <typename Take>
size_t ForEachRun(size_t size, size_t most, Take take) {
  if (size <= kMinSampleBytes) {
    take(0, size, 0);
    return size;
  }
  // `most` is meant for a chunk of 1 MiB. A smaller one takes a larger share,
  // but fewer bytes.
  const size_t taken = std::clamp(size * most >> 19, kMinSampleBytes, most);
  // Fetching a run takes as long as counting it, so a large sample has longer
  // ones.
  const size_t lines = taken > kCheckBytes ? 2 : 1;
  const size_t run_bytes = lines * kRunBytes;
  const size_t runs = taken / run_bytes;
  // In runs, with 16 fractional bits.
  const uint64_t stretch = (uint64_t{size / run_bytes} << 16) / runs;
  for (size_t run = 0; run < runs; ++run) {
    const uint64_t begin = run * stretch >> 16;
    const uint64_t length = ((run + 1) * stretch >> 16) - begin;
    const uint64_t chosen =
        begin + (((run * run + 1) * kGolden >> 32) * length >> 32);
    for (size_t at = 0; at < run_bytes; at += kRunBytes) {
      take(chosen * run_bytes + at, kRunBytes, run * run_bytes + at);
    }
  }
  return runs * run_bytes;
}

template <typename Take>
Values TakeRuns(const Values& values, size_t most, std::byte* room, Take take) {
  const size_t taken = ForEachRun(
      values.bytes.size(), most,
      [&](size_t at, size_t size, size_t to) { take(at, size, room + to); });
  return {{room, taken}, values.width};
}

}  // namespace

Values TakeSample(const Values& values, size_t most, std::byte* room) {
  return TakeRuns(values, most, room,
                  [&](size_t at, size_t size, std::byte* to) {
                    std::memcpy(to, &values.bytes[at], size);
                  });
}

Values TakeSample(const Values& values, size_t most, Predictor predictor,
                  std::byte* room) {
  return TakeRuns(
      values, most, room, [&](size_t at, size_t size, std::byte* to) {
        simd::Predict(values.bytes.data(), at / values.width,
                      (at + size) / values.width, values.width, predictor, to);
      });
}

std::vector<uint32_t> SampleLines(size_t size, size_t most) {
  std::vector<uint32_t> lines;
  ForEachRun(size, most,
             [&](size_t at, size_t, size_t) { lines.push_back(at); });
  return lines;
}

Values Thin(const Values& sample, std::byte* room) {
  if (sample.bytes.size() <= kCheckBytes) return sample;
  constexpr size_t kRuns = kCheckBytes / kRunBytes;
  const size_t runs = sample.bytes.size() / kRunBytes;
  for (size_t run = 0; run < kRuns; ++run) {
    std::memcpy(room + run * kRunBytes,
                &sample.bytes[run * runs / kRuns * kRunBytes], kRunBytes);
  }
  return {{room, kCheckBytes}, sample.width};
}

bool IsConstant(const Values& values) {
  const auto& [bytes, width] = values;
  return bytes.empty() || std::memcmp(bytes.data(), bytes.data() + width,
                                      bytes.size() - width) == 0;
}

float ShareLikeNeighbour(const Values& sample, int bits) {
  return WithUnsigned(sample.width, [&]<typename T>(T) {
    const T top = ~uint64_t{0} << (8 * sizeof(T) - bits);
    const size_t count = sample.count();
    uint32_t alike = 0;
    for (size_t i = 1; i < count; ++i) {
      const std::byte* const at = &sample.bytes[i * sizeof(T)];
      const T changed = LoadLittle<T>(at) ^ LoadLittle<T>(at - sizeof(T));
      alike += static_cast<T>(changed & top) == 0 ? 1 : 0;
    }
    return static_cast<float>(alike) / count;
  });
}

bool HasRepeatedRuns(const Values& sample) {
  // A run of zeros that recurs counts once, and so does not suffice.
  constexpr int kEnough = 3;
  struct Seen {
    uint32_t hash;
    uint32_t times;
  };
  std::array<Seen, 1024> seen{};
  int repeated = 0;
  for (size_t at = 0; at + kRunBytes <= sample.bytes.size(); at += kRunBytes) {
    uint64_t hash = 0;
    for (size_t i = 0; i < kRunBytes; i += kRunBytes / 4) {
      hash =
          ((hash ^ hash >> 32) + LoadLittle<uint64_t>(&sample.bytes[at + i])) *
          kGolden;
    }
    Seen& slot = seen[hash >> 54];
    const auto rest = static_cast<uint32_t>(hash >> 22);
    slot = {rest, slot.hash == rest ? slot.times + 1 : 1};
    repeated += slot.times == 2 ? 1 : 0;
  }
  return repeated >= kEnough;
}

float ShareOf(const Values& sample, uint64_t value) {
  return WithUnsigned(sample.width, [&]<typename T>(T) {
    const size_t count = sample.count();
    uint32_t equal = 0;
    for (size_t i = 0; i < count; ++i) {
      equal +=
          LoadLittle<T>(&sample.bytes[i * sizeof(T)]) == static_cast<T>(value)
              ? 1
              : 0;
    }
    return static_cast<float>(equal) / count;
  });
}

Common FindCommon(const Values& sample) {
  // Boyer and Moore's majority vote, on every few values.
  const uint64_t leader = WithUnsigned(sample.width, [&]<typename T>(T) {
    T candidate = 0;
    int lead = 0;
    for (size_t at = 0; at < sample.bytes.size(); at += 7 * sizeof(T)) {
      const T value = LoadLittle<T>(&sample.bytes[at]);
      if (lead == 0) candidate = value;
      lead += value == candidate ? 1 : -1;
    }
    return uint64_t{candidate};
  });
  const Common voted = {leader, ShareOf(sample, leader)};
  const Common zero = {0, ShareOf(sample, 0)};
  return voted.share > zero.share ? voted : zero;
}

}  // namespace ndwire

// The kernel that encodes a block of the plane coder, to the bytes of
// EncodePlanes. It writes 16 at a time, so its output may be host memory.

#ifndef NDWIRE_SRC_CUDA_KERNELS_ENCODE_H_
#define NDWIRE_SRC_CUDA_KERNELS_ENCODE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/plane_rows.h"
#include "src/scalar/planes.h"
#include "src/scalar/width.h"

namespace ndwire::cuda {

struct EncodeShared {
  // The longest run of digits is a whole plane.
  static constexpr uint32_t kRunBytes = kBlockValues;

  // What has not left yet: less than a vector, then a run, then zeros.
  Words4 pending[kRunBytes / 16 + 2];
  EncodeCode code;
  PlaneRows plane;
};

// Adds one thread's digits to a run that is zero so far.
class DigitWriter {
 public:
  NDWIRE_DEVICE DigitWriter(Words4* run, uint32_t position)
      : word_(reinterpret_cast<uint32_t*>(run) + position / 32),
        held_(position % 32) {}
  NDWIRE_DEVICE ~DigitWriter() {
    if (bits_ != 0) AtomicOr(*word_, static_cast<uint32_t>(bits_));
  }

  NDWIRE_DEVICE void Put(uint32_t digit, int bits) {
    bits_ |= uint64_t{digit} << held_;
    held_ += bits;
    if (held_ < 32) return;
    AtomicOr(*word_++, static_cast<uint32_t>(bits_));
    bits_ >>= 32;
    held_ -= 32;
  }

 private:
  uint32_t* word_;
  uint64_t bits_ = 0;
  uint32_t held_;
};

class BlockEncoder {
 public:
  NDWIRE_DEVICE BlockEncoder(const EncodeJob& job, Block& block)
      : job_(job),
        block_(block),
        shared_(block.shared<EncodeShared>()),
        width_(job.form.alignment.width),
        values_(job.values + block.index() * kBlockValues * width_),
        count_(std::min(job.count - block.index() * uint32_t{kBlockValues},
                        uint32_t{kBlockValues})) {}

  NDWIRE_DEVICE void Encode() {
    block_.ForEach([&](int thread) {
      CopyWords(thread, [](uint32_t) { return 0; }, shared_.pending);
      misses_[thread] = {};
    });
    // Whole planes come first.
    NDWIRE_ROLLED
    for (int turn = 0; turn < 2 * width_; ++turn) {
      const int p = turn & (width_ - 1);
      const PlaneForm form = job_.form.planes[p];
      if ((form.bits == 8) != (turn < width_)) continue;
      LoadPlane(p, form);
      PutFields(form);
      if (form.code >= 0) PutLevels(form);
    }
    const uint32_t misses = PutMisses();
    const uint32_t size = size_;
    Flush(-size % 16);
    block_.Privately([&](int thread) {
      if (thread != 0) return;
      Write(EncodeJob::Result{size_ <= job_.room ? size : 0, misses},
            job_.results + block_.index());
    });
  }

 private:
  NDWIRE_DEVICE void LoadPlane(int p, PlaneForm form) {
    block_.ForEach([&](int thread) {
      WithUnsigned(width_, [&](auto type) {
        using T = decltype(type);
        for (uint32_t i = thread; i < count_; i += kThreads) {
          const T aligned =
              job_.form.alignment.Apply(Read<T>(values_ + i * sizeof(T)));
          shared_.plane.row(i / kRowValues)[i % kRowValues] = aligned >> 8 * p;
        }
      });
      if (form.code < 0) return;
      const auto* const words =
          reinterpret_cast<const uint32_t*>(&job_.codes[form.code]);
      CopyWords(thread, [&](uint32_t i) { return words[i]; }, shared_.code);
    });
  }

  // Of a run, with `before` digits ahead of the thread's.
  NDWIRE_DEVICE DigitWriter WriterAt(uint32_t before, int bits) {
    return {shared_.pending, size_ % 16 * 8 + before * bits};
  }

  NDWIRE_DEVICE void PutFields(PlaneForm form) {
    const Field field = {form.bits, form.shift};
    block_.ForEach([&](int thread) {
      DigitWriter writer = WriterAt(thread * kRowValues, form.bits);
      const RowSet missed = RowSet::All(count_, thread).Filter([&](int i) {
        const uint8_t byte = shared_.plane.row(thread)[i];
        writer.Put(field.Take(byte), form.bits);
        return form.code < 0 ? (byte & ~field.mask()) != form.fill
                             : shared_.code.levels[byte >> form.bits] >=
                                   EncodeCode::kMiss;
      });
      misses_[thread].halves[0] |= missed.halves[0];
      misses_[thread].halves[1] |= missed.halves[1];
    });
    Flush(PackedSize(count_, form.bits));
  }

  NDWIRE_DEVICE void PutLevels(PlaneForm form) {
    const EncodeCode& code = job_.codes[form.code];
    PerThread<RowSet> open;
    PerThread<uint32_t> before;
    block_.Privately([&](int thread) {
      open[thread] = RowSet::All(count_, thread);
      before[thread] = thread * kRowValues;
    });
    int above = 0;
    for (uint32_t depth = 0, count = count_; count > 0; ++depth) {
      const int bits = code.bits[depth];
      const uint32_t size = PackedSize(count, bits);
      count = block_.ExclusiveSum(before, [&](int thread) {
        DigitWriter writer = WriterAt(before[thread], bits);
        open[thread] = open[thread].Filter([&](int i) {
          const int symbol = shared_.plane.row(thread)[i] >> form.bits;
          writer.Put(shared_.code.paths[symbol] >> above & ((1U << bits) - 1),
                     bits);
          return shared_.code.levels[symbol] % EncodeCode::kMiss > depth + 1;
        });
        return open[thread].size();
      });
      Flush(size);
      above += bits;
    }
  }

  NDWIRE_DEVICE uint32_t PutMisses() {
    PerThread<uint32_t> before;
    const uint32_t count = block_.ExclusiveSum(
        before, [&](int thread) { return misses_[thread].size(); });
    const uint32_t bytes = sizeof(uint16_t) + width_;
    if (count * bytes > EncodeShared::kRunBytes) {
      size_ = job_.room + 16;
      return count;
    }
    block_.ForEach([&](int thread) {
      DigitWriter writer = WriterAt(before[thread], 8 * bytes);
      misses_[thread].Filter([&](int i) {
        const uint32_t index = thread * kRowValues + i;
        writer.Put(index, 16);
        NDWIRE_ROLLED
        for (int p = 0; p < width_; ++p) {
          writer.Put(Read<uint8_t>(values_ + index * width_ + p), 8);
        }
        return false;
      });
    });
    Flush(count * bytes);
    return count;
  }

  // Takes on a run of `size` bytes, and writes out every vector that is full.
  NDWIRE_DEVICE void Flush(uint32_t size) {
    const uint32_t first = size_ / 16;
    size_ += size;
    const uint32_t full = size_ / 16 - first;
    if (full == 0) return;
    std::byte* const out = job_.out + size_t{block_.index()} * job_.room;
    block_.ForEach([&](int thread) {
      for (uint32_t i = thread; i < full; i += kThreads) {
        if (size_ <= job_.room)
          Write(shared_.pending[i], out + 16 * (first + i));
        shared_.pending[i] = {};
      }
      if (thread != 0) return;
      shared_.pending[0] = shared_.pending[full];
      shared_.pending[full] = {};
    });
  }

  const EncodeJob& job_;
  Block& block_;
  EncodeShared& shared_;
  const int width_;
  const std::byte* const values_;
  const uint32_t count_;
  uint32_t size_ = 0;
  PerThread<RowSet> misses_;
};

NDWIRE_DEVICE void EncodeBlock(const EncodeJob& job, Block& block) {
  BlockEncoder(job, block).Encode();
}

NDWIRE_DEVICE void CopySample(const SampleJob& job, Block& block) {
  block.Privately([&](int thread) {
    const uint32_t at = block.index() * kThreads + thread;
    if (at / job.kLineBytes >= job.lines) return;
    const auto start = Read<uint32_t>(job.starts + at / job.kLineBytes);
    Write(Read<uint8_t>(job.values + start + at % job.kLineBytes),
          job.out + at);
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_ENCODE_H_

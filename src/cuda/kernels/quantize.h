// The kernel that writes the codes of a fixed-rate format, and measures how far
// from the values they decode.

#ifndef NDWIRE_SRC_CUDA_KERNELS_QUANTIZE_H_
#define NDWIRE_SRC_CUDA_KERNELS_QUANTIZE_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/dequantize.h"
#include "src/scalar/quantize.h"

namespace ndwire::cuda {

struct QuantizeShared {
  // An odd number of words, which spreads the threads over the banks.
  struct OfThread {
    uint8_t codes[64];
    uint8_t packed[36];
  };

  QuantizeJob::Errors errors[kThreads];
  LevelTable table;
  OfThread threads[kThreads];
};

// Up to `length` neighbours of one row.
class QuantizedRun {
 public:
  NDWIRE_DEVICE QuantizedRun(const QuantizeJob& job, uint32_t index,
                             uint32_t length)
      : job_(job) {
    const uint32_t runs = (job.layout.columns + length - 1) / length;
    row_ = index / runs;
    column_ = index % runs * length;
    count_ = row_ < job.layout.rows
                 ? std::min(job.layout.columns - column_, length)
                 : 0;
  }

  NDWIRE_DEVICE const QuantizeJob::Errors& errors() const { return errors_; }

  template <typename F>
  NDWIRE_DEVICE void CodeRow() {
    if (!FindPeak()) return;
    const auto scale = Read<float>(job_.scales + row_);
    NDWIRE_ROLLED
    for (uint32_t i = 0; i < count_; ++i) {
      const uint8_t code = blocks::Quantizer<F>::Code(Value(i), scale);
      Write(code,
            job_.out + row_ * job_.layout.row_bytes + F::kHead + column_ + i);
      Measure(i, F::Value(code, scale));
    }
  }

  template <typename F>
  NDWIRE_DEVICE void CodeBlock(const LevelTable& table,
                               QuantizeShared::OfThread& own) {
    using Quantizer = blocks::Quantizer<F>;
    if (!FindPeak()) return;
    constexpr uint32_t kChunkHead = F::kFormat == BlockFormat::kNvfp4 ? 4 : 0;
    const float tensor_scale = kChunkHead != 0 ? Read<float>(job_.scales) : 1;
    const float peak =
        F::kFormat == BlockFormat::kQ40 ? peak_ : std::abs(peak_);
    const float factor = Quantizer::Factor(peak, tensor_scale);
    NDWIRE_ROLLED
    for (uint32_t i = 0; i < F::kValues; ++i) {
      own.codes[i] = Quantizer::Code((i < count_ ? Value(i) : 0) * factor);
    }
    const uint32_t head = Quantizer::Head(peak, tensor_scale);
    const uint32_t start = column_ / F::kValues * F::kBytes;
    NDWIRE_ROLLED
    for (int i = 0; i < F::kBytes; ++i) {
      own.packed[i] = i < F::kHead
                          ? head >> 8 * i
                          : blocks::PackCodes<F>(own.codes, i - F::kHead);
      // A short block is cut.
      if (start + i >= job_.layout.row_bytes) continue;
      Write(own.packed[i],
            job_.out + kChunkHead + row_ * job_.layout.row_bytes + start + i);
    }
    NDWIRE_ROLLED
    for (uint32_t i = 0; i < count_; ++i) {
      Measure(i, table.Value<F>(own.packed, i / blocks::kGroup,
                                i % blocks::kGroup, tensor_scale));
    }
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  NDWIRE_DEVICE float Widen(uint16_t code) const {
    return job_.type == FloatType::kBfloat16 ? DecodeBfloat16(code)
                                             : WidenHalf(code);
  }

  NDWIRE_DEVICE float Value(uint32_t i) const {
    i += row_ * job_.layout.columns + column_;
    return job_.type == FloatType::kFloat32
               ? Read<float>(job_.values + 4 * i)
               : Widen(Read<uint16_t>(job_.values + 2 * i));
  }

  // The first value of the largest magnitude. False if there is none to code.
  NDWIRE_DEVICE bool FindPeak() {
    NDWIRE_ROLLED
    for (uint32_t i = 0; i < count_; ++i) {
      const float value = Value(i);
      if (!std::isfinite(value)) errors_.max = kInfinity;
      if (std::abs(value) > std::abs(peak_)) peak_ = value;
    }
    return count_ > 0 && errors_.max == 0;
  }

  NDWIRE_DEVICE void Measure(uint32_t i, float decoded) {
    if (job_.type != FloatType::kFloat32) {
      decoded = Widen(Narrow(decoded, job_.type));
    }
    const double distance = std::abs(Value(i) - decoded);
    errors_.max =
        std::isnan(distance) ? kInfinity : std::max(errors_.max, distance);
    errors_.squares += distance * distance;
  }

  const QuantizeJob& job_;
  uint32_t row_;
  uint32_t column_;
  uint32_t count_;
  float peak_ = 0;
  QuantizeJob::Errors errors_ = {};
};

template <typename F>
NDWIRE_DEVICE void QuantizeAs(const QuantizeJob& job, Block& block) {
  auto& shared = block.shared<QuantizeShared>();
  shared.table.Fill<F>(block);
  block.ForEach([&](int thread) {
    QuantizedRun run(job, block.index() * kThreads + thread,
                     F::kValues == 1 ? job.kRunValues : F::kValues);
    if constexpr (F::kValues == 1) {
      run.CodeRow<F>();
    } else {
      run.CodeBlock<F>(shared.table, shared.threads[thread]);
    }
    shared.errors[thread] = run.errors();
  });
}

NDWIRE_DEVICE void Quantize(const QuantizeJob& job, Block& block) {
  blocks::VisitFormat(job.layout.format, [&](auto format) {
    if constexpr (blocks::Writable<decltype(format)>) {
      QuantizeAs<decltype(format)>(job, block);
    }
  });
  auto& errors = block.shared<QuantizeShared>().errors;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    block.ForEach([&](int thread) {
      if (thread >= half) return;
      const QuantizeJob::Errors& other = errors[thread + half];
      errors[thread] = {std::max(errors[thread].max, other.max),
                        errors[thread].squares + other.squares};
    });
  }
  block.Privately([&](int thread) {
    if (thread == 0) Write(errors[0], job.errors + block.index());
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_QUANTIZE_H_

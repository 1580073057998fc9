#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_format.h"
#include "src/codec/cursor.h"
#include "src/codec/grid.h"
#include "src/codec/grid_parts.h"
#include "src/codec/lossless.h"
#include "src/scalar/trellis.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"
#include "src/simd/trellis.h"

namespace ndwire {
namespace {

double GetReal(DType dtype, InCursor& in) {
  if (dtype == DType::kFloat64) return std::bit_cast<double>(in.Get(8));
  return std::bit_cast<float>(static_cast<uint32_t>(in.Get(4)));
}

std::span<const std::byte> GetInner(InCursor& in) {
  const size_t size = in.Get(sizeof(uint32_t));
  const uint8_t* const coded = in.Take(size);
  return std::as_bytes(std::span(coded, in.ok() ? size : 0));
}

absl::Status GetPasses(DType dtype, size_t count, InCursor& in,
                       GridParts& parts) {
  const size_t passes = in.Get(1);
  if (passes > kMaxGridPasses) {
    return absl::DataLossError(absl::StrFormat(
        "it has %d passes, but %d are the most", passes, kMaxGridPasses));
  }
  for (size_t p = 0; p < passes; ++p) {
    const uint64_t length = in.Get(sizeof(uint32_t));
    const uint64_t inner = in.Get(sizeof(uint32_t));
    const uint64_t cubic = in.Get(1);
    if (length < 2 || inner == 0 || count % (length * inner) != 0 ||
        cubic > 1) {
      return absl::DataLossError(
          absl::StrFormat("its pass %d does not suit %d values", p, count));
    }
    parts.passes.push_back(
        {count / (length * inner), length, inner, cubic != 0});
    parts.steps.push_back(GetReal(dtype, in));
    count = EvenCount(parts.passes.back());
  }
  return absl::OkStatus();
}

absl::Status GetCodes(DType dtype, size_t count, InCursor& in,
                      GridParts& parts) {
  const size_t widest = dtype == DType::kFloat64 ? 8 : 4;
  return ForEachCodeChunk(parts.passes, count, [&](size_t begin, size_t end) {
    const size_t width = parts.method == GridMethod::kTrellis ? 2 : in.Get(1);
    parts.codes.push_back({GetInner(in), begin, end, width});
    return std::has_single_bit(width) && width <= widest
               ? absl::OkStatus()
               : absl::DataLossError(
                     absl::StrFormat("its codes have %d bytes, but must have a "
                                     "power of two up to %d",
                                     width, widest));
  });
}

template <typename Real>
absl::Status DecodeTrellis(const GridParts& parts, DType dtype,
                           std::span<std::byte> values, Stores stores) {
  const size_t count = values.size() / DTypeSize(dtype);
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span codes,
                          scratch.Get(2 * (count + kTrellisLanes)));
  NDWIRE_RETURN_IF_ERROR(DecodeLossless(DType::kUint16, parts.codes[0].coded,
                                        codes.first(2 * count),
                                        Stores::kCached));
  simd::TrellisKernels<Real>::Best().follow(codes.data(), count, parts.centre,
                                            parts.steps[0], dtype,
                                            values.data(), stores);
  simd::FinishStreaming();
  return absl::OkStatus();
}

template <typename Real>
absl::Status DecodeCodes(const GridParts& parts, DType dtype,
                         std::span<std::byte> values, Stores stores) {
  if (parts.method == GridMethod::kTrellis) {
    return DecodeTrellis<Real>(parts, dtype, values, stores);
  }
  const size_t count = values.size() / DTypeSize(dtype);
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(Real * reals, RoomFor<Real>(scratch, 2 * count));
  // Each inner chunk starts where it would if all had the widest codes.
  auto* const codes = reinterpret_cast<std::byte*>(reals + count);
  for (const auto& [coded, begin, end, width] : parts.codes) {
    NDWIRE_RETURN_IF_ERROR(
        DecodeChunk({}, {CodeType(width)}, coded,
                    {codes + begin * sizeof(Real), (end - begin) * width},
                    Stores::kCached));
  }
  if (dtype == DTypeOf<Real>() && stores == Stores::kCached &&
      reinterpret_cast<uintptr_t>(values.data()) % alignof(Real) == 0) {
    reals = reinterpret_cast<Real*>(values.data());
  }
  const auto dequantize = simd::GridKernels<Real>::Best().dequantize;
  const GridParts::Codes* part = parts.codes.data();
  NDWIRE_RETURN_IF_ERROR(
      Rebuild<Real>(parts.passes, count, parts.centre, reals,
                    [&](size_t pass, size_t first, std::span<Real> predicted) {
                      if (first == part->end) ++part;
                      dequantize(codes + part->begin * sizeof(Real) +
                                     (first - part->begin) * part->width,
                                 part->width, predicted.size(),
                                 parts.steps[pass], predicted.data());
                    }));
  simd::Cast(DTypeOf<Real>(), reinterpret_cast<const std::byte*>(reals), dtype,
             values.data(), count, stores);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<GridParts> ParseGrid(DType dtype, size_t count,
                                    std::span<const std::byte> coded) {
  if (coded.empty()) return absl::DataLossError("it has no method");
  GridParts parts;
  parts.method = static_cast<GridMethod>(coded[0]);
  if (parts.method > GridMethod::kTrellis) {
    return absl::UnimplementedError(absl::StrFormat(
        "its method, %d, needs a newer ndwire", static_cast<int>(coded[0])));
  }
  if (parts.method == GridMethod::kExact) {
    parts.codes.push_back({coded.subspan(1), 0, count, DTypeSize(dtype)});
    return parts;
  }
  InCursor in(AsOctets(coded.subspan(1)));
  parts.centre = GetReal(dtype, in);
  if (parts.method == GridMethod::kUniform) {
    NDWIRE_RETURN_IF_ERROR(GetPasses(dtype, count, in, parts));
  }
  parts.steps.push_back(GetReal(dtype, in));
  NDWIRE_RETURN_IF_ERROR(GetCodes(dtype, count, in, parts));
  parts.kept = in.Get(sizeof(uint32_t));
  if (parts.kept > 0) {
    parts.kept_positions = GetInner(in);
    parts.kept_values = GetInner(in);
  }
  if (!in.ok() || !in.rest().empty() || parts.kept > count) {
    return absl::DataLossError("its size does not suit the parts of its grid");
  }
  return parts;
}

absl::StatusOr<KeptValues> DecodeKept(const GridParts& parts, DType dtype,
                                      size_t count) {
  if (parts.kept == 0) return KeptValues();
  thread_local Scratch scratch;
  const size_t position_bytes = parts.kept * sizeof(uint32_t);
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span room,
      scratch.Get(position_bytes + parts.kept * DTypeSize(dtype)));
  NDWIRE_RETURN_IF_ERROR(DecodeChunk({}, {DType::kUint32}, parts.kept_positions,
                                     room.first(position_bytes),
                                     Stores::kCached));
  NDWIRE_RETURN_IF_ERROR(DecodeChunk({}, {dtype}, parts.kept_values,
                                     room.subspan(position_bytes),
                                     Stores::kCached));
  const std::span positions(reinterpret_cast<const uint32_t*>(room.data()),
                            parts.kept);
  if (const uint32_t last = std::ranges::max(positions); last >= count) {
    return absl::DataLossError(
        absl::StrFormat("it keeps value %d, but has only %d", last, count));
  }
  return KeptValues{positions, room.subspan(position_bytes)};
}

absl::Status DecodeGrid(DType dtype, std::span<const std::byte> coded,
                        std::span<std::byte> values, Stores stores) {
  const size_t width = DTypeSize(dtype);
  const size_t count = values.size() / width;
  NDWIRE_ASSIGN_OR_RETURN(const GridParts parts,
                          ParseGrid(dtype, count, coded));
  if (parts.method == GridMethod::kExact) {
    return DecodeChunk({}, {dtype}, parts.codes[0].coded, values, stores);
  }
  NDWIRE_ASSIGN_OR_RETURN(const KeptValues kept,
                          DecodeKept(parts, dtype, count));
  NDWIRE_RETURN_IF_ERROR(
      dtype == DType::kFloat64
          ? DecodeCodes<double>(parts, dtype, values, stores)
          : DecodeCodes<float>(parts, dtype, values, stores));
  for (size_t i = 0; i < kept.positions.size(); ++i) {
    std::memcpy(&values[kept.positions[i] * width], &kept.values[i * width],
                width);
  }
  return absl::OkStatus();
}

}  // namespace ndwire

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "src/codec/lossless.h"
#include "src/codec/planes.h"
#include "src/codec/zstd.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/simd/copy.h"
#include "src/simd/join.h"
#include "src/simd/planes.h"
#include "src/simd/predict.h"
#include "src/simd/sparse.h"

namespace ndwire {
namespace {

// Where one chunk's values go.
struct Target {
  size_t count() const { return values.size() / width; }

  std::span<std::byte> values;
  int width;
  Stores stores;
  int depth;
};

absl::Status Decode(std::span<const uint8_t> coded, const Target& target);

absl::Status WrongSize(std::string_view method) {
  return absl::DataLossError(
      absl::StrFormat("its size does not suit its method, %s", method));
}

absl::StatusOr<std::span<std::byte>> Room(const Target& target, size_t size) {
  thread_local std::array<Scratch, kMaxNesting> scratch;
  return scratch[target.depth].Get(size);
}

// Decodes the next chunk of `in`, which has its size before it unless `last`.
absl::Status DecodeInner(InCursor& in, bool last, const Target& outer,
                         std::span<std::byte> values, int width,
                         Stores stores = Stores::kCached) {
  const size_t size = last ? in.rest().size() : in.Get(sizeof(uint32_t));
  const uint8_t* const coded = in.Take(size);
  if (coded == nullptr)
    return absl::DataLossError("an inner chunk is cut short");
  return Decode({coded, size}, {values, width, stores, outer.depth + 1});
}

absl::Status DecodeConstant(std::span<const uint8_t> value,
                            const Target& target) {
  if (std::cmp_not_equal(value.size(), target.width))
    return WrongSize("constant");
  alignas(64) std::array<std::byte, 4096> pattern;
  const size_t size = target.values.size();
  for (size_t i = 0; i < std::min(pattern.size(), size); ++i) {
    pattern[i] = std::byte{value[i & (target.width - 1)]};
  }
  for (size_t i = 0; i < size; i += pattern.size()) {
    const size_t piece = std::min(pattern.size(), size - i);
    if (target.stores == Stores::kStreaming) {
      simd::StreamBytes(pattern.data(), &target.values[i], piece);
    } else {
      std::memcpy(&target.values[i], pattern.data(), piece);
    }
  }
  return absl::OkStatus();
}

absl::Status DecodeSparse(InCursor in, const Target& target) {
  const uint64_t common = in.Get(target.width);
  const size_t bitmap_size = PackedSize(target.count(), 1);
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span room,
      Room(target, bitmap_size + target.values.size() + simd::kSlack));
  NDWIRE_RETURN_IF_ERROR(
      DecodeInner(in, false, target, room.first(bitmap_size), 1));
  const uint8_t* const bitmap = AsOctets(room).data();
  const size_t others = simd::CountBits(bitmap, target.count());
  if (others == 0) return absl::DataLossError("its bitmap marks no value");
  const bool all_alike =
      InCursor(in).Get(1) == static_cast<uint8_t>(Method::kConstant);
  const size_t size = all_alike ? simd::kSlack : others * target.width;
  NDWIRE_RETURN_IF_ERROR(DecodeInner(
      in, true, target, room.subspan(bitmap_size, size), target.width));
  simd::ScatterOthers(bitmap, bitmap + bitmap_size, all_alike, target.count(),
                      target.width, common, target.values.data(),
                      target.stores);
  return absl::OkStatus();
}

absl::Status DecodePredicted(InCursor in, const Target& target) {
  Predictor predictor;
  predictor.near = in.Get(sizeof(uint32_t));
  predictor.far = in.Get(sizeof(uint32_t));
  if (predictor.near == 0 ||
      std::max(predictor.near, predictor.far) > target.count()) {
    return absl::DataLossError(absl::StrFormat(
        "it predicts from %d and %d places back, among %d values",
        predictor.near, predictor.far, target.count()));
  }
  // Values are read again as neighbours, so they cannot be streamed at once.
  const bool streams = target.stores == Stores::kStreaming;
  std::span<std::byte> values = target.values;
  if (streams) {
    NDWIRE_ASSIGN_OR_RETURN(values, Room(target, values.size()));
  }
  NDWIRE_RETURN_IF_ERROR(DecodeInner(in, true, target, values, target.width));
  simd::Unpredict(values.data(), target.count(), target.width, predictor,
                  streams ? target.values.data() : nullptr);
  return absl::OkStatus();
}

absl::Status DecodePieces(InCursor in, const Target& target) {
  for (std::span rest = target.values; !rest.empty();) {
    const std::span piece = rest.first(std::min(rest.size(), kPieceBytes));
    rest = rest.subspan(piece.size());
    NDWIRE_RETURN_IF_ERROR(DecodeInner(in, rest.empty(), target, piece,
                                       target.width, target.stores));
  }
  return absl::OkStatus();
}

absl::Status DecodeSplit(InCursor in, const Target& target) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                          Room(target, target.values.size() + simd::kSlack));
  simd::JoinInput input;
  for (int p = 0; p < target.width; ++p) {
    const std::span plane = room.subspan(p * target.count(), target.count());
    NDWIRE_RETURN_IF_ERROR(
        DecodeInner(in, p + 1 == target.width, target, plane, 1));
    input.planes[p] = AsOctets(plane).data();
  }
  simd::ReadAhead ahead(room.data());
  simd::JoinPlanes(input, target.count(), {.width = target.width},
                   target.values.data(), target.stores, ahead);
  return absl::OkStatus();
}

absl::Status Decode(std::span<const uint8_t> coded, const Target& target) {
  if (coded.empty()) return absl::DataLossError("it has no method");
  if (target.depth >= kMaxNesting) {
    return absl::DataLossError(
        absl::StrFormat("chunks lie more than %d deep within it", kMaxNesting));
  }
  const std::span body = coded.subspan(1);
  switch (static_cast<Method>(coded[0])) {
    case Method::kStored:
      if (body.size() != target.values.size()) return WrongSize("stored");
      simd::CopyBytes(std::as_bytes(body).data(), target.values.data(),
                      body.size(), target.stores);
      return absl::OkStatus();
    case Method::kConstant:
      return DecodeConstant(body, target);
    case Method::kPlanes:
      return DecodePlanes(body, target.width, target.values, target.stores);
    case Method::kZstd:
      return ZstdDecode(std::as_bytes(body), target.values);
    case Method::kSparse:
      return DecodeSparse(InCursor(body), target);
    case Method::kPredicted:
      return DecodePredicted(InCursor(body), target);
    case Method::kSplit:
      return DecodeSplit(InCursor(body), target);
    case Method::kPieces:
      return DecodePieces(InCursor(body), target);
  }
  return absl::UnimplementedError(
      absl::StrFormat("its method, %d, needs a newer ndwire", coded[0]));
}

}  // namespace

absl::Status DecodeLossless(DType dtype, std::span<const std::byte> coded,
                            std::span<std::byte> values, Stores stores) {
  absl::Status status =
      Decode(AsOctets(coded), {values, ValueWidth(dtype), stores, 0});
  if (stores == Stores::kStreaming) simd::FinishStreaming();
  return status;
}

}  // namespace ndwire

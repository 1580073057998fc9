#include "src/io/compare_arrays.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/numeric/int128.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/io/coded_array.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/simd/cast.h"
#include "src/simd/measure.h"

namespace ndwire {
namespace {

using simd::Distance;

constexpr int64_t kMostBoxElements = int64_t{4} << 20;
constexpr size_t kPiece = 1024;
constexpr Distance kUnequal = {std::numeric_limits<double>::infinity(),
                               std::numeric_limits<double>::infinity()};

void Add(const Distance& part, Distance& sum) {
  sum.max = std::max(sum.max, part.max);
  sum.squares += part.squares;
}

// Boxes that take in a chunk of either array, so that few are decoded twice.
ChunkGrid ChooseBoxes(const ArrayInfo& a, const ArrayInfo& b) {
  Dims box = a.chunk_shape;
  for (size_t i = 0; i < box.size(); ++i)
    box[i] = std::max(box[i], b.chunk_shape[i]);
  while (Box{{}, box}.elements() > kMostBoxElements) {
    int64_t& longest = *std::ranges::max_element(box);
    longest = (longest + 1) / 2;
  }
  return {a.shape, a.strides, box};
}

// Values in memory.
struct Values {
  DType dtype;
  const std::byte* data;

  // Some of them as `to`, in `room` unless they are that already.
  const std::byte* As(DType to, size_t first, size_t count, void* room) const {
    const std::byte* const from = data + first * DTypeSize(dtype);
    if (to == dtype) return from;
    simd::Cast(dtype, from, to, static_cast<std::byte*>(room), count,
               Stores::kCached);
    return static_cast<std::byte*>(room);
  }
  absl::int128 Integer(size_t index) const {
    const bool wide_unsigned = dtype == DType::kUint64;
    uint64_t bits = 0;
    std::memmove(&bits,
                 As(wide_unsigned ? dtype : DType::kInt64, index, 1, &bits),
                 sizeof(bits));
    return wide_unsigned ? absl::int128(bits) : static_cast<int64_t>(bits);
  }
};

// Whether some of its values have no float64.
bool IsLongInteger(DType dtype) {
  return IsInteger(dtype) && DTypeSize(dtype) == 8;
}

Distance MeasureNumbers(const Values& a, const Values& b, size_t count) {
  Distance sum;
  if (IsLongInteger(a.dtype) && IsLongInteger(b.dtype)) {
    for (size_t i = 0; i < count; ++i) {
      const double gap =
          std::abs(static_cast<double>(a.Integer(i) - b.Integer(i)));
      Add({gap, gap * gap}, sum);
    }
    return sum;
  }
  const auto narrow = [](DType dtype) {
    return IsFloat(dtype) && DTypeSize(dtype) <= 4;
  };
  const bool complex = IsComplex(a.dtype) || IsComplex(b.dtype);
  const DType part =
      narrow(a.dtype) && narrow(b.dtype) ? DType::kFloat32 : DType::kFloat64;
  const DType common = complex ? DType::kComplex128 : part;
  double rooms[2][2 * kPiece];
  simd::ReadAhead ahead(rooms);
  for (size_t first = 0; first < count; first += kPiece) {
    const size_t size = std::min(kPiece, count - first);
    Add(simd::MeasureDistance(part, a.As(common, first, size, rooms[0]),
                              b.As(common, first, size, rooms[1]),
                              complex ? 2 * size : size, ahead),
        sum);
  }
  return sum;
}

absl::StatusOr<Values> Read(const ComparedArray& from, const Box& box,
                            const Dims& strides, Scratch& scratch) {
  const DType dtype = from.array.info().dtype.value_or(DType());
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                          scratch.Get(box.elements() * DTypeSize(dtype)));
  NDWIRE_RETURN_IF_ERROR(
      Annotate(ReadBox({&from.array, box, dtype, room.data(), strides}),
               from.archive.name()));
  return Values{dtype, room.data()};
}

absl::StatusOr<Distance> CompareValues(const ComparedArray& a,
                                       const ComparedArray& b, const Box& box,
                                       const Dims& strides) {
  LoanedScratch scratch[2];
  NDWIRE_ASSIGN_OR_RETURN(const Values x, Read(a, box, strides, *scratch[0]));
  NDWIRE_ASSIGN_OR_RETURN(const Values y, Read(b, box, strides, *scratch[1]));
  const size_t count = box.elements();
  if (x.dtype == y.dtype &&
      std::memcmp(x.data, y.data, count * DTypeSize(x.dtype)) == 0) {
    return Distance();
  }
  return IsNumeric(x.dtype) ? MeasureNumbers(x, y, count) : kUnequal;
}

absl::StatusOr<Tensor> ReadTextOf(const ComparedArray& from, const Box& box) {
  const ArrayPart part = {&from.array, box};
  const auto tensors = ReadParts({&part, 1}, {.threads = 1});
  NDWIRE_RETURN_IF_ERROR(Annotate(tensors.status(), from.archive.name()));
  return tensors->front();
}

absl::StatusOr<Distance> CompareText(const ComparedArray& a,
                                     const ComparedArray& b, const Box& box) {
  NDWIRE_ASSIGN_OR_RETURN(const Tensor x, ReadTextOf(a, box));
  NDWIRE_ASSIGN_OR_RETURN(const Tensor y, ReadTextOf(b, box));
  Dims index(x.rank());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.at<std::string_view>(index) != y.at<std::string_view>(index))
      return kUnequal;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (++index[axis] < box.shape[axis]) break;
      index[axis] = 0;
    }
  }
  return Distance();
}

// Two arrays that cannot be read are still the same if they are stored alike.
bool StoredAlike(const StoredArray& a, const StoredArray& b) {
  const CodedArray* x = AsLossy(a);
  const CodedArray* y = AsLossy(b);
  return x != nullptr && y != nullptr && x->codec() == y->codec() &&
         a.info().dtype == b.info().dtype &&
         a.info().chunk_shape == b.info().chunk_shape;
}

absl::StatusOr<ByteSpan> ReadStoredOf(const ComparedArray& from, uint64_t chunk,
                                      Scratch& scratch) {
  const CodedArray& array = *AsLossy(from.array);
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                          scratch.Get(array.stored_size(chunk)));
  NDWIRE_RETURN_IF_ERROR(
      Annotate(InArray(array.ReadStored(chunk, room), array.info().name),
               from.archive.name()));
  return room;
}

absl::StatusOr<Distance> CompareStored(const ComparedArray& a,
                                       const ComparedArray& b, uint64_t chunk) {
  LoanedScratch scratch[2];
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan x,
                          ReadStoredOf(a, chunk, *scratch[0]));
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan y,
                          ReadStoredOf(b, chunk, *scratch[1]));
  return std::ranges::equal(x, y) ? Distance() : kUnequal;
}

}  // namespace

bool HoldsNumbers(const ArrayInfo& info) {
  return info.readable.ok() && info.dtype && IsNumeric(*info.dtype);
}

absl::StatusOr<MeasuredError> CompareArrays(const ComparedArray& a,
                                            const ComparedArray& b, int threads,
                                            ProgressMeter& meter) {
  const ArrayInfo& info = a.array.info();
  const bool as_stored = !info.readable.ok() && StoredAlike(a.array, b.array);
  for (const ComparedArray* side : {&a, &b}) {
    const ArrayInfo& its = side->array.info();
    if (as_stored || its.readable.ok()) continue;
    return Annotate(InArray(its.readable, its.name), side->archive.name());
  }
  const int64_t count = Box{{}, info.shape}.elements();
  if (count == 0) return MeasuredError();
  const DType dtype = info.dtype.value_or(DType());
  const ChunkGrid boxes =
      as_stored ? GridOf(info) : ChooseBoxes(info, b.array.info());
  // Kept apart, so that they add up in one order on any threads.
  std::vector<Distance> distances(boxes.size());
  const int workers = WorkerCount(threads, boxes.size(),
                                  3 * boxes.elements(0) * DTypeSize(dtype));
  NDWIRE_RETURN_IF_ERROR(ParallelFor(
      boxes.size(), workers, [&](size_t i, int worker) -> absl::Status {
        const Box box = boxes.box(i);
        NDWIRE_ASSIGN_OR_RETURN(
            distances[i],
            as_stored ? CompareStored(a, b, i)
            : IsText(dtype)
                ? CompareText(a, b, box)
                : CompareValues(a, b, box, boxes.strides(box.shape)));
        return meter.Add(box.elements() * DTypeSize(dtype), worker);
      }));
  Distance sum;
  for (const Distance& distance : distances) Add(distance, sum);
  return MeasuredError{sum.max,
                       std::sqrt(sum.squares / static_cast<double>(count))};
}

}  // namespace ndwire

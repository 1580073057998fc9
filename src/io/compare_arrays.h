#ifndef NDWIRE_SRC_IO_COMPARE_ARRAYS_H_
#define NDWIRE_SRC_IO_COMPARE_ARRAYS_H_

#include "absl/status/statusor.h"
#include "ndwire/reader.h"
#include "src/io/archive.h"
#include "src/io/pipeline.h"

namespace ndwire {

struct ComparedArray {
  const Archive& archive;
  const StoredArray& array;
};

// Whether the distance of such arrays is a matter of degree.
bool HoldsNumbers(const ArrayInfo& info);

// How far apart two arrays of one shape are. Unless both hold numbers they must
// have one type, and are 0 or infinitely far apart. Errors name file and array.
// `meter` counts the decoded bytes of `a`.
absl::StatusOr<MeasuredError> CompareArrays(const ComparedArray& a,
                                            const ComparedArray& b, int threads,
                                            ProgressMeter& meter);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_COMPARE_ARRAYS_H_

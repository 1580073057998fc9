// What the fuzz targets and their replay do with an input.

#ifndef NDWIRE_TESTS_FUZZ_EXERCISE_H_
#define NDWIRE_TESTS_FUZZ_EXERCISE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ndwire {

enum class Outcome : uint8_t { kNotRecognized, kRefused, kRead };

// `target` is the name of a format, or "subscripts" for those of `ndwire cat`.
// Aborts if two ways of reading `bytes` disagree.
Outcome Exercise(std::string_view target, std::span<const std::byte> bytes);

}  // namespace ndwire

#endif  // NDWIRE_TESTS_FUZZ_EXERCISE_H_

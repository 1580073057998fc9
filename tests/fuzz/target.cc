// libFuzzer's entry. It is compiled once for each NDWIRE_FUZZ_TARGET.

#include <cstddef>
#include <cstdint>
#include <span>

#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ndwire::Exercise(NDWIRE_FUZZ_TARGET, std::as_bytes(std::span(data, size)));
  return 0;
}

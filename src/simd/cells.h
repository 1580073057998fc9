// Little-endian floats <-> their moves from older ones, as scalar/cells.h
// defines them. The raw bits are pushed in groups of kStacks values, the last
// group first, so that they pop in order.

#ifndef NDWIRE_SRC_SIMD_CELLS_H_
#define NDWIRE_SRC_SIMD_CELLS_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/cells.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

// Writes a symbol for each value. `spilled` needs room for as many bytes as the
// values take, and kSlack more.
BitStacks EncodeCells(const Cells& cells, const std::byte* old,
                      const std::byte* values, size_t count, uint8_t* symbols,
                      uint8_t* spilled);

// False unless the values use up the stacks exactly. kSlack bytes after the
// spilled words may be read. `values` may be `old`, or null for the answer
// alone. Call FinishStreaming before another thread reads them.
bool DecodeCells(const Cells& cells, const std::byte* old,
                 const uint8_t* symbols, size_t count, BitStacks stacks,
                 const uint8_t* spilled, std::byte* values, Stores stores);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_CELLS_H_

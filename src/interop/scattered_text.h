// Arrays of strings that a format stores one after another, in bounded memory.

#ifndef NDWIRE_SRC_INTEROP_SCATTERED_TEXT_H_
#define NDWIRE_SRC_INTEROP_SCATTERED_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "src/interop/list_archive.h"
#include "src/interop/window.h"
#include "src/io/pipeline.h"
#include "src/io/sink.h"

namespace ndwire {

// How far a walk over the strings has come. The format gives it meaning.
struct TextCursor {
  uint64_t position = 0;
  ByteRange previous;
};

struct TextLayout {
  DType dtype = DType::kString;
  // Has passed CountElements.
  Dims shape;
  // Dense.
  Dims strides;
  std::shared_ptr<const Source> source;
  // All that a walk reads.
  ByteRange range;
  TextCursor start;
  // Moves the cursor past the next string, which becomes its `previous`.
  std::function<absl::Status(Window&, TextCursor&)> step;
};

absl::Status AddText(ListArchive& archive, std::string name, TextLayout layout);

// The size of all strings of a text array.
uint64_t TextBytes(const StoredArray& array);

// Writes what `append` makes of each string of `array` in C order, from
// `offset` on, which it advances. With `utf8`, bytes that are not are refused.
// `meter` counts the strings' bytes. Errors name the file at fault.
absl::Status WriteText(
    const Archive& archive, const StoredArray& array, bool utf8,
    absl::FunctionRef<absl::Status(std::string_view, std::string& out)> append,
    Sink& sink, uint64_t& offset, ProgressMeter& meter);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_SCATTERED_TEXT_H_

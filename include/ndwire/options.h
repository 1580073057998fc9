#ifndef NDWIRE_OPTIONS_H_
#define NDWIRE_OPTIONS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ndwire/base.h"
#include "ndwire/device.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"

namespace ndwire {

using Metadata = std::map<std::string, std::string>;

// Told now and then how many of `total` decoded bytes are done, always on the
// thread that made the call. Returning false ends the call with Cancelled.
using Progress = std::function<bool(uint64_t done, uint64_t total)>;

// In a glob, `*` matches any text, `?` one character and `[a-z]` one of a set.
struct CodecRule {
  std::string glob;
  std::string codec;
};
struct TileRule {
  std::string glob;
  Dims tile;
};

struct WriteOptions {
  // Exact: "auto", "fast", "raw", "zstd" or "zstd:LEVEL".
  // Lossy: "bits:B", "abs:E", "rel:E", "minmax8", "q8_0", "q4_0", "nf4",
  // "mxfp4", "nvfp4", "fp8", "int8", "fp8:tensor" or "int8:tensor". These apply
  // to floats of 16 bits and more; other arrays stay exact. Given here and not
  // by a rule, they also spare vectors of under 65,536 values, such as norms
  // and biases, unless the vector is all there is.
  std::string codec = "auto";
  // The first rule that matches an array's name overrides `codec`. A rule that
  // matches no array is an error.
  std::vector<CodecRule> rules;
  // Matching arrays of a tile's rank are cut into such tiles instead of bands
  // of rows, which "raw" cannot do. A rule that matches no array is an error.
  std::vector<TileRule> tiles;
  Metadata metadata;
  // Of raw payloads.
  std::endian byte_order = std::endian::little;
  // Of raw payloads: a power of two from 64 to 2 MiB.
  size_t alignment = 64;
  // Whether a file and its folder are flushed to the disk before returning.
  bool sync = true;
  // 0 uses every core that the process may run on.
  int threads = 0;
  Progress progress;
  // Told in a sentence, on the calling thread, of arrays that a lossy spec left
  // exact or quantized a second time.
  std::function<void(const std::string& note)> on_note;
  // Arrays that it has too, with the same name, dtype and shape, are stored as
  // exact differences from those. Lossy codecs are refused with it.
  Base base;
  // For the tensors that lie on a GPU.
  GpuOptions gpu;
};

struct ReadOptions {
  // Float arrays are cast to this float type as they are decoded.
  std::optional<DType> dtype;
  // A call that would allocate more is refused first. By default, the
  // machine's memory and swap.
  std::optional<uint64_t> max_decoded_bytes;
  // 0 uses every core that the process may run on.
  int threads = 0;
  Progress progress;
  // What a delta was made against. Other input ignores it.
  Base base;
  // Where new tensors are made. Text and a tree's scalars stay on the host.
  // When a read returns, the values have arrived.
  Device device;
  GpuOptions gpu;
};

}  // namespace ndwire

#endif  // NDWIRE_OPTIONS_H_

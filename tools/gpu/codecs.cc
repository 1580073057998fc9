// The decoding kernels on chunks that are on the GPU already, and whole files.

#include <algorithm>
#include <string>
#include <vector>

#include "src/codec/lossy.h"
#include "src/cuda/decode_batch.h"
#include "src/format/chunk_grid.h"
#include "src/format/frame.h"
#include "tools/gpu/benchmark.h"

namespace ndwire::gpu_benchmark {
namespace {

using Bytes = std::vector<std::byte>;

size_t CopiesOfWeights(const Setup& setup) {
  return std::max<size_t>(setup.bytes / setup.weights.size_bytes(), 1);
}

Bytes Encoded(const Codec& codec, const ChunkType& type, ByteSpan values) {
  Bytes coded(codec.lossy() ? LossyBound(codec, type, values.size())
                            : EncodedChunkBound(codec, values.size()));
  coded.resize(codec.lossy()
                   ? Take(EncodeLossy(codec, type, {}, values, coded)).size
                   : Take(EncodeChunk(codec, type, values, coded)));
  return coded;
}

void MeasureCodec(const Setup& setup, const std::string& spec,
                  cuda::Queue& queue) {
  const Codec codec = Take(ParseCodec(spec));
  const Tensor& weights = setup.weights;
  const ChunkType type = {weights.dtype(),
                          static_cast<size_t>(weights.shape()[1])};
  const size_t size = weights.size_bytes();
  const size_t copies = CopiesOfWeights(setup);
  const Tensor expected = Take(Tensor::Allocate(type.dtype, {weights.size()}));
  std::vector<Bytes> chunks;
  size_t room = 0;
  for (size_t at = 0; at < size; at += kBandBytes) {
    const size_t length = std::min(size - at, kBandBytes);
    chunks.push_back(Encoded(codec, type, {weights.data() + at, length}));
    Require(DecodeChunk(codec, type, chunks.back(),
                        {expected.mutable_data() + at, length},
                        Stores::kCached));
    room += length + 64;
  }

  // Every copy has its own bytes, so that the cache holds none of them.
  Bytes staged(copies * room);
  const Buffer coded = Take(queue.Allocate(staged.size() + cuda::kReadSlack));
  const Buffer codes = Take(queue.Allocate(2 * staged.size()));
  const Tensor out = Take(Tensor::Allocate(
      type.dtype, {static_cast<int64_t>(copies), weights.size()}, Order::kC,
      kGpu));
  static auto* const refused =
      reinterpret_cast<uint8_t*>(Take(cuda::AllocatePinned(1)));
  *refused = 0;
  cuda::DecodeBatch batch(codes.data());
  size_t used = 0;
  for (size_t i = 0; i < copies * chunks.size(); ++i) {
    const Bytes& bytes = chunks[i % chunks.size()];
    const size_t at = i % chunks.size() * kBandBytes;
    const size_t length = std::min(size - at, kBandBytes);
    cuda::StagedChunk chunk = {{&staged[used], length + 64},
                               bytes.size(),
                               coded.data() + used,
                               refused};
    std::ranges::copy(bytes, chunk.room.begin());
    if (!batch.Add(
            codec, type, chunk,
            {out.mutable_data() + i / chunks.size() * size + at, length})) {
      Require(
          absl::InternalError("a chunk of " + spec + " is left to the host"));
    }
    used += AlignUp(chunk.size, 16);
  }
  Bytes tables(batch.table_bytes());
  batch.WriteTables(tables.data());
  const Buffer jobs = Take(queue.Allocate(tables.size()));
  Require(queue.Copy(staged.data(), coded.data(), used));
  Require(queue.Copy(tables.data(), jobs.data(), tables.size()));

  const double seconds =
      Seconds(setup, 5, [&] { Require(batch.Launch(queue, jobs.data())); });
  RequireEqual(out, Take(expected.Broadcast(out.shape())), spec);
  Record("decode", spec, out.size_bytes(), seconds);
  if (codec.kind == Codec::Kind::kBlocks) {
    Record("ops", "dequantize " + spec + " to bfloat16",
           used + out.size_bytes(), seconds);
  }
}

}  // namespace

void MeasureCodecs(const Setup& setup) {
  Require(cuda::Queue::Run(kGpu, {}, [&](cuda::Queue& queue) {
    for (const char* const spec :
         {"fast", "auto", "bits:4.5", "q8_0", "q4_0", "nf4", "mxfp4", "nvfp4",
          "fp8", "int8", "minmax8"}) {
      MeasureCodec(setup, spec, queue);
    }
    return absl::OkStatus();
  }));
}

void MeasureFiles(const Setup& setup) {
  Dict model;
  for (size_t i = 0; i < CopiesOfWeights(setup); ++i) {
    model.items.emplace_back("w" + std::to_string(i),
                             Take(ops::Copy(setup.weights)));
  }
  const double bytes = model.items.size() * setup.weights.size_bytes();
  Tree loaded;
  const auto measure = [&](const std::filesystem::path& path,
                           const char* name) {
    const double seconds = Seconds(setup, 1, [&] {
      loaded = {};
      loaded = Take(Load(path, {.device = kGpu}));
    });
    for (const NamedTensor& array : Take(Flatten(loaded))) {
      RequireEqual(array.tensor, setup.weights, name);
    }
    Record("load", name, bytes, seconds);
  };
  const std::filesystem::path path = setup.folder / "model.ndw";
  for (const char* const codec : {"auto", "fast", "raw"}) {
    Require(Save(path, model, {.codec = codec, .sync = false}));
    measure(path, codec);
  }
  std::filesystem::remove(path);
  const std::filesystem::path foreign = setup.folder / "model.safetensors";
  Require(Export(foreign, model, {.write = {.sync = false}}));
  measure(foreign, "safetensors file");

  for (const char* const codec : {"fast", "raw"}) {
    const WriteOptions options = {.codec = codec};
    const Buffer expected = Take(Encode(model, options));
    const Buffer found =
        Take(Buffer::Allocate(Take(EncodedSizeBound(model, options))));
    size_t size = 0;
    const double seconds = Seconds(setup, 1, [&] {
      size = Take(EncodeInto(loaded, found.span(), options));
    });
    if (!std::ranges::equal(found.first(size), expected)) {
      Require(absl::InternalError("the message differs from the CPU's"));
    }
    Record("encode", codec, bytes, seconds);
  }
}

}  // namespace ndwire::gpu_benchmark

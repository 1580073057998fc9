#include "src/cuda/decode_batch.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>

#include "src/codec/blocks.h"
#include "src/codec/grid_parts.h"
#include "src/codec/lossless.h"
#include "src/core/status.h"
#include "src/cuda/forms.h"
#include "src/format/frame.h"

namespace ndwire::cuda {
namespace {

using Kind = DequantizeBlockJob::Kind;

template <typename T>
size_t BytesOf(const std::vector<T>& jobs) {
  return jobs.size() * sizeof(T);
}

// Appends `bytes` to what is staged, and returns their place on the device.
const std::byte* Append(std::span<const std::byte> bytes, StagedChunk& chunk) {
  const size_t at = AlignUp(chunk.size, 4);
  if (at + bytes.size() > chunk.room.size()) return nullptr;
  std::ranges::copy(bytes, chunk.room.begin() + at);
  chunk.size = at + bytes.size();
  return chunk.on_device + at;
}

}  // namespace

template <typename NextSize>
bool DecodeBatch::AddRuns(const ChunkCode& code, const StagedChunk& chunk,
                          InCursor& in, std::span<std::byte> out,
                          NextSize next_size) {
  const std::optional<DecodeChunkJob> job = DecodeJobOf(code);
  if (!job) return false;
  const size_t width = code.alignment.width;
  const size_t count = out.size() / width;
  for (size_t i = 0; i < count; i += kBlockValues) {
    const size_t values = std::min(count - i, kBlockValues);
    const size_t size = next_size(values, i + values == count);
    const uint8_t* const coded = in.Take(size);
    if (!in.ok()) return false;
    blocks_.push_back({chunk.on_device + (coded - AsOctets(chunk.room).data()),
                       out.data() + i * width, static_cast<uint32_t>(size),
                       static_cast<uint16_t>(values),
                       static_cast<uint16_t>(chunks_.size()), chunk.refused});
  }
  for (const PlaneForm& plane : std::span(job->form.planes, width)) {
    coded_planes_ = std::max(coded_planes_, plane.code + 1);
  }
  chunks_.push_back(*job);
  return in.rest().empty();
}

bool DecodeBatch::AddPlanes(const StagedChunk& chunk, InCursor in, int width,
                            std::span<std::byte> out) {
  const absl::StatusOr<ChunkCode> code = ReadChunkCode(width, in);
  if (!code.ok()) return false;
  InCursor sizes = in;
  in.Take((out.size() / width - 1) / kBlockValues * sizeof(uint32_t));
  return AddRuns(*code, chunk, in, out, [&](size_t /*count*/, bool last) {
    return last ? in.rest().size() : sizes.Get(sizeof(uint32_t));
  });
}

bool DecodeBatch::AddLossless(const StagedChunk& chunk,
                              std::span<const uint8_t> coded, int width,
                              std::span<std::byte> out, bool outermost) {
  InCursor in(coded);
  const auto method = static_cast<Method>(in.Get(1));
  // To the kernel, stored bytes are one whole plane, and a constant is a fill.
  ChunkCode code;
  switch (method) {
    case Method::kPlanes:
      return AddPlanes(chunk, in, width, out);
    case Method::kStored:
      return AddRuns(code, chunk, in, out,
                     [](size_t count, bool /*last*/) { return count; });
    case Method::kConstant:
      code.alignment.width = width;
      for (PlaneCode& plane : std::span(code.planes).first(width)) {
        plane.field.bits = 0;
        plane.fill = in.Get(1);
      }
      return AddRuns(code, chunk, in, out, [](size_t, bool) { return 0; });
    case Method::kPieces:
      for (std::span rest = out; outermost && !rest.empty();) {
        const std::span piece = rest.first(std::min(rest.size(), kPieceBytes));
        rest = rest.subspan(piece.size());
        const size_t size =
            rest.empty() ? in.rest().size() : in.Get(sizeof(uint32_t));
        const uint8_t* const inner = in.Take(size);
        if (!in.ok() ||
            !AddLossless(chunk, {inner, size}, width, piece, false)) {
          return false;
        }
      }
      return outermost;
    default:
      return false;
  }
}

bool DecodeBatch::AddGrid(DType dtype, StagedChunk& chunk,
                          std::span<std::byte> out) {
  const size_t width = DTypeSize(dtype);
  const size_t count = out.size() / width;
  const absl::StatusOr<GridParts> parts =
      ParseGrid(dtype, count, chunk.room.first(chunk.size));
  if (!parts.ok() || !parts->passes.empty()) return false;
  const GridParts::Codes& codes = parts->codes[0];
  if (parts->method == GridMethod::kExact) {
    return AddLossless(chunk, AsOctets(codes.coded), width, out);
  }
  const std::optional<FloatType> type = FloatTypeOf(dtype);
  const absl::StatusOr<KeptValues> kept = DecodeKept(*parts, dtype, count);
  if (!type || !kept.ok() ||
      !AddLossless(chunk, AsOctets(codes.coded), codes.width,
                   {codes_, count * codes.width})) {
    return false;
  }
  const std::span positions = kept->positions;
  const std::byte* const staged[] = {Append(std::as_bytes(positions), chunk),
                                     Append(kept->values, chunk)};
  if (staged[0] == nullptr || staged[1] == nullptr ||
      std::ranges::adjacent_find(positions, std::greater_equal()) !=
          positions.end()) {
    return false;
  }
  DequantizeBlockJob job = {.codes = codes_,
                            .out = out.data(),
                            .count = static_cast<uint32_t>(count),
                            .kind = parts->method == GridMethod::kTrellis
                                        ? Kind::kTrellis
                                        : Kind::kUniform,
                            .type = *type,
                            .code_width = static_cast<uint8_t>(codes.width),
                            .centre = static_cast<float>(parts->centre),
                            .step = static_cast<float>(parts->steps[0])};
  for (size_t done = 0; size_t{4} * job.first_quad < count;) {
    const uint32_t end = job.first_quad + job.QuadsOf(job.kind);
    job.kept =
        std::ranges::lower_bound(positions, 4 * end) - positions.begin() - done;
    job.kept_positions = reinterpret_cast<const uint32_t*>(staged[0]) + done;
    job.kept_values = staged[1] + done * width;
    parts_.push_back(job);
    done += job.kept;
    job.first_quad = end;
  }
  codes_ += AlignUp(count * codes.width, 16);
  return true;
}

bool DecodeBatch::AddBlocks(BlockFormat format, const ChunkType& type,
                            const StagedChunk& chunk,
                            std::span<std::byte> out) {
  const size_t count = out.size() / DTypeSize(type.dtype);
  const std::optional<FloatType> floats = FloatTypeOf(type.dtype);
  if (!floats || !Info(format).readable() ||
      !CheckBlocksSize(format, count, type.row, chunk.size).ok()) {
    return false;
  }
  DequantizeBlockJob job = {.codes = chunk.on_device,
                            .out = out.data(),
                            .kind = Kind::kBlocks,
                            .type = *floats,
                            .layout = RowsOf(format, count, type.row)};
  const size_t quads = job.layout.rows * CeilDivide(job.layout.columns, 4);
  for (; job.first_quad < quads; job.first_quad += job.QuadsOf(job.kind)) {
    parts_.push_back(job);
  }
  return true;
}

bool DecodeBatch::Add(const Codec& codec, const ChunkType& type,
                      StagedChunk& chunk, std::span<std::byte> out) {
  if (codec.kind == Codec::Kind::kBlocks) {
    return AddBlocks(codec.format, type, chunk, out);
  }
  if (codec.kind == Codec::Kind::kRaw || codec.kind == Codec::Kind::kZstd) {
    return false;
  }
  const size_t blocks = blocks_.size();
  const size_t chunks = chunks_.size();
  if (codec.lossy() ? AddGrid(type.dtype, chunk, out)
                    : AddLossless(chunk, AsOctets(chunk.room.first(chunk.size)),
                                  ValueWidth(type.dtype), out)) {
    return true;
  }
  blocks_.resize(blocks);
  chunks_.resize(chunks);
  return false;
}

void DecodeBatch::AddCopy(const StagedChunk& chunk, std::byte* out) {
  InCursor in(AsOctets(chunk.room.first(chunk.size)));
  AddRuns({}, chunk, in, {out, chunk.size},
          [](size_t count, bool /*last*/) { return count; });
}

size_t DecodeBatch::table_bytes() const {
  return BytesOf(blocks_) + BytesOf(parts_) + BytesOf(chunks_);
}

void DecodeBatch::WriteTables(std::byte* to) const {
  to = std::ranges::copy(std::as_bytes(std::span(blocks_)), to).out;
  to = std::ranges::copy(std::as_bytes(std::span(parts_)), to).out;
  std::ranges::copy(std::as_bytes(std::span(chunks_)), to);
}

absl::Status DecodeBatch::Launch(const Queue& queue,
                                 const std::byte* tables) const {
  const std::byte* const parts = tables + BytesOf(blocks_);
  if (!blocks_.empty()) {
    const DecodeJob job = {
        reinterpret_cast<const DecodeChunkJob*>(parts + BytesOf(parts_)),
        reinterpret_cast<const DecodeBlockJob*>(tables), coded_planes_};
    NDWIRE_RETURN_IF_ERROR(Check(cuda::Launch(job, queue.grid(blocks_.size())),
                                 "launch the decoder"));
  }
  if (parts_.empty()) return absl::OkStatus();
  const DequantizeJob job = {
      reinterpret_cast<const DequantizeBlockJob*>(parts)};
  return Check(cuda::Launch(job, queue.grid(parts_.size())),
               "launch the dequantizer");
}

}  // namespace ndwire::cuda

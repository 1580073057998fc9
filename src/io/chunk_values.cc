#include "src/io/chunk_values.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/io/gpu.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

using Views = std::span<const std::string_view>;

const std::byte* FirstOf(const Tensor& tensor, int64_t first_row,
                         const Box& box) {
  int64_t offset = 0;
  for (size_t i = 0; i < tensor.rank(); ++i) {
    offset += (box.origin[i] - (i == 0 ? first_row : 0)) * tensor.strides()[i];
  }
  return tensor.data() +
         offset * static_cast<int64_t>(DTypeSize(tensor.dtype()));
}

// The elements of a chunk: in place if they lie there aligned and in order,
// else in `room`.
const std::byte* Gather(const Tensor& tensor, int64_t first_row,
                        const ChunkGrid& grid, uint64_t chunk,
                        std::byte* room) {
  const auto width = static_cast<int64_t>(DTypeSize(tensor.dtype()));
  const Box box = grid.box(chunk);
  const Dims strides = grid.strides(box.shape);
  const std::byte* const first = FirstOf(tensor, first_row, box);
  const bool aligned =
      reinterpret_cast<uintptr_t>(first) % std::min<int64_t>(width, 8) == 0;
  if (aligned && box.SameLayout(strides, tensor.strides())) return first;
  simd::CopyStrided(box.shape, width, first, tensor.strides(), room, strides);
  return room;
}

// Takes from the front of `views` all that lie side by side in memory, as those
// of a whole array often do, up to about `most` bytes.
std::string_view TakeAdjacent(Views& views, size_t most) {
  std::string_view run;
  size_t i = 0;
  for (; i < views.size() && run.size() < most; ++i) {
    if (views[i].empty()) continue;
    if (run.empty()) {
      run = views[i];
    } else if (views[i].data() == run.data() + run.size()) {
      run = {run.data(), run.size() + views[i].size()};
    } else {
      break;
    }
  }
  views = views.subspan(i);
  return run;
}

absl::Status CheckUtf8(Views views) {
  bool valid = std::ranges::none_of(views, [](std::string_view view) {
    return !view.empty() && (view[0] & 0xC0) == 0x80;
  });
  for (Views rest = views; valid && !rest.empty();) {
    valid = FindInvalidUtf8(TakeAdjacent(rest, kTextChunkBytes)) ==
            std::string_view::npos;
  }
  for (size_t i = 0; !valid && i < views.size(); ++i) {
    if (const size_t at = FindInvalidUtf8(views[i]); at != views[i].npos) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the string %s is not valid UTF-8 at byte %d; use the dtype bytes "
          "for other data",
          Quoted(views[i]), at));
    }
  }
  return absl::OkStatus();
}

class Text {
 public:
  absl::Status Plan(const Tensor& tensor, Descriptor& descriptor) {
    const ChunkGrid& grid = descriptor.grid;
    const bool in_order =
        grid.banded() &&
        Box::Whole(tensor.shape())
            .SameLayout(descriptor.info.strides, tensor.strides());
    if (!in_order) {
      NDWIRE_ASSIGN_OR_RETURN(copy_, Buffer::Allocate(tensor.size_bytes()));
    }
    views_ = {reinterpret_cast<const std::string_view*>(
                  in_order ? tensor.data() : copy_.data()),
              static_cast<size_t>(tensor.size())};

    std::vector<uint64_t> ends;
    uint64_t end = 0;
    size_t next = 0;
    for (uint64_t chunk = 0; chunk < grid.size(); ++chunk) {
      const size_t count = grid.elements(chunk);
      if (!in_order) {
        std::byte* const place = copy_.data() + next * sizeof(std::string_view);
        std::memmove(place, Gather(tensor, 0, grid, chunk, place),
                     count * sizeof(std::string_view));
      }
      if (tensor.dtype() == DType::kString) {
        NDWIRE_RETURN_IF_ERROR(CheckUtf8(views_.subspan(next, count)));
      }
      chunk_starts_.push_back(next);
      for (const size_t stop = next + count; next < stop; ++next) {
        const uint64_t start = std::exchange(end, end + views_[next].size());
        while (piece_starts_.size() * kTextChunkBytes < end) {
          piece_starts_.emplace_back(
              next, piece_starts_.size() * kTextChunkBytes - start);
        }
      }
      ends.push_back(end);
    }
    SetTextEnds(std::move(ends), descriptor);
    return absl::OkStatus();
  }

  ByteSpan Values(uint64_t chunk, std::span<std::byte> room) const {
    if (chunk >= chunk_starts_.size()) {
      return Piece(chunk - chunk_starts_.size(), room);
    }
    const Views views = views_.subspan(chunk_starts_[chunk], room.size() / 8);
    for (size_t i = 0; i < views.size(); ++i) {
      const uint64_t length = views[i].size();
      std::memcpy(&room[8 * i], &length, 8);
    }
    return room;
  }

 private:
  ByteSpan Piece(uint64_t piece, std::span<std::byte> room) const {
    auto [element, skipped] = piece_starts_[piece];
    Views rest = views_.subspan(element);
    for (size_t filled = 0; filled < room.size(); skipped = 0) {
      const size_t wanted = room.size() - filled;
      const std::string_view run =
          TakeAdjacent(rest, skipped + wanted).substr(skipped, wanted);
      if (run.size() == room.size()) return std::as_bytes(std::span(run));
      std::memcpy(&room[filled], run.data(), run.size());
      filled += run.size();
    }
    return room;
  }

  // Chunk after chunk, in the tensor or else in `copy_`.
  Views views_;
  Buffer copy_;
  // The first element of each chunk of the grid.
  std::vector<size_t> chunk_starts_;
  // Where each chunk of text starts: an element, and a byte within it.
  std::vector<std::pair<size_t, size_t>> piece_starts_;
};

}  // namespace

GpuChunks ChunksOnGpu(const Tensor& tensor, int64_t first_row, void* stream) {
  if (!tensor.device().gpu()) return nullptr;
  return [&tensor, first_row, stream](const ChunkGrid& grid, uint64_t chunk) {
    const Box box = grid.box(chunk);
    return GpuChunk{tensor.device(),
                    stream,
                    tensor.dtype(),
                    FirstOf(tensor, first_row, box),
                    box.shape,
                    tensor.strides(),
                    grid.strides(box.shape)};
  };
}

ChunkValues TensorValues(const Tensor& tensor, int64_t first_row,
                         void* stream) {
  if (tensor.device().gpu()) {
    return [find = ChunksOnGpu(tensor, first_row, stream)](
               const Descriptor& descriptor, uint64_t chunk,
               std::span<std::byte> room) -> absl::StatusOr<ByteSpan> {
      NDWIRE_RETURN_IF_ERROR(
          installed_gpu<GpuIo>->Download(find(descriptor.grid, chunk), room));
      return room;
    };
  }
  return [&tensor, first_row](const Descriptor& descriptor, uint64_t chunk,
                              std::span<std::byte> room) {
    return ByteSpan(
        Gather(tensor, first_row, descriptor.grid, chunk, room.data()),
        room.size());
  };
}

absl::StatusOr<ChunkValues> TextValues(const Tensor& tensor,
                                       Descriptor& descriptor) {
  auto text = std::make_shared<Text>();
  NDWIRE_RETURN_IF_ERROR(text->Plan(tensor, descriptor));
  return [text](const Descriptor&, uint64_t chunk, std::span<std::byte> room) {
    return text->Values(chunk, room);
  };
}

void SetTextEnds(std::vector<uint64_t> text_ends, Descriptor& descriptor) {
  descriptor.text_ends = std::move(text_ends);
  descriptor.extra_chunks = descriptor.needed_extra_chunks();
  descriptor.info.decoded_bytes += descriptor.text_bytes();
}

}  // namespace ndwire

#include "src/io/checked_reads.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/io/delta_array.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// An array whose chunks are each checked before any is read. If it `holds`
// them, they are decoded at that time, while its base is still as it was.
class CheckedArray final : public StoredArray {
 public:
  CheckedArray(const StoredArray& array, bool holds)
      : array_(array),
        delta_(dynamic_cast<const DeltaArray*>(&array)),
        grid_(GridOf(array.info())),
        held_(holds ? grid_.size() : 0) {}

  const ArrayInfo& info() const override { return array_.info(); }
  const ChunkGrid& grid() const { return grid_; }
  size_t bytes(uint64_t chunk) const {
    return grid_.elements(chunk) * DTypeSize(info().dtype.value_or(DType()));
  }

  absl::Status Check(uint64_t chunk) {
    if (!held_.empty()) {
      NDWIRE_ASSIGN_OR_RETURN(held_[chunk], Buffer::Allocate(bytes(chunk)));
      return array_.ReadChunk(chunk, held_[chunk].span(), Stores::kCached);
    }
    if (delta_ != nullptr) return delta_->Check(chunk);
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                            scratch->Get(bytes(chunk)));
    return array_.ReadChunk(chunk, room, Stores::kCached);
  }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override {
    if (!held_.empty()) {
      simd::CopyBytes(held_[chunk].data(), out.data(), out.size(), stores);
      return absl::OkStatus();
    }
    return delta_ != nullptr ? delta_->ReadChecked(chunk, out, stores)
                             : array_.ReadChunk(chunk, out, stores);
  }

  // Whether two arrays that are held whole have the same elements.
  absl::StatusOr<bool> Equals(const CheckedArray& other) const {
    LoanedScratch scratch;
    for (uint64_t chunk = 0; chunk < grid_.size(); ++chunk) {
      const Box box = grid_.box(chunk);
      NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                              scratch->Get(bytes(chunk)));
      NDWIRE_RETURN_IF_ERROR(
          ReadBox({&other, box, info().dtype.value_or(DType()), room.data(),
                   grid_.strides(box.shape)}));
      if (std::memcmp(room.data(), held_[chunk].data(), room.size()) != 0) {
        return false;
      }
    }
    return true;
  }

 private:
  const StoredArray& array_;
  const DeltaArray* delta_;
  ChunkGrid grid_;
  std::vector<Buffer> held_;
};

// The addresses from the first to the last element of an output or a base.
struct Extent {
  Extent(const std::byte* data, DType dtype, const Dims& shape,
         const Dims& strides, const BoxRead* output_of)
      : begin(reinterpret_cast<uintptr_t>(data)),
        end(begin + DTypeSize(dtype)),
        read(output_of) {
    for (size_t i = 0; i < shape.size(); ++i) {
      const int64_t reach = (shape[i] - 1) * strides[i];
      (reach < 0 ? begin : end) += reach * DTypeSize(dtype);
    }
  }

  uintptr_t begin;
  uintptr_t end;
  // Null for a base.
  const BoxRead* read;
};

bool FillsWhole(const BoxRead& read, const std::byte* data, DType dtype,
                const Dims& strides) {
  const ArrayInfo& info = read.array->info();
  return read.out == data && read.dtype == dtype && info.dtype == dtype &&
         read.box.shape == info.shape &&
         read.box.SameLayout(read.out_strides, strides);
}

// Whether two reads fill the same view, as they do for tied weights.
bool AreTwins(const BoxRead& a, const BoxRead& b) {
  return a.box.shape == b.box.shape &&
         FillsWhole(a, b.out, b.dtype, b.out_strides) &&
         FillsWhole(b, a.out, a.dtype, a.out_strides);
}

bool AreTied(const ArrayInfo& a, const ArrayInfo& b) {
  return a.tied_to.value_or(a.name) == b.tied_to.value_or(b.name);
}

// The reads that write anything, by address, and tied ones only once.
std::vector<const BoxRead*> Distinct(std::span<const BoxRead> reads) {
  std::vector<const BoxRead*> sorted;
  for (const BoxRead& read : reads) {
    if (read.box.elements() > 0) sorted.push_back(&read);
  }
  std::ranges::stable_sort(sorted, [](const BoxRead* a, const BoxRead* b) {
    return std::tie(a->out, a->box.shape, a->out_strides) <
           std::tie(b->out, b->box.shape, b->out_strides);
  });
  const auto repeats =
      std::ranges::unique(sorted, [](const BoxRead* a, const BoxRead* b) {
        return AreTwins(*a, *b) && AreTied(a->array->info(), b->array->info());
      });
  sorted.erase(repeats.begin(), repeats.end());
  return sorted;
}

// The reads whose outputs may share memory with another output, or with a base
// other than by being their own. Sorted.
std::vector<const BoxRead*> Entangled(std::span<const BoxRead* const> reads) {
  std::vector<Extent> extents;
  for (const BoxRead* read : reads) {
    extents.emplace_back(read->out, read->dtype, read->box.shape,
                         read->out_strides, read);
    const auto* delta = dynamic_cast<const DeltaArray*>(read->array);
    const Tensor* base = delta != nullptr ? delta->base().tensor : nullptr;
    if (base != nullptr &&
        !FillsWhole(*read, base->data(), base->dtype(), base->strides())) {
      extents.emplace_back(base->data(), base->dtype(), base->shape(),
                           base->strides(), nullptr);
    }
  }
  std::ranges::sort(extents, {}, &Extent::begin);
  std::vector<const BoxRead*> entangled;
  uintptr_t reached = 0;
  for (size_t i = 0; i < extents.size(); ++i) {
    const auto& [begin, end, read] = extents[i];
    if (read != nullptr && (begin < reached || (i + 1 < extents.size() &&
                                                extents[i + 1].begin < end))) {
      entangled.push_back(read);
    }
    reached = std::max(reached, end);
  }
  std::ranges::sort(entangled);
  return entangled;
}

absl::Status CheckChunks(std::span<const BoxRead* const> reads,
                         std::span<CheckedArray* const> arrays, int threads,
                         ProgressMeter& meter) {
  ChunkRuns runs;
  for (size_t i = 0; i < reads.size(); ++i) {
    runs.Add(arrays[i]->grid().CountTouched(reads[i]->box),
             arrays[i]->bytes(0));
  }
  const int workers = WorkerCount(threads, runs.size(), 6 * runs.largest());
  return ParallelFor(runs.size(), workers, [&](size_t run, int worker) {
    uint64_t done = 0;
    NDWIRE_RETURN_IF_ERROR(runs.ForEach(run, [&](size_t i, uint64_t touched) {
      const ChunkGrid& grid = arrays[i]->grid();
      const uint64_t chunk = grid.Touched(reads[i]->box, touched);
      done += grid.box(chunk).Intersect(reads[i]->box).elements() *
              DTypeSize(reads[i]->dtype);
      return InArray(arrays[i]->Check(chunk), arrays[i]->info().name);
    }));
    return meter.Add(done, worker);
  });
}

}  // namespace

absl::StatusOr<CheckedReads> CheckedReads::Create(
    std::span<const BoxRead> reads, int threads, ProgressMeter& meter) {
  std::vector<const BoxRead*> distinct = Distinct(reads);
  const std::vector<const BoxRead*> entangled = Entangled(distinct);
  CheckedReads checked;
  std::vector<CheckedArray*> arrays;
  for (const BoxRead* read : distinct) {
    const bool holds = std::ranges::binary_search(entangled, read);
    auto array = std::make_unique<CheckedArray>(*read->array, holds);
    (holds ? checked.entangled_ : checked.apart_).emplace_back(*read).array =
        arrays.emplace_back(array.get());
    checked.arrays_.push_back(std::move(array));
  }
  NDWIRE_RETURN_IF_ERROR(CheckChunks(distinct, arrays, threads, meter));

  for (size_t i = 1; i < distinct.size(); ++i) {
    if (!AreTwins(*distinct[i - 1], *distinct[i])) continue;
    NDWIRE_ASSIGN_OR_RETURN(const bool equal,
                            arrays[i]->Equals(*arrays[i - 1]));
    if (equal) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "the arrays %s and %s differ, but their outputs are the same memory",
        Quoted(arrays[i - 1]->info().name), Quoted(arrays[i]->info().name)));
  }
  return checked;
}

absl::Status CheckedReads::Run(int threads) const {
  const Progress none;
  ProgressMeter meter(none, 0);
  NDWIRE_RETURN_IF_ERROR(ReadBoxes(apart_, threads, meter));
  for (const BoxRead& read : entangled_) {
    NDWIRE_RETURN_IF_ERROR(ReadBoxes({&read, 1}, threads, meter));
  }
  return absl::OkStatus();
}

absl::Status ReadBoxesSafely(std::span<const BoxRead> reads, int threads,
                             ProgressMeter& meter) {
  if (std::ranges::none_of(reads, [](const BoxRead& read) {
        return read.array->info().delta;
      })) {
    NDWIRE_RETURN_IF_ERROR(ReadBoxes(reads, threads, meter));
    return meter.Add(0, 0);
  }
  NDWIRE_ASSIGN_OR_RETURN(const CheckedReads checked,
                          CheckedReads::Create(reads, threads, meter));
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return checked.Run(threads);
}

}  // namespace ndwire

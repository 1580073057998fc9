// Save and Encode: writing a whole tree.

#include "src/io/save.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/format/strings_frame.h"
#include "src/format/tree_frame.h"
#include "src/io/atomic_file.h"
#include "src/io/base_arrays.h"
#include "src/io/container_writer.h"
#include "src/io/plan.h"
#include "src/io/plan_arrays.h"
#include "src/io/short_path.h"
#include "src/io/write_arrays.h"

namespace ndwire {
namespace {

// A tree that has passed every check, ready to be written.
class TreePlan {
 public:
  // With `in_batches`, only the first arrays are checked before any is written.
  // So many jobs would take more memory, and time, than small arrays do.
  TreePlan(const WriteOptions& options, bool file, bool in_batches = false)
      : options_(options),
        file_(file),
        batch_(in_batches ? kArraysAtOnce : SIZE_MAX) {}

  absl::Status Make(const Tree& tree) {
    planner_ = Planner::Create(options_, file_);
    NDWIRE_RETURN_IF_ERROR(planner_.status());
    NDWIRE_ASSIGN_OR_RETURN(arrays_, Flatten(tree));
    if (arrays_.size() == 1) planner_->ExpectOneArray();
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the number of arrays", arrays_.size(), kMaxArrays));
    NDWIRE_ASSIGN_OR_RETURN(bodies_.tree, EncodeTree(tree));
    NDWIRE_ASSIGN_OR_RETURN(bodies_.metadata,
                            EncodeMetadata(options_.metadata));
    jobs_.emplace(arrays_);
    return PlanBatch();
  }

  absl::StatusOr<size_t> MessageBound() const {
    uint64_t bound = ContainerWriter::MessageOverhead(bodies_);
    for (const ArrayJob& job : jobs_->jobs()) {
      bound += StoredBound(job);
      NDWIRE_RETURN_IF_ERROR(CheckLimit("the size of a message", bound,
                                        std::numeric_limits<ptrdiff_t>::max()));
    }
    return bound;
  }

  absl::Status Write(Appender& out, std::string_view name = {}) {
    ContainerWriter container(out, file_);
    ProgressMeter meter(options_.progress, jobs_->decoded_bytes());
    NDWIRE_RETURN_IF_ERROR(container.Start());
    while (true) {
      NDWIRE_RETURN_IF_ERROR(
          WriteArrays(jobs_->jobs(), container, options_.threads, meter));
      if (jobs_->all_planned()) break;
      const uint64_t expected = jobs_->decoded_bytes();
      jobs_->Drop();
      NDWIRE_RETURN_IF_ERROR(Annotate(PlanBatch(), name));
      meter.Expect(jobs_->decoded_bytes() - expected);
    }
    NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
    return container.Finish(bodies_);
  }

  absl::Status Write(Sink& sink, std::string_view name = {}) {
    Appender out(sink);
    NDWIRE_RETURN_IF_ERROR(Write(out, name));
    return sink.Commit();
  }

 private:
  absl::Status PlanBatch() {
    NDWIRE_RETURN_IF_ERROR(jobs_->Plan(*planner_, batch_));
    return jobs_->all_planned() ? planner_->CheckRulesUsed() : absl::OkStatus();
  }

  const WriteOptions& options_;
  bool file_;
  size_t batch_;
  absl::StatusOr<Planner> planner_;
  std::vector<NamedTensor> arrays_;
  std::optional<ArrayJobs> jobs_;
  SideBodies bodies_;
};

absl::StatusOr<std::span<std::byte>> RoomFrom(const Allocator& allocate,
                                              size_t bound) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> memory, allocate(bound));
  if (memory.size() >= bound) return memory.first(bound);
  return absl::InvalidArgumentError(
      absl::StrFormat("the output holds %d bytes, but the message may need %d",
                      memory.size(), bound));
}

}  // namespace

absl::Status Save(const std::filesystem::path& path, const Tree& tree,
                  const WriteOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckKeepsBase(options.base, path));
  const std::string name = Printable(path.native());
  TreePlan plan(options, /*file=*/true, AtomicFile::Replaces(path));
  NDWIRE_RETURN_IF_ERROR(Annotate(plan.Make(tree), name));
  NDWIRE_ASSIGN_OR_RETURN(const auto file,
                          AtomicFile::Create(path, options.sync));
  return plan.Write(*file, name);
}

absl::Status Save(const Writer::Output& output, const Tree& tree,
                  const WriteOptions& options) {
  TreePlan plan(options, /*file=*/true);
  NDWIRE_RETURN_IF_ERROR(plan.Make(tree));
  StreamSink sink(output);
  return plan.Write(sink);
}

absl::Status WriteMessage(const Writer::Output& output, const Tree& tree,
                          const WriteOptions& options) {
  ShortBuffer buffer;
  if (const auto [bytes, total] = EncodeShort(tree, options, buffer);
      total > 0) {
    NDWIRE_RETURN_IF_ERROR(
        ProgressMeter(options.progress, total).Add(total, 0));
    return output(bytes);
  }
  TreePlan plan(options, /*file=*/false);
  NDWIRE_RETURN_IF_ERROR(plan.Make(tree));
  StreamSink sink(output);
  return plan.Write(sink);
}

absl::StatusOr<size_t> EncodeWith(const Tree& tree, const Allocator& allocate,
                                  const WriteOptions& options) {
  ShortBuffer buffer;
  if (const auto [bytes, total] = EncodeShort(tree, options, buffer);
      total > 0) {
    NDWIRE_RETURN_IF_ERROR(
        ProgressMeter(options.progress, total).Add(total, 0));
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            RoomFrom(allocate, bytes.size()));
    std::memcpy(room.data(), bytes.data(), bytes.size());
    return bytes.size();
  }
  TreePlan plan(options, /*file=*/false);
  NDWIRE_RETURN_IF_ERROR(plan.Make(tree));
  NDWIRE_ASSIGN_OR_RETURN(const size_t bound, plan.MessageBound());
  NDWIRE_ASSIGN_OR_RETURN(const std::span room, RoomFrom(allocate, bound));
  Appender out(room);
  NDWIRE_RETURN_IF_ERROR(plan.Write(out));
  return out.offset();
}

absl::StatusOr<Buffer> Encode(const Tree& tree, const WriteOptions& options) {
  Buffer buffer;
  const auto allocate =
      [&](size_t bound) -> absl::StatusOr<std::span<std::byte>> {
    NDWIRE_ASSIGN_OR_RETURN(buffer, Buffer::Allocate(bound));
    return buffer.span();
  };
  NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                          EncodeWith(tree, allocate, options));
  return buffer.first(size);
}

absl::StatusOr<size_t> EncodeInto(const Tree& tree, std::span<std::byte> out,
                                  const WriteOptions& options) {
  return EncodeWith(tree, [out](size_t) { return out; }, options);
}

absl::StatusOr<size_t> EncodedSizeBound(const Tree& tree,
                                        const WriteOptions& options) {
  ShortBuffer buffer;
  if (const auto [bytes, total] = EncodeShort(tree, options, buffer);
      total > 0) {
    return bytes.size();
  }
  TreePlan plan(options, /*file=*/false);
  NDWIRE_RETURN_IF_ERROR(plan.Make(tree));
  return plan.MessageBound();
}

}  // namespace ndwire

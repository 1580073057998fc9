#include "ndwire/writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/strings_frame.h"
#include "src/io/atomic_file.h"
#include "src/io/base_arrays.h"
#include "src/io/container_writer.h"
#include "src/io/copy_archive.h"
#include "src/io/gpu.h"
#include "src/io/plan.h"
#include "src/io/plan_delta.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/write_arrays.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// Rows that come a few at a time are held until there is work for many threads.
constexpr uint64_t kHeldBytes = uint64_t{8} << 20;

// An array whose rows are still arriving.
struct OpenArray {
  const ArrayInfo& info() const { return job.descriptor.info; }
  int64_t rows() const { return info().shape[0]; }
  // The rows of a chunk.
  int64_t band() const { return std::max<int64_t>(info().chunk_shape[0], 1); }

  ArrayJob job;
  int64_t written = 0;
  // Room for whole bands, of which the first `held` rows are filled.
  Tensor room;
  int64_t held = 0;
};

}  // namespace

class Writer::Impl {
 public:
  explicit Impl(WriteOptions options) : options_(std::move(options)) {}

  // Before the sink is opened, which for a pipe may wait.
  absl::Status CheckOptions() {
    planner_ = Planner::Create(options_, /*file=*/true);
    NDWIRE_RETURN_IF_ERROR(planner_.status());
    return EncodeMetadata(options_.metadata).status();
  }

  absl::Status Start(std::unique_ptr<Sink> sink) {
    output_ = std::make_unique<Destination>(std::move(sink));
    return output_->container.Start();
  }

  absl::Status Add(std::string_view name, const Tensor& tensor) {
    NDWIRE_RETURN_IF_ERROR(CheckNewName(name));
    ArrayJob job;
    NDWIRE_RETURN_IF_ERROR(planner_->PlanTensor(name, tensor, job));
    Register(job);
    return Write(job);
  }

  absl::Status Begin(std::string_view name, DType dtype, const Dims& shape,
                     const TypeParams& params) {
    NDWIRE_RETURN_IF_ERROR(CheckNewName(name));
    if (shape.empty() || IsText(dtype)) {
      return InArray(absl::InvalidArgumentError(
                         "text and arrays of rank 0 must be added whole"),
                     name);
    }
    NDWIRE_RETURN_IF_ERROR(InArray(CheckParams(dtype, shape, params), name));
    auto open = std::make_unique<OpenArray>();
    open->job.descriptor.info = {.name = std::string(name),
                                 .dtype = dtype,
                                 .params = params,
                                 .shape = shape,
                                 .strides = DenseStrides(shape)};
    NDWIRE_RETURN_IF_ERROR(planner_->Describe(0, open->job.descriptor));
    NDWIRE_RETURN_IF_ERROR(PlanDelta(options_.base, open->job));
    NDWIRE_RETURN_IF_ERROR(open->job.Seal());
    Register(open->job);
    // With no elements there is no chunk for the frame to wait for.
    if (open->job.end_chunk == 0) NDWIRE_RETURN_IF_ERROR(Write(open->job));
    open_ = std::move(open);
    return absl::OkStatus();
  }

  absl::Status AddRows(const Tensor& rows) {
    NDWIRE_RETURN_IF_ERROR(state_);
    if (open_ == nullptr) {
      return absl::InvalidArgumentError("rows need a call to Begin first");
    }
    NDWIRE_RETURN_IF_ERROR(InArray(CheckRows(rows), open_->info().name));
    if (rows.size() == 0) {
      open_->written += rows.shape()[0];
      return absl::OkStatus();
    }
    for (int64_t next = 0; state_.ok() && next < rows.shape()[0];) {
      NDWIRE_ASSIGN_OR_RETURN(const Tensor rest, rows.Slice(0, {next}));
      const absl::StatusOr<int64_t> taken = TakeRows(*open_, rest);
      state_ = taken.status();
      next += taken.value_or(0);
    }
    return state_;
  }

  absl::Status AddAll(const Reader& reader, std::optional<DType> dtype) {
    NDWIRE_RETURN_IF_ERROR(state_);
    NDWIRE_RETURN_IF_ERROR(CheckCastType(dtype));
    if (copied_ || !names_.empty()) {
      return absl::InvalidArgumentError("AddAll needs a file that is empty");
    }
    copied_ = true;
    options_.metadata.insert(reader.metadata().begin(),
                             reader.metadata().end());
    absl::StatusOr<SideBodies> bodies = CopyArchive(
        reader.archive(), dtype, options_, *planner_, output_->container);
    state_ = bodies.status();
    if (bodies.ok()) bodies_ = *std::move(bodies);
    return state_;
  }

  Metadata& metadata() { return options_.metadata; }

  absl::Status Finish() {
    NDWIRE_RETURN_IF_ERROR(CheckNoRowsAreDue());
    NDWIRE_RETURN_IF_ERROR(planner_->CheckRulesUsed());
    NDWIRE_ASSIGN_OR_RETURN(bodies_.metadata,
                            EncodeMetadata(options_.metadata));
    absl::Status status = output_->container.Finish(bodies_);
    if (status.ok()) status = output_->sink->Commit();
    output_ = nullptr;
    state_ = status.ok() ? absl::InvalidArgumentError("the file is finished")
                         : status;
    return status;
  }

 private:
  struct Destination {
    explicit Destination(std::unique_ptr<Sink> given)
        : sink(std::move(given)), out(*sink), container(out, /*file=*/true) {}

    std::unique_ptr<Sink> sink;
    Appender out;
    ContainerWriter container;
  };

  absl::Status CheckNoRowsAreDue() const {
    NDWIRE_RETURN_IF_ERROR(state_);
    if (open_ == nullptr || open_->written == open_->rows()) {
      return absl::OkStatus();
    }
    return InArray(absl::InvalidArgumentError(absl::StrFormat(
                       "it has %d rows so far, but needs %d",
                       open_->written + open_->held, open_->rows())),
                   open_->info().name);
  }

  absl::Status CheckNewName(std::string_view name) const {
    NDWIRE_RETURN_IF_ERROR(CheckNoRowsAreDue());
    if (copied_) {
      return absl::InvalidArgumentError("no array can be added after AddAll");
    }
    if (!names_.contains(std::string(name))) return absl::OkStatus();
    return absl::InvalidArgumentError("there is already an array named " +
                                      Quoted(name));
  }

  absl::Status CheckRows(const Tensor& rows) const {
    const ArrayInfo& info = open_->info();
    Dims due = info.shape;
    due[0] -= open_->written + open_->held;
    if (rows.dtype() == info.dtype && rows.rank() == due.size() &&
        rows.shape()[0] <= due[0] &&
        std::equal(due.begin() + 1, due.end(), rows.shape().begin() + 1)) {
      Box box = Box::Whole(rows.shape());
      box.origin[0] = open_->written + open_->held;
      return CheckSameMeaning(info, box, rows.params());
    }
    return absl::InvalidArgumentError(absl::StrFormat(
        "the rows are %s %s, but what is still due is %s %s",
        DTypeName(rows.dtype()), DimsToString(rows.shape()),
        DTypeName(info.dtype.value_or(DType())), DimsToString(due)));
  }

  void Register(const ArrayJob& job) {
    open_ = nullptr;
    names_.insert(job.descriptor.info.name);
    meter_.Expect(job.descriptor.info.decoded_bytes);
  }

  absl::Status Write(const ArrayJob& job) {
    state_ =
        WriteArrays({&job, 1}, output_->container, options_.threads, meter_);
    if (state_.ok()) state_ = meter_.Add(0, 0);
    return state_;
  }

  // Writes or holds the first of `rows`, and returns how many.
  absl::StatusOr<int64_t> TakeRows(OpenArray& open, const Tensor& rows) {
    const int64_t given = rows.shape()[0];
    const int64_t due = open.rows() - open.written;
    const auto bands = static_cast<int64_t>(
        kHeldBytes / (rows.size_bytes() / given * open.band()));
    const int64_t most =
        std::min(due, std::max<int64_t>(bands, 1) * open.band());
    if (open.held == 0 && given >= most) {
      const int64_t count = given == due ? given : given - given % open.band();
      NDWIRE_RETURN_IF_ERROR(WriteRows(open, rows, count));
      return count;
    }

    if (open.room.size() == 0) {
      Dims shape = rows.shape();
      shape[0] = most;
      NDWIRE_ASSIGN_OR_RETURN(open.room, Tensor::Allocate(rows.dtype(), shape));
    }
    const int64_t count = std::min(given, most - open.held);
    NDWIRE_ASSIGN_OR_RETURN(const Tensor place,
                            open.room.Slice(0, {open.held, open.held + count}));
    if (rows.device().gpu()) {
      NDWIRE_RETURN_IF_ERROR(installed_gpu<GpuIo>->Download(
          {rows.device(), options_.gpu.stream, rows.dtype(), rows.data(),
           place.shape(), rows.strides(), place.strides()},
          {place.mutable_data(), place.size_bytes()}));
    } else {
      simd::CopyStrided(place.shape(), DTypeSize(rows.dtype()), rows.data(),
                        rows.strides(), place.mutable_data(), place.strides());
    }
    open.held += count;
    if (open.held == most) {
      open.held = 0;
      NDWIRE_RETURN_IF_ERROR(WriteRows(open, open.room, most));
    }
    return count;
  }

  // The first `count` of `rows`: whole bands, or all that is due.
  absl::Status WriteRows(OpenArray& open, const Tensor& rows, int64_t count) {
    ArrayJob& job = open.job;
    job.values = TensorValues(rows, open.written, options_.gpu.stream);
    job.on_gpu = ChunksOnGpu(rows, open.written, options_.gpu.stream);
    Box done = Box::Whole(open.info().shape);
    done.shape[0] = open.written;
    job.first_chunk = job.descriptor.grid.CountTouched(done);
    done.shape[0] = open.written += count;
    job.end_chunk = open.written == open.rows()
                        ? job.descriptor.chunks()
                        : job.descriptor.grid.CountTouched(done);
    return Write(job);
  }

  WriteOptions options_;
  absl::StatusOr<Planner> planner_;
  ProgressMeter meter_{options_.progress, 0};
  std::unique_ptr<Destination> output_;
  // Once this is an error, every call returns it.
  absl::Status state_;
  absl::flat_hash_set<std::string> names_;
  std::unique_ptr<OpenArray> open_;
  bool copied_ = false;
  SideBodies bodies_;
};

absl::StatusOr<Writer> Writer::Create(const std::filesystem::path& path,
                                      WriteOptions options) {
  NDWIRE_RETURN_IF_ERROR(CheckKeepsBase(options.base, path));
  const bool sync = options.sync;
  auto impl = std::make_unique<Impl>(std::move(options));
  NDWIRE_RETURN_IF_ERROR(impl->CheckOptions());
  NDWIRE_ASSIGN_OR_RETURN(auto file, AtomicFile::Create(path, sync));
  NDWIRE_RETURN_IF_ERROR(impl->Start(std::move(file)));
  return Writer(std::move(impl));
}

absl::StatusOr<Writer> Writer::ToStream(Output output, WriteOptions options) {
  auto impl = std::make_unique<Impl>(std::move(options));
  NDWIRE_RETURN_IF_ERROR(impl->CheckOptions());
  NDWIRE_RETURN_IF_ERROR(
      impl->Start(std::make_unique<StreamSink>(std::move(output))));
  return Writer(std::move(impl));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

absl::Status Writer::Add(std::string_view name, const Tensor& tensor) {
  return impl_->Add(name, tensor);
}

absl::Status Writer::Begin(std::string_view name, DType dtype,
                           const Dims& shape, const TypeParams& params) {
  return impl_->Begin(name, dtype, shape, params);
}

absl::Status Writer::AddRows(const Tensor& rows) {
  return impl_->AddRows(rows);
}

absl::Status Writer::AddAll(const Reader& reader, std::optional<DType> dtype) {
  return impl_->AddAll(reader, dtype);
}

Metadata& Writer::metadata() { return impl_->metadata(); }

absl::Status Writer::Finish() { return impl_->Finish(); }

}  // namespace ndwire

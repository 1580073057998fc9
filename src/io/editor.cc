#include "ndwire/editor.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "src/core/status.h"
#include "src/format/strings_frame.h"
#include "src/io/array_list.h"
#include "src/io/atomic_file.h"
#include "src/io/base_arrays.h"
#include "src/io/copy_archive.h"
#include "src/io/delta_array.h"
#include "src/io/edited_tree.h"
#include "src/io/find_array.h"
#include "src/io/lasting_origin.h"
#include "src/io/locked_file.h"
#include "src/io/plan_arrays.h"
#include "src/io/wrapped_archive.h"
#include "src/io/write_arrays.h"

namespace ndwire {

class Editor::Impl {
 public:
  explicit Impl(WriteOptions options) : options_(std::move(options)) {}

  absl::Status Open(const std::filesystem::path& path, WhenBusy when_busy) {
    planner_ = Planner::Create(options_, /*file=*/true);
    NDWIRE_RETURN_IF_ERROR(planner_.status());
    NDWIRE_RETURN_IF_ERROR(EncodeMetadata(options_.metadata).status());
    NDWIRE_ASSIGN_OR_RETURN(
        file_, LockedFile::Open(path, options_, when_busy, /*begin=*/true));
    opened_ = OpenedFile(path);
    const NdwFile& contents = file_->contents();
    options_.metadata.insert(contents.archive->metadata().begin(),
                             contents.archive->metadata().end());
    list_ = ArrayList(contents.index);
    end_ = file_->committed();
    arrays_ = list_.Snapshot(file_->source(end_));
    return absl::OkStatus();
  }

  Metadata& metadata() { return options_.metadata; }
  Reader arrays() const { return Reader(WithFiles(arrays_, {opened_})); }

  absl::Status Set(std::string_view name, const Tree& value) {
    NDWIRE_RETURN_IF_ERROR(Prepare(/*needs_tree=*/!IsPlainArray(value)));
    EditedTree::Step step;
    std::vector<NamedTensor> arrays;
    std::optional<ArrayJobs> jobs;
    NDWIRE_RETURN_IF_ERROR(InFile([&]() -> absl::Status {
      NDWIRE_ASSIGN_OR_RETURN(step, Plan(name, &value));
      NDWIRE_ASSIGN_OR_RETURN(arrays, FlattenAt(name, value));
      NDWIRE_RETURN_IF_ERROR(CheckFree(arrays, step.dropped));
      NDWIRE_RETURN_IF_ERROR(jobs.emplace(arrays).Plan(*planner_));
      return CheckOneBase(jobs->jobs());
    }()));

    NDWIRE_RETURN_IF_ERROR(file_->StartAppend());
    Appender out(*file_, end_);
    ContainerWriter container(out, /*file=*/true);
    ProgressMeter meter(options_.progress, jobs->decoded_bytes());
    NDWIRE_RETURN_IF_ERROR(
        WriteArrays(jobs->jobs(), container, options_.threads, meter));
    NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
    NDWIRE_RETURN_IF_ERROR(out.Flush());
    NDWIRE_RETURN_IF_ERROR(
        InFile(list_.Replace(step.dropped, container.index())));
    end_ = out.offset();
    return Take(step);
  }

  absl::Status Remove(std::string_view name) {
    NDWIRE_RETURN_IF_ERROR(Prepare(/*needs_tree=*/false));
    NDWIRE_ASSIGN_OR_RETURN(const bool is_array, Has(name));
    if (!is_array && (tree_ == nullptr || tree_->Find(name) == nullptr)) {
      return InFile(Missing(*arrays_, name));
    }
    const absl::StatusOr<EditedTree::Step> step = Plan(name, nullptr);
    NDWIRE_RETURN_IF_ERROR(InFile(step.status()));
    NDWIRE_RETURN_IF_ERROR(InFile(list_.Replace(step->dropped, Index())));
    return Take(*step);
  }

  absl::Status Rename(const std::string& from, const std::string& to) {
    NDWIRE_RETURN_IF_ERROR(Prepare(/*needs_tree=*/false));
    NDWIRE_ASSIGN_OR_RETURN(const bool exists, Has(from));
    if (!exists) return InFile(Missing(*arrays_, from));
    if (from == to) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(const bool taken, Has(to));
    if (taken || (tree_ != nullptr && tree_->Find(to) != nullptr)) {
      return InFile(absl::InvalidArgumentError(
          "the name " + Quoted(to) + " is taken; remove what has it first"));
    }
    EditedTree::Step step;
    NDWIRE_RETURN_IF_ERROR(InFile([&]() -> absl::Status {
      NDWIRE_ASSIGN_OR_RETURN(const EditedTree::Step removal,
                              Plan(from, nullptr));
      NDWIRE_ASSIGN_OR_RETURN(step,
                              Plan(to, tree_ ? tree_->Find(from) : nullptr));
      step.edit.insert(step.edit.end(), removal.edit.begin(),
                       removal.edit.end());
      return list_.Rename(from, to);
    }()));
    return Take(step);
  }

  absl::Status Commit() {
    NDWIRE_RETURN_IF_ERROR(CheckUsable());
    absl::Status status = InFile(CheckRulesUsed());
    const bool retold =
        options_.metadata != file_->contents().archive->metadata();
    if (status.ok() && (changed_ || retold)) status = AppendIndex(retold);
    if (status.ok()) status = file_->CommitAt(end_);
    file_ = nullptr;
    return status;
  }

 private:
  absl::Status InFile(const absl::Status& status) const {
    return Annotate(status, arrays_->name());
  }

  absl::Status CheckUsable() const {
    return file_ ? file_->CheckProcess()
                 : InFile(absl::FailedPreconditionError("the edit has ended"));
  }

  absl::StatusOr<bool> Has(std::string_view name) const {
    const absl::StatusOr<std::optional<size_t>> place = arrays_->Find(name);
    NDWIRE_RETURN_IF_ERROR(InFile(place.status()));
    return place->has_value();
  }

  // Reads the tree if there is one. Metadata alone can do without.
  absl::Status Prepare(bool needs_tree) {
    NDWIRE_RETURN_IF_ERROR(CheckUsable());
    if (tree_ != nullptr) return absl::OkStatus();
    return InFile([&]() -> absl::Status {
      const Index& index = *list_.index();
      if (index.side_frames().tree.offset != 0) {
        NDWIRE_ASSIGN_OR_RETURN(
            StoredTree stored,
            ReadStoredTree(*file_->source(end_), end_, index));
        tree_ = std::make_unique<EditedTree>(std::move(stored));
      } else if (needs_tree) {
        NDWIRE_ASSIGN_OR_RETURN(tree_, EditedTree::Flat(index));
      }
      return absl::OkStatus();
    }());
  }

  absl::StatusOr<EditedTree::Step> Plan(std::string_view name,
                                        const Tree* value) {
    absl::StatusOr<EditedTree::Step> step = EditedTree::Step();
    if (tree_ != nullptr) {
      step = tree_->Plan(name, value);
      NDWIRE_RETURN_IF_ERROR(Annotate(step.status(), Quoted(name)));
    } else {
      NDWIRE_ASSIGN_OR_RETURN(const auto place, arrays_->Find(name));
      if (place) step->dropped.emplace_back(name);
    }
    return step;
  }

  // A key that holds "/" can give a new array the name of one elsewhere.
  absl::Status CheckFree(const std::vector<NamedTensor>& arrays,
                         const std::vector<std::string>& dropped) const {
    const absl::flat_hash_set<absl::string_view> freed(dropped.begin(),
                                                       dropped.end());
    for (const NamedTensor& array : arrays) {
      NDWIRE_ASSIGN_OR_RETURN(const auto place, arrays_->Find(array.name));
      if (!place || freed.contains(array.name)) continue;
      return absl::InvalidArgumentError("there is already an array named " +
                                        Quoted(array.name));
    }
    return absl::OkStatus();
  }

  // With deltas against two bases, neither would read the file.
  absl::Status CheckOneBase(std::span<const ArrayJob> jobs) {
    const auto is_delta = [](const ArrayJob& job) {
      return job.descriptor.info.delta;
    };
    if (base_checked_ || std::ranges::none_of(jobs, is_delta)) {
      return absl::OkStatus();
    }
    NDWIRE_RETURN_IF_ERROR(
        CheckIsBaseOf(arrays_, options_.base, options_.threads));
    base_checked_ = true;
    return absl::OkStatus();
  }

  // The rules that a file was saved with are right for any edit of it.
  absl::Status CheckRulesUsed() {
    if (planner_->CheckRulesUsed().ok()) return absl::OkStatus();
    const Archive& before = *file_->contents().archive;
    for (size_t i = 0; i < before.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const auto array, before.Array(i));
      planner_->PassOver(array->info());
    }
    return planner_->CheckRulesUsed();
  }

  // After the list of arrays has changed.
  absl::Status Take(const EditedTree::Step& step) {
    changed_ = true;
    arrays_ = list_.Snapshot(file_->source(end_));
    absl::Status status = tree_ ? tree_->Take(step) : absl::OkStatus();
    // The list and the tree no longer agree.
    if (!status.ok()) file_ = nullptr;
    return InFile(status);
  }

  absl::Status AppendIndex(bool with_metadata) {
    const absl::StatusOr<std::vector<std::byte>> metadata =
        EncodeMetadata(options_.metadata);
    NDWIRE_RETURN_IF_ERROR(InFile(metadata.status()));
    if (changed_) {
      // Without a tree, one array with an empty name is a bare array.
      NDWIRE_ASSIGN_OR_RETURN(const bool unnamed, Has(""));
      const Archive& before = *file_->contents().archive;
      const bool was_bare =
          before.size() == 1 && before.Find("").value_or(std::nullopt);
      NDWIRE_RETURN_IF_ERROR(
          Prepare(unnamed && arrays_->size() == 1 && !was_bare));
    }
    NDWIRE_ASSIGN_OR_RETURN(Index index, Index::Edited(list_.index(), {}));
    SideFrames& side = index.side_frames();
    if (changed_) {
      const auto origins = file_->contents().archive->origins();
      if (!origins.ok() || !OutlastChanges(*origins)) side.origin = {};
    }

    NDWIRE_RETURN_IF_ERROR(file_->StartAppend());
    Appender out(*file_, end_);
    ContainerWriter container(out, /*file=*/true);
    if (tree_ && changed_) {
      NDWIRE_RETURN_IF_ERROR(tree_->Store(container, index));
    }
    if (with_metadata) {
      NDWIRE_ASSIGN_OR_RETURN(
          side.metadata,
          metadata->empty()
              ? FrameRef()
              : container.AddFrame(FrameKind::kMetadata, *metadata));
    }
    NDWIRE_RETURN_IF_ERROR(InFile(index.Shorten(/*to_store=*/true)));
    NDWIRE_RETURN_IF_ERROR(container.AddIndex(index));
    end_ = out.offset();
    return absl::OkStatus();
  }

  WriteOptions options_;
  absl::StatusOr<Planner> planner_;
  // Null once the edit has ended.
  std::unique_ptr<LockedFile> file_;
  OpenedFile opened_;
  // Where the next frame goes.
  uint64_t end_ = 0;
  ArrayList list_{nullptr};
  std::shared_ptr<const Archive> arrays_;
  // Null for as long as a flat dict will do.
  std::unique_ptr<EditedTree> tree_;
  bool changed_ = false;
  bool base_checked_ = false;
};

absl::StatusOr<Editor> Editor::Open(const std::filesystem::path& path,
                                    WriteOptions options, WhenBusy when_busy) {
  NDWIRE_RETURN_IF_ERROR(CheckKeepsBase(options.base, path));
  auto impl = std::make_unique<Impl>(std::move(options));
  NDWIRE_RETURN_IF_ERROR(impl->Open(path, when_busy));
  return Editor(std::move(impl));
}

Editor::Editor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Editor::Editor(Editor&&) noexcept = default;
Editor& Editor::operator=(Editor&&) noexcept = default;
Editor::~Editor() = default;

Metadata& Editor::metadata() { return impl_->metadata(); }
Reader Editor::arrays() const { return impl_->arrays(); }

absl::Status Editor::Set(std::string_view name, const Tree& value) {
  return impl_->Set(name, value);
}

absl::Status Editor::Remove(std::string_view name) {
  return impl_->Remove(name);
}

absl::Status Editor::Rename(std::string_view from, std::string_view to) {
  return impl_->Rename(std::string(from), std::string(to));
}

absl::Status Editor::Commit() { return impl_->Commit(); }

absl::Status Compact(const std::filesystem::path& path,
                     const WriteOptions& options, WhenBusy when_busy) {
  const WriteOptions copying = {.sync = options.sync,
                                .threads = options.threads,
                                .progress = options.progress};
  NDWIRE_ASSIGN_OR_RETURN(Planner planner,
                          Planner::Create(copying, /*file=*/true));
  NDWIRE_ASSIGN_OR_RETURN(
      const auto old,
      LockedFile::Open(path, copying, when_busy, /*begin=*/false));
  const Archive& archive = *old->contents().archive;
  // Such as /dev/stdin: opening it to write would empty the file.
  if (!AtomicFile::Replaces(path)) {
    return absl::InvalidArgumentError(archive.name() +
                                      ": a file can be compacted by its own "
                                      "path only, not by that of a descriptor");
  }
  NDWIRE_ASSIGN_OR_RETURN(const auto file,
                          AtomicFile::Create(path, copying.sync));
  Appender out(*file);
  ContainerWriter container(out, /*file=*/true);
  NDWIRE_RETURN_IF_ERROR(container.Start());
  NDWIRE_ASSIGN_OR_RETURN(SideBodies bodies,
                          CopyArchive(archive, std::nullopt, copying, planner,
                                      container, /*as_stored=*/true));
  NDWIRE_ASSIGN_OR_RETURN(bodies.metadata, EncodeMetadata(archive.metadata()));
  NDWIRE_RETURN_IF_ERROR(container.Finish(bodies));
  NDWIRE_RETURN_IF_ERROR(file->Sync());
  // Save takes no lock, and what it has put there is newer.
  NDWIRE_RETURN_IF_ERROR(old->CheckPath());
  return file->Commit();
}

}  // namespace ndwire

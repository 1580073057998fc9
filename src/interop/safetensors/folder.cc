#include "src/interop/safetensors/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/safetensors/write.h"
#include "src/io/atomic_file.h"
#include "src/io/file_descriptor.h"

namespace ndwire::safetensors {
namespace {

namespace fs = std::filesystem;

struct Move {
  fs::path from;
  fs::path to;
};

absl::Status Failure(int error, std::string_view verb, const fs::path& path) {
  return SystemError(
      error, absl::StrFormat("%s: cannot %s", Printable(path.native()), verb));
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

absl::Status SyncFolder(const fs::path& path) {
  const FileDescriptor folder(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // EINVAL: the file system has no way to do it.
  return folder && (fsync(folder.get()) == 0 || errno == EINVAL)
             ? absl::OkStatus()
             : Failure(errno, "sync", path);
}

// Loaders look for a model under two names. If the new model takes one and an
// old one keeps the other, some of them would go on loading the old one.
absl::Status CheckNoRival(const std::vector<std::string>& names,
                          const fs::path& folder) {
  if (names.back() != kFileName && names.back() != kIndexName) {
    return absl::OkStatus();
  }
  const std::string_view rival =
      names.back() == kFileName ? kIndexName : kFileName;
  if (!Exists(folder / rival) || std::ranges::count(names, rival)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: its %s would be loaded instead of the new %s; remove it, or choose "
      "another folder",
      Printable(folder.native()), rival, names.back()));
}

// Writes the files as `staging`/0, 1 and so on, with the index last.
absl::Status WriteStaged(const Archive& archive, const Plan& plan,
                         const fs::path& staging, const WriteOptions& options,
                         ProgressMeter& meter) {
  size_t number = 0;
  for (const PlannedFile& file : plan.files) {
    NDWIRE_RETURN_IF_ERROR(WriteFile(
        archive, file, staging / std::to_string(number++), options, meter));
  }
  NDWIRE_ASSIGN_OR_RETURN(
      const auto index,
      AtomicFile::Create(staging / std::to_string(number), options.sync));
  NDWIRE_RETURN_IF_ERROR(
      index->Write(0, std::as_bytes(std::span(plan.index->header))));
  return index->Commit();
}

// The old files go out of the way, index first; the new come in, index last.
absl::StatusOr<std::vector<Move>> PlanMoves(
    const std::vector<std::string>& names, const fs::path& staging,
    const fs::path& folder) {
  std::vector<Move> out;
  std::vector<Move> in;
  for (const std::string& name : names) {
    const fs::path staged = staging / std::to_string(in.size());
    const fs::path target = folder / name;
    const fs::path old = staging / "old" / name;
    std::error_code error;
    const fs::file_status status = fs::status(target, error);
    if (fs::is_directory(status)) return Failure(EISDIR, "replace", target);
    if (fs::exists(status))
      fs::permissions(staged, status.permissions(), error);
    // If these fail, so does the move.
    fs::create_directories(target.parent_path(), error);
    fs::create_directories(old.parent_path(), error);
    if (Exists(target)) out.push_back({target, old});
    in.push_back({staged, target});
  }
  std::ranges::reverse(out);
  out.insert(out.end(), in.begin(), in.end());
  return out;
}

// After an error, `stranded` says whether undoing the earlier moves failed too.
absl::Status MoveAll(const std::vector<Move>& moves, bool& stranded) {
  for (size_t i = 0; i < moves.size(); ++i) {
    if (rename(moves[i].from.c_str(), moves[i].to.c_str()) == 0) continue;
    const absl::Status status = Failure(errno, "move", moves[i].from);
    while (i-- > 0) {
      stranded |= rename(moves[i].to.c_str(), moves[i].from.c_str()) != 0;
    }
    return status;
  }
  return absl::OkStatus();
}

absl::Status WriteShards(const Archive& archive, const Plan& plan,
                         const std::vector<std::string>& names,
                         const fs::path& folder, const WriteOptions& options,
                         ProgressMeter& meter) {
  std::string staging = folder / ".ndwire-XXXXXX";
  if (!mkdtemp(staging.data())) return Failure(errno, "write", folder);
  bool stranded = false;
  absl::Status status = [&]() -> absl::Status {
    NDWIRE_RETURN_IF_ERROR(WriteStaged(archive, plan, staging, options, meter));
    NDWIRE_ASSIGN_OR_RETURN(const auto moves,
                            PlanMoves(names, staging, folder));
    return MoveAll(moves, stranded);
  }();
  if (stranded) {
    return Annotate(status, "the old files are in " + Printable(staging));
  }
  std::error_code ignored;
  fs::remove_all(staging, ignored);
  return status;
}

}  // namespace

absl::Status WriteFolder(const Archive& archive, const Plan& plan,
                         const fs::path& folder, const WriteOptions& options) {
  std::vector<std::string> names;
  ProgressMeter meter(options.progress, 0);
  for (const PlannedFile& file : plan.files) {
    names.push_back(file.name);
    meter.Expect(file.header.data_bytes());
  }
  if (plan.index) names.push_back(plan.index->name);
  NDWIRE_RETURN_IF_ERROR(CheckNoRival(names, folder));

  std::error_code error;
  const bool made = fs::create_directory(folder, error);
  if (error) return Failure(error.value(), "make the folder", folder);
  absl::Status status =
      plan.index ? WriteShards(archive, plan, names, folder, options, meter)
                 : WriteFile(archive, plan.files[0], folder / names[0], options,
                             meter);
  if (!status.ok() && made) fs::remove(folder, error);
  if (!status.ok() || !options.sync) return status;

  std::set<fs::path> changed = {folder};
  if (made) changed.insert(folder / "..");
  for (const std::string& name : names) {
    changed.insert((folder / name).parent_path());
  }
  for (const fs::path& path : changed) NDWIRE_RETURN_IF_ERROR(SyncFolder(path));
  return absl::OkStatus();
}

}  // namespace ndwire::safetensors

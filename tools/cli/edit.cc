// meta and compact.

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "commands.h"
#include "interrupt.h"
#include "ndwire/ndwire.h"
#include "progress_bar.h"
#include "report.h"

namespace ndwire::cli {
namespace {

WhenBusy WhenBusyOf(const EditArguments& arguments) {
  return arguments.wait ? WhenBusy::kWait : WhenBusy::kRefuse;
}

int PrintMetadata(const Metadata& metadata) {
  std::string text;
  for (const auto& [key, value] : metadata) {
    absl::StrAppendFormat(&text, "%s=%s\n", Printable(key), Printable(value));
  }
  return Print(text);
}

absl::Status ChangeMetadata(const EditArguments& arguments) {
  Metadata given;
  for (const std::string& pair : arguments.pairs) {
    // A value may hold "=" too.
    const size_t split = pair.find('=');
    if (split == std::string::npos) {
      return absl::InvalidArgumentError(
          absl::StrFormat("found \"%s\", but need KEY=VALUE", Printable(pair)));
    }
    given[pair.substr(0, split)] = pair.substr(split + 1);
  }
  // An Editor would begin a file that is missing or empty.
  if (absl::Status status = Reader::Open(arguments.path).status();
      !status.ok()) {
    return status;
  }
  absl::StatusOr<Editor> editor = Editor::Open(
      arguments.path, {.sync = !arguments.no_sync}, WhenBusyOf(arguments));
  if (!editor.ok()) return editor.status();
  Metadata& metadata = editor->metadata();
  for (const std::string& key : arguments.deleted) {
    if (metadata.erase(key) != 0) continue;
    return absl::NotFoundError(
        absl::StrFormat("%s: its metadata has no key \"%s\"",
                        Printable(arguments.path), Printable(key)));
  }
  for (auto& [key, value] : given) metadata[key] = std::move(value);
  return editor->Commit();
}

}  // namespace

int RunMeta(const EditArguments& arguments) {
  if (arguments.pairs.empty() && arguments.deleted.empty()) {
    const absl::StatusOr<Reader> reader = Reader::Open(arguments.path);
    return reader.ok() ? PrintMetadata(reader->metadata())
                       : Fail(reader.status());
  }
  const absl::Status status = ChangeMetadata(arguments);
  return status.ok() ? kExitFine : Fail(status);
}

int RunCompact(const EditArguments& arguments) {
  std::error_code ignored;  // Compact reports the cause.
  const uint64_t before = std::filesystem::file_size(arguments.path, ignored);
  ProgressBar bar;
  DeferInterrupts();
  const absl::Status status = Compact(arguments.path,
                                      {.sync = !arguments.no_sync,
                                       .threads = arguments.threads,
                                       .progress = bar.callback()},
                                      WhenBusyOf(arguments));
  const std::string timing = bar.Finish();
  DeliverInterrupt();
  if (!status.ok()) return Fail(status);
  const uint64_t after = std::filesystem::file_size(arguments.path, ignored);
  return Print(absl::StrFormat(
      "%s: %s -> %s (%s), %s\n", Printable(arguments.path), FormatBytes(before),
      FormatBytes(after), FormatShare(after, before), timing));
}

}  // namespace ndwire::cli

#include <unistd.h>

#include <bit>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base.h"
#include "commands.h"
#include "interrupt.h"
#include "ndwire/ndwire.h"
#include "progress_bar.h"
#include "report.h"

namespace ndwire::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<TileRule> ParseTile(const std::string& text) {
  const size_t split = text.rfind('=');
  const bool general = split == std::string::npos;
  TileRule rule = {general ? "*" : text.substr(0, split)};
  const std::string shape = general ? text : text.substr(split + 1);
  for (const auto extent : absl::StrSplit(shape, absl::ByAnyChar(",x"))) {
    if (absl::SimpleAtoi(extent, &rule.tile.emplace_back())) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("--tile is %s, but must be [GLOB=]SHAPE, such as 64,64",
                        Printable(text)));
  }
  return rule;
}

absl::StatusOr<ConvertOptions> ParseOptions(const ConvertArguments& arguments) {
  ConvertOptions options;
  std::optional<std::string> general;
  for (const std::string& codec : arguments.codecs) {
    // A name may hold "=", but a spec does not.
    if (const size_t split = codec.rfind('='); split != std::string::npos) {
      options.write.rules.push_back(
          {codec.substr(0, split), codec.substr(split + 1)});
    } else if (general) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "--codec %s and --codec %s are both for all arrays; write GLOB=SPEC "
          "for some of them",
          Printable(*general), Printable(codec)));
    } else {
      general = options.write.codec = codec;
    }
  }
  for (const std::string& tile : arguments.tiles) {
    const absl::StatusOr<TileRule> rule = ParseTile(tile);
    if (!rule.ok()) return rule.status();
    options.write.tiles.push_back(*rule);
  }
  if (arguments.dtype) {
    const absl::StatusOr<DType> dtype = ParseDType(*arguments.dtype);
    if (!dtype.ok()) return dtype.status();
    options.dtype = *dtype;
  }
  options.write.byte_order =
      arguments.byte_order == "big" ? std::endian::big : std::endian::little;
  options.write.threads = arguments.threads;
  options.write.sync = !arguments.no_sync;
  options.format = arguments.format;
  options.shard_bytes = arguments.shard_bytes;
  options.arrays_only = arguments.arrays_only;
  options.write.on_note = [](const std::string& note) {
    absl::FPrintF(stderr, "ndwire: %s\n", note);
  };
  options.on_loss = [](const std::string& loss) {
    absl::FPrintF(stderr, "ndwire: warning: %s\n", loss);
    return absl::OkStatus();
  };
  return options;
}

// Whether writing `out` may replace a file of the model at `in`.
bool Overlaps(const fs::path& in, const Reader& reader, const fs::path& out) {
  std::error_code error;
  if (fs::equivalent(in, out, error)) return true;
  if (reader.format() != "safetensors") return false;
  const bool is_folder = fs::is_directory(in, error);
  const fs::path folder = is_folder ? in : in.parent_path() / ".";
  if (fs::equivalent(folder, out, error)) return true;
  if (!is_folder && in.extension() != ".json") return false;
  for (fs::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().extension() == ".safetensors" &&
        fs::equivalent(*entry, out, ignored)) {
      return true;
    }
  }
  return false;
}

// Nothing if it went into a pipe.
std::optional<uint64_t> WrittenBytes(const fs::path& out) {
  std::error_code error;
  if (fs::is_directory(out, error)) {
    const absl::StatusOr<Reader> model = Reader::Open(out);
    return model.ok() ? std::optional(model->stored_bytes()) : std::nullopt;
  }
  const uint64_t size = fs::file_size(out, error);
  return error ? std::nullopt : std::optional(size);
}

}  // namespace

int RunConvert(const ConvertArguments& arguments) {
  absl::StatusOr<ConvertOptions> options = ParseOptions(arguments);
  if (!options.ok()) return Fail(options.status());
  const bool piped = arguments.out == "/dev/stdout";
  if (piped && isatty(STDOUT_FILENO) != 0) {
    return Fail(absl::InvalidArgumentError(
        "standard output is a terminal; send it to a file or a pipe"));
  }
  if (piped && options->format.empty()) options->format = "ndw";
  ProgressBar bar;
  const absl::StatusOr<Reader> reader = Reader::Open(arguments.in);
  if (!reader.ok()) return Fail(reader.status());
  const std::string out = Printable(arguments.out);
  if (!arguments.in_place && Overlaps(arguments.in, *reader, arguments.out)) {
    return Fail(absl::InvalidArgumentError(absl::StrFormat(
        "%s: this would replace the input; name another output, or add "
        "--in-place",
        out)));
  }

  const absl::StatusOr<Base> base = OpenBase(arguments.bases);
  if (!base.ok()) return Fail(base.status());
  options->write.base = *base;
  options->write.progress = bar.callback();
  DeferInterrupts();
  const absl::Status status = Convert(*reader, arguments.out, *options);
  const std::string timing = bar.Finish();
  DeliverInterrupt();
  if (!status.ok()) return Fail(status);
  if (piped) return kExitFine;

  std::string sizes = FormatBytes(reader->stored_bytes());
  if (const std::optional<uint64_t> written = WrittenBytes(arguments.out)) {
    absl::StrAppendFormat(&sizes, " -> %s (%s)", FormatBytes(*written),
                          FormatShare(*written, reader->stored_bytes()));
  }
  return Print(absl::StrFormat("%s: %s, %s, %s\n", out,
                               FormatCount(reader->size(), "array"), sizes,
                               timing));
}

}  // namespace ndwire::cli

#include <CLI/CLI.hpp>
#include <csignal>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "commands.h"
#include "ndwire/cpu.h"
#include "ndwire/status.h"
#include "report.h"

namespace ndwire::cli {
namespace {

constexpr char kExamples[] = R"(Examples:
  ndwire convert model.safetensors model.ndw
  ndwire convert model.ndw model.safetensors
  ndwire ls model.ndw
  ndwire cat model.ndw 'lm_head.weight[0,:8]'
  ndwire verify model.ndw

Exit status: 0 fine, 1 damaged or different, 2 misuse or another failure.)";

constexpr char kConvertExamples[] = R"(Examples:
  ndwire convert model.safetensors model.ndw   compress
  ndwire convert model.ndw model.safetensors   get the same bytes back
  ndwire convert llama/ llama.ndw              a folder of shards into one file
  ndwire convert llama.ndw restored/           and back into the same shards
  ndwire convert tuned/ d.ndw --base llama/    only what has changed
  ndwire convert model.safetensors small.ndw --codec bits:4.5
  ndwire convert in.ndw out.ndw --codec '*.bias=raw' --codec fast
  ndwire convert in.safetensors out.ndw --dtype bfloat16)";

constexpr char kInput[] =
    "A file of any known format, a folder of shards, or -";

void AddThreads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "How many to use (default: all)")
      ->check(CLI::Range(0, 4096))
      ->option_text("N");
}

void AddBase(CLI::App& command, std::vector<std::string>& paths,
             const std::string& purpose = "What FILE is a delta against") {
  command
      .add_option("--base", paths,
                  purpose + "\nRepeat it for a chain of deltas, oldest first")
      ->allow_extra_args(false)
      ->option_text("FILE");
}

void AddConvertOptions(CLI::App& command, ConvertArguments& arguments) {
  command.add_option("IN", arguments.in, kInput)->required();
  command
      .add_option("OUT", arguments.out,
                  "Ends in .ndw, .safetensors, .npy, .npz, .gguf and so on,\n"
                  "or in / for safetensors shards; - is standard output")
      ->required();
  command
      .add_option("--format", arguments.format,
                  "Of OUT, whatever its ending, such as npy")
      ->option_text("NAME");
  command
      .add_option_function<int64_t>(
          "--shard-size", [&](int64_t bytes) { arguments.shard_bytes = bytes; },
          "Of each safetensors shard, such as 500MB or 2GiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->check(CLI::PositiveNumber)
      ->option_text("SIZE");
  command.add_flag("--arrays-only", arguments.arrays_only,
                   "Leave out plain values that OUT's format cannot hold");
  command
      .add_option("--codec", arguments.codecs,
                  "Exact: auto (default), fast, raw, zstd[:LEVEL]\n"
                  "Lossy: bits:B, abs:E, rel:E, q8_0, q4_0, nf4,\n"
                  "mxfp4, nvfp4, fp8, int8, minmax8\n"
                  "An array takes the first GLOB that matches it")
      ->allow_extra_args(false)
      ->option_text("[GLOB=]SPEC");
  command
      .add_option("--tile", arguments.tiles,
                  "Cut arrays of this rank into such boxes, as 1024,256,\n"
                  "so that columns can be read alone")
      ->allow_extra_args(false)
      ->option_text("[GLOB=]SHAPE");
  command
      .add_option_function<std::string>(
          "--dtype", [&](const std::string& name) { arguments.dtype = name; },
          "Cast float arrays to this type, such as bfloat16")
      ->option_text("TYPE");
  AddBase(command, arguments.bases,
          "Restore IN if it is a delta; else make OUT one");
  AddThreads(command, arguments.threads);
  command
      .add_option("--byte-order", arguments.byte_order,
                  "Of raw arrays: little (default) or big")
      ->check(CLI::IsMember({"little", "big"}))
      ->option_text("ORDER");
  command.add_flag("--no-sync", arguments.no_sync,
                   "Do not wait until OUT is on the disk");
  command.add_flag("--in-place", arguments.in_place, "Allow OUT to replace IN");
  command.footer(kConvertExamples);
}

void AddEditOptions(CLI::App& command, EditArguments& arguments) {
  command.add_flag("--wait", arguments.wait,
                   "Wait for another writer of FILE instead of failing");
  command.add_flag("--no-sync", arguments.no_sync,
                   "Do not wait until the change is on the disk");
}

CLI::App& AddDiff(CLI::App& app, DiffArguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "diff", "Compare the values of two files of any formats");
  command.add_option("A", arguments.a, kInput)->required();
  command.add_option("B", arguments.b, "Another")->required();
  command
      .add_option_function<double>(
          "--atol", [&](double atol) { arguments.atol = atol; },
          "Accept numbers at most this far apart, of any types")
      ->option_text("X");
  AddBase(command, arguments.bases, "What A or B is a delta against");
  AddThreads(command, arguments.threads);
  return command;
}

// Lets "-" stand for standard input or output, wherever a file is named.
void AllowDashes(CLI::App& app) {
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      const std::string name = option->get_name();
      if (name != "IN" && name != "OUT" && name != "FILE" && name != "A" &&
          name != "B" && name != "--base") {
        continue;
      }
      option->transform([name](const std::string& path) -> std::string {
        if (path != "-") return path;
        return name == "OUT" ? "/dev/stdout" : "/dev/stdin";
      });
    }
  }
}

int Misuse(std::string_view problem) {
  return Fail(absl::InvalidArgumentError(
      absl::StrFormat("%s\nTry ndwire --help.", Printable(problem))));
}

int Main(int argc, char** argv) {
  CLI::App app("Stores n-dimensional arrays: exact, compressed, checksummed.",
               "ndwire");
  app.set_version_flag("--version",
                       absl::StrFormat("ndwire %s (vector path: %s)",
                                       NDWIRE_VERSION, SimdPath()));
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  ConvertArguments conversion;
  CLI::App& convert = *app.add_subcommand(
      "convert", "Convert between formats, or change codecs");
  AddConvertOptions(convert, conversion);

  std::string path;
  bool json = false;
  CLI::App& list = *app.add_subcommand("ls", "List the arrays and metadata");
  list.add_option("FILE", path, kInput)->required();
  list.add_flag("--json", json, "Print JSON instead of a table");

  std::string selection;
  std::vector<std::string> bases;
  CLI::App& cat =
      *app.add_subcommand("cat", "Print an array, or a slice of it");
  cat.add_option("FILE", path, kInput)->required();
  cat.add_option("NAME", selection,
                 "With NumPy's subscripts if wanted, as in 'w[0,:8]'\n"
                 "A file of one array needs no name");
  AddBase(cat, bases);

  int threads = 0;
  CLI::App& verify = *app.add_subcommand(
      "verify", "Check every checksum and decode every array");
  verify.add_option("FILE", path, kInput)->required();
  AddBase(verify, bases);
  AddThreads(verify, threads);

  EditArguments edit;
  CLI::App& meta = *app.add_subcommand(
      "meta", "Print the metadata, or change that of an .ndw file in place");
  meta.add_option("FILE", edit.path, kInput)->required();
  meta.add_option("PAIR", edit.pairs, "KEY=VALUE to set");
  meta.add_option("--delete", edit.deleted, "Remove this key")
      ->allow_extra_args(false)
      ->option_text("KEY");
  AddEditOptions(meta, edit);

  CLI::App& compact = *app.add_subcommand(
      "compact", "Drop the bytes that edits have left behind");
  compact.add_option("FILE", edit.path, "An .ndw file")->required();
  AddThreads(compact, edit.threads);
  AddEditOptions(compact, edit);

  DiffArguments comparison;
  const CLI::App& diff = AddDiff(app, comparison);

  AllowDashes(app);
  // CLI11 reports by exceptions, --help and --version too.
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : Misuse(error.what());
  }
  if (convert) return RunConvert(conversion);
  if (cat) return RunCat(path, selection, bases);
  if (list) return RunList(path, json);
  if (meta) return RunMeta(edit);
  if (compact) return RunCompact(edit);
  if (diff) return RunDiff(comparison);
  if (verify) return RunVerify(path, threads, bases);
  return Misuse(
      "A command is required: convert, ls, cat, verify, diff, meta or compact");
}

}  // namespace
}  // namespace ndwire::cli

int main(int argc, char** argv) {
  // Past `ulimit -f`, a write then fails like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  return ndwire::cli::Main(argc, argv);
}

// The subcommands. Each prints its result or error, and returns the exit
// status.

#ifndef NDWIRE_TOOLS_CLI_COMMANDS_H_
#define NDWIRE_TOOLS_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ndwire::cli {

struct ConvertArguments {
  std::string in;
  std::string out;
  // Each SPEC or GLOB=SPEC.
  std::vector<std::string> codecs;
  // Each SHAPE or GLOB=SHAPE.
  std::vector<std::string> tiles;
  std::vector<std::string> bases;
  std::optional<std::string> dtype;
  std::string format;
  std::string byte_order = "little";
  std::optional<uint64_t> shard_bytes;
  int threads = 0;
  bool arrays_only = false;
  bool no_sync = false;
  bool in_place = false;
};

struct EditArguments {
  std::string path;
  // Of metadata: each KEY=VALUE, and keys.
  std::vector<std::string> pairs;
  std::vector<std::string> deleted;
  int threads = 0;
  bool wait = false;
  bool no_sync = false;
};

// `selection` is NAME or NAME[SUBSCRIPTS]. An only array needs no name.
int RunCat(const std::string& path, const std::string& selection,
           const std::vector<std::string>& bases);
int RunCompact(const EditArguments& arguments);
struct DiffArguments {
  std::string a;
  std::string b;
  std::vector<std::string> bases;
  std::optional<double> atol;
  int threads = 0;
};

int RunDiff(const DiffArguments& arguments);
int RunConvert(const ConvertArguments& arguments);
int RunList(const std::string& path, bool json);
int RunMeta(const EditArguments& arguments);
int RunVerify(const std::string& path, int threads,
              const std::vector<std::string>& bases);

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_COMMANDS_H_

#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "ndwire/access.h"
#include "ndwire/ndwire.h"
#include "src/interop/formats.h"
#include "tools/cli/selection.h"

namespace ndwire {
namespace {

// A few bytes may stand for far more, which is no fault but takes time.
constexpr uint64_t kMostBytes = uint64_t{4} << 20;

// Without memory(), so that it is read as a file is.
class FileLike final : public Source {
 public:
  explicit FileLike(std::span<const std::byte> bytes)
      : Source("input", bytes.size()), bytes_(bytes) {}

 private:
  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    std::memcpy(out.data(), &bytes_[offset], out.size());
    return absl::OkStatus();
  }

  std::span<const std::byte> bytes_;
};

void Require(bool holds, std::string_view promise,
             const absl::Status& status = {}) {
  if (holds) return;
  std::cerr << "broken: " << promise << " (" << status << ")\n";
  std::abort();
}

// Lists, loads, verifies and slices.
Outcome ReadAll(const Reader& reader) {
  const ReadOptions options = {.max_decoded_bytes = kMostBytes, .threads = 1};
  std::vector<ArrayInfo> arrays;
  for (size_t i = 0; i < reader.size(); ++i) {
    absl::StatusOr<ArrayInfo> info = reader.Info(i);
    if (!info.ok()) return Outcome::kRefused;
    arrays.push_back(*std::move(info));
  }
  const absl::Status loaded = reader.ReadAll(options).status();
  if (absl::IsResourceExhausted(loaded)) return Outcome::kRefused;
  Require(loaded.ok() || !loaded.message().empty(), "an error has a message");
  if (!loaded.ok()) return Outcome::kRefused;

  const std::vector<absl::Status> errors = reader.Verify(options);
  Require(errors.empty(), "what loads verifies",
          errors.empty() ? loaded : errors[0]);
  for (const ArrayInfo& info : arrays) {
    if (info.shape.empty() || info.shape[0] == 0) continue;
    const absl::Status sliced =
        ReadSlice(reader, info.name, {int64_t{-1}}, options).status();
    Require(sliced.ok(), "what loads can be sliced", sliced);
  }
  return Outcome::kRead;
}

Outcome Select(const std::string& text) {
  static const Buffer message =
      *Encode(*Tensor::Allocate(DType::kString, {3, 4, 5}));
  const absl::StatusOr<cli::Selection> selection = cli::ParseSelection(text);
  if (!selection.ok() || selection->subscripts.empty()) {
    return Outcome::kNotRecognized;
  }
  return ReadSlice(*Reader::FromMemory(message.span()), "",
                   selection->subscripts)
                 .ok()
             ? Outcome::kRead
             : Outcome::kRefused;
}

}  // namespace

Outcome Exercise(std::string_view target, std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()),
                              bytes.size());
  if (target == "subscripts") return Select(std::string(text));
  const auto format = std::ranges::find(Formats(), target, &Format::name);
  Require(format != Formats().end(), "the target is a format");
  // The files that an input names are looked for among the seeds.
  const Input input = {.source = bytes.size() % 4 == 1
                                     ? Source::FromMemory(bytes)
                                     : std::make_shared<FileLike>(bytes),
                       .path = NDWIRE_SEEDS_DIR "/input",
                       .head = text.substr(0, Input::kHeadBytes)};
  if (!format->recognize(input)) return Outcome::kNotRecognized;
  const auto archive = format->open(input);
  return archive.ok() ? ReadAll(Reader(*archive)) : Outcome::kRefused;
}

}  // namespace ndwire

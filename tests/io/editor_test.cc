#include <bit>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ndwire/ndwire.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

Tensor Numbered(uint32_t seed) {
  return RandomTensor(DType::kInt16, {3}, seed);
}

// Three commits that each chain an index, and edit the tree and a tie.
Tree EditThrice(const std::filesystem::path& path, std::vector<size_t>& sizes) {
  Dict model;
  for (uint32_t i = 0; i < 40; ++i) {
    model.items.emplace_back("w" + std::to_string(i), Numbered(i));
  }
  model.items.emplace_back("tie", model.items[0].second);
  EXPECT_TRUE(IsOk(Save(path, Dict{{{"m", model}}}, {.sync = false})));
  for (int commit = 0; commit < 3; ++commit) {
    sizes.push_back(ReadFile(path).size());
    Editor editor = Must(Editor::Open(path, {.sync = false}));
    EXPECT_TRUE(IsOk(commit == 0   ? editor.Set("m/new", Numbered(99))
                     : commit == 1 ? editor.Rename("m/w0", "first")
                                   : editor.Set("step", int64_t{8})));
    editor.metadata()["commit"] = std::to_string(commit);
    EXPECT_TRUE(IsOk(editor.Commit()));
    EXPECT_TRUE(HasStatus(editor.Remove("m"), Code::kFailedPrecondition));
  }
  const Tree first = model.items[0].second;
  model.items.erase(model.items.begin());
  model.items.emplace_back("new", Numbered(99));
  return Dict{{{"m", model}, {"first", first}, {"step", int64_t{8}}}};
}

TEST(EditorTest, EveryAppendedByteIsChecked) {
  const TemporaryFolder folder;
  std::vector<size_t> sizes;
  const Tree expected = EditThrice(folder / "a.ndw", sizes);
  const std::string bytes = ReadFile(folder / "a.ndw");
  ASSERT_TRUE(Same(Decode(AsBytes(bytes)), expected));
  for (size_t at = sizes[0]; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    EXPECT_TRUE(HasStatus(Decode(AsBytes(damaged)), Code::kDataLoss)) << at;
  }
  for (const size_t size : sizes) {
    EXPECT_TRUE(HasStatus(Decode(AsBytes(bytes).first(size)), Code::kDataLoss));
  }
}

TEST(EditorTest, ReadsTheGoldenEditedFile) {
  const TemporaryFolder folder;
  std::vector<size_t> sizes;
  const Tree expected = EditThrice(folder / "a.ndw", sizes);
  const std::filesystem::path golden = NDWIRE_GOLDEN_DIR "/v1/edited.ndw";
  if (std::getenv("NDWIRE_ADD_GOLDEN") && !std::filesystem::exists(golden)) {
    std::filesystem::copy_file(folder / "a.ndw", golden);
  }
  const Reader reader = Must(OpenPath(golden));
  EXPECT_TRUE(Same(reader.ReadAll(), expected));
  EXPECT_EQ(reader.metadata(), (Metadata{{"commit", "2"}}));
  EXPECT_EQ(Must(reader.Info("first")).tied_to, "m/tie");
}

TEST(AccessTest, SlicesAndViewsEqualTheTensorsOwn) {
  const TemporaryFolder folder;
  const Tensor w = RandomTensor(DType::kFloat32, {90, 70});
  ASSERT_TRUE(
      IsOk(Save(folder / "a.ndw", Dict{{{"w", w}, {"t", w.Transpose()}}},
                {.rules = {{"t", "raw"}},
                 .tiles = {{"w", {16, 9}}},
                 .byte_order = std::endian::native})));
  Tensor view;
  {
    const Reader reader = Must(OpenPath(folder / "a.ndw"));
    const Range down = {.start = -3, .step = -20};
    EXPECT_TRUE(Same(ReadSlice(reader, "w", {down, int64_t{-1}}),
                     Must(Must(w.Slice(0, down)).Select(1, -1))));
    EXPECT_TRUE(Same(ReadSlice(reader, "t", {Ellipsis(), down}),
                     Must(w.Transpose().Slice(1, down))));
    EXPECT_TRUE(
        HasStatus(ReadSlice(reader, "w", {int64_t{90}}), Code::kOutOfRange));
    EXPECT_TRUE(HasStatus(View(reader, "w"), Code::kFailedPrecondition));
    view = Must(View(reader, "t"));
  }
  std::filesystem::remove(folder / "a.ndw");
  EXPECT_FALSE(view.writable());
  EXPECT_TRUE(Same(absl::StatusOr<Tensor>(view), w.Transpose()));
}

}  // namespace
}  // namespace ndwire

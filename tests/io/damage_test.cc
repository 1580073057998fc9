#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

// Small files and messages that have, among them, every structure.
std::vector<std::string> Samples() {
  const Tensor weight = RandomTensor(DType::kBfloat16, {27, 19});
  const Tree tree = List{{weight, weight, RandomTensor(DType::kString, {3})}};
  std::vector<std::string> samples;
  for (const std::string codec : kCodecs) {
    WriteOptions options = {.codec = codec, .metadata = {{"key", "value"}}};
    if (codec != "raw") options.tiles = {{"0", {20, 19}}};
    samples.push_back(Message(tree, options));
    samples.push_back(File(tree, options));
  }
  samples.push_back(Message(RandomTensor(DType::kInt16, {3, 5})));
  // Its metadata is compressed.
  samples.push_back(
      Streamed(Dict(), {.metadata = {{"key", std::string(5000, 'x')}}}));
  return samples;
}

testing::AssertionResult IsDataLossEveryWay(std::string_view bytes) {
  // A copy, so that AddressSanitizer sees any read past the end.
  const std::vector<std::byte> copy(AsBytes(bytes).begin(),
                                    AsBytes(bytes).end());
  std::vector<absl::Status> errors;
  if (const absl::StatusOr<Reader> reader = Reader::FromMemory(copy);
      reader.ok()) {
    errors = reader->Verify();
    if (errors.empty()) return testing::AssertionFailure() << "it verifies";
    errors.push_back(Copied(bytes, {"raw"}).status());
  }
  errors.push_back(Decode(copy).status());
  for (const absl::Status& error : errors) {
    auto result = HasStatus(error, Code::kDataLoss, "message: ");
    if (!result) return result;
  }
  return testing::AssertionSuccess();
}

TEST(DamageTest, EveryFlippedBitIsDataLoss) {
  for (std::string& bytes : Samples()) {
    ASSERT_TRUE(IsOk(Decode(AsBytes(bytes))));
    for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
      const char before = bytes[bit / 8];
      bytes[bit / 8] = static_cast<char>(before ^ 1 << bit % 8);
      ASSERT_TRUE(IsDataLossEveryWay(bytes))
          << "bit " << bit % 8 << " of byte " << bit / 8 << " of "
          << bytes.size();
      bytes[bit / 8] = before;
    }
  }
}

TEST(DamageTest, EveryCutIsDataLoss) {
  for (const std::string& bytes : Samples()) {
    for (size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_TRUE(IsDataLossEveryWay(bytes.substr(0, size)))
          << "cut at " << size << " of " << bytes.size();
    }
  }
}

TEST(DamageTest, ACutFileGivesBothSizes) {
  const std::string bytes = File(Checkpoint());
  EXPECT_TRUE(HasStatus(
      Decode(AsBytes(bytes).first(100)), Code::kDataLoss,
      absl::StrCat("it has 100 bytes, but needs at least ", bytes.size())));
}

TEST(DamageTest, OnlyACommittedFileMayHaveBytesAfterIt) {
  const Tree tree = Checkpoint();
  EXPECT_TRUE(IsDataLossEveryWay(Message(tree) + '\0'));
  // A Reader takes these for a captured stream.
  EXPECT_TRUE(HasStatus(Decode(AsBytes(Message(tree) + Message(tree))),
                        Code::kDataLoss, "message: "));
  EXPECT_TRUE(IsDataLossEveryWay(Streamed(tree) + std::string(8, '\0')));
  EXPECT_TRUE(Same(Decode(AsBytes(File(tree) + "half an append")), tree));
}

// The pieces of two like files are sound in themselves and lie at the right
// offsets. Only the digest or the index can tell that they do not belong.
TEST(DamageTest, EverySpliceOfTwoLikeFilesIsDataLoss) {
  for (const bool file : {false, true}) {
    std::string versions[2];
    for (const uint32_t i : {0, 1}) {
      const Tree tree =
          List{{RandomTensor(DType::kInt32, {8}, i),
                RandomTensor(DType::kInt32, {8}, 2 + i), 1.0 * i}};
      const WriteOptions options = {.metadata = {{"step", std::to_string(i)}}};
      versions[i] = file ? File(tree, options) : Message(tree, options);
    }
    const auto& [a, b] = versions;
    for (size_t start = 0; start < a.size(); start += 8) {
      for (size_t size = 8; start + size <= a.size(); size += 8) {
        const std::string mixed =
            std::string(a).replace(start, size, b, start, size);
        if (mixed == a || mixed == b) continue;
        ASSERT_TRUE(IsDataLossEveryWay(mixed)) << start << " + " << size;
      }
    }
  }
}

TEST(DamageTest, LostRepeatedAndSwappedPiecesAreDataLoss) {
  const Tree tree = List{{RandomTensor(DType::kInt8, {2, 3}, 1),
                          RandomTensor(DType::kInt8, {2, 3}, 2)}};
  const WriteOptions options = {.codec = "zstd", .tiles = {{"*", {1, 3}}}};
  const std::string bytes = Message(tree, options);
  for (size_t start = 8; start < bytes.size(); start += 4) {
    for (size_t size = 4; start + size <= bytes.size(); size += 4) {
      const std::string piece = bytes.substr(start, size);
      const std::string lost = std::string(bytes).erase(start, size);
      const std::string swapped =
          std::string(lost).insert(std::min(start + size, lost.size()), piece);
      ASSERT_TRUE(IsDataLossEveryWay(lost));
      ASSERT_TRUE(IsDataLossEveryWay(std::string(bytes).insert(start, piece)));
      ASSERT_TRUE(swapped == bytes || IsDataLossEveryWay(swapped));
    }
  }
}

TEST(DamageTest, NamesFileAndArrayAndSparesTheRest) {
  const std::vector<uint8_t> values(3 << 20, 'v');
  const Tensor large = Must(Tensor::Borrow(values, {3, 1 << 20}));
  const Tensor small = RandomTensor(DType::kInt8, {5});
  std::string bytes = File(Dict{{{"large", large}, {"small", small}}}, {"raw"});
  bytes[bytes.size() / 2] = 'w';
  const TemporaryFolder folder;
  WriteFile(folder / "model.ndw", bytes);

  const Reader reader = Must(OpenPath(folder / "model.ndw"));
  const char* const cause = "model.ndw: array \"large\": chunk 1 is damaged";
  EXPECT_TRUE(HasStatus(reader.ReadAll(), Code::kDataLoss, cause));
  const std::vector<absl::Status> errors = reader.Verify();
  ASSERT_EQ(errors.size(), 1);
  EXPECT_TRUE(HasStatus(errors[0], Code::kDataLoss, cause));
  EXPECT_TRUE(Same(reader.Read("small"), small));
  EXPECT_TRUE(Same(reader.Read("large", {2, 0}, {1, 1 << 20}),
                   Must(large.Slice(0, {2}))));

  std::filesystem::resize_file(folder / "model.ndw", 1000);
  EXPECT_TRUE(HasStatus(reader.Read("small"), Code::kDataLoss, "1000 bytes"));
}

TEST(DamageTest, SaysWhatAForeignFileIs) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\n<!DOCTYPE HTML><title>404</title>", "HTML page"},
      {"PK\3\4", "starts with \"PK"},
      {"\x89N", "cut short"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_TRUE(HasStatus(Decode(AsBytes(bytes)), Code::kDataLoss, cause));
  }
}

}  // namespace
}  // namespace ndwire

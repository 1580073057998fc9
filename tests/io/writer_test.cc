#include <algorithm>
#include <vector>

#include "src/io/archive.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

TEST(WriterTest, RowsInAnyBandsGiveTheBytesOfSave) {
  std::mt19937 random(1);
  const std::pair<Dims, WriteOptions> cases[] = {
      {{2500, 1000}, {"raw"}},
      {{3, 300000}, {"fast"}},
      {{90, 70}, {.codec = "zstd", .tiles = {{"w", {16, 32}}}}},
      {{5}, {}},
      {{0, 4}, {}},
      {{4, 0}, {}}};
  const Tensor after = RandomTensor(DType::kString, {4});
  for (const auto& [shape, options] : cases) {
    const Tensor tensor = RandomTensor(DType::kFloat32, shape);
    const std::string expected =
        Streamed(Dict{{{"w", tensor}, {"after", after}}}, options);
    for (const int64_t most : {int64_t{3}, shape[0] + 2, 9 * shape[0] + 2}) {
      std::string bytes;
      Writer writer = Must(Writer::ToStream(AppendTo(bytes), options));
      ASSERT_TRUE(IsOk(writer.Begin("w", DType::kFloat32, shape)));
      for (int64_t row = 0; row < shape[0];) {
        const int64_t start = std::exchange(row, row + random() % most);
        ASSERT_TRUE(IsOk(writer.AddRows(Must(tensor.Slice(0, {start, row})))));
      }
      ASSERT_TRUE(IsOk(writer.Add("after", after)));
      ASSERT_TRUE(IsOk(writer.Finish()));
      EXPECT_TRUE(bytes == expected) << DimsToString(shape) << " by " << most;
    }
  }
}

TEST(WriterTest, ARefusedCallChangesNothing) {
  const Tensor tensor = RandomTensor(DType::kInt8, {2, 3});
  const Tensor other = RandomTensor(DType::kInt8, {2, 3}, 2);
  const Tensor row = Must(other.Slice(0, {0, 1}));
  const auto refused = [](const absl::Status& status, const char* cause) {
    return HasStatus(status, Code::kInvalidArgument, cause);
  };
  std::string bytes;
  Writer writer = Must(Writer::ToStream(AppendTo(bytes)));
  EXPECT_TRUE(refused(writer.AddRows(row), "Begin"));
  ASSERT_TRUE(IsOk(writer.Add("a", tensor)));
  EXPECT_TRUE(refused(writer.Add("a", other), "already"));
  EXPECT_TRUE(refused(writer.Begin("b", DType::kString, {2}), "whole"));
  EXPECT_TRUE(refused(writer.Begin("b", DType::kInt8, {-2}), "negative"));
  ASSERT_TRUE(IsOk(writer.Begin("b", DType::kInt8, {2, 3})));
  ASSERT_TRUE(IsOk(writer.AddRows(row)));
  EXPECT_TRUE(refused(writer.AddRows(other), "still due is int8 [1, 3]"));
  EXPECT_TRUE(refused(writer.Add("c", tensor), "1 rows so far, but needs 2"));
  EXPECT_TRUE(refused(writer.Finish(), "1 rows so far"));
  ASSERT_TRUE(IsOk(writer.AddRows(Must(other.Slice(0, {1})))));
  ASSERT_TRUE(IsOk(writer.Finish()));
  EXPECT_TRUE(refused(writer.Finish(), "finished"));
  EXPECT_EQ(bytes, Streamed(Dict{{{"a", tensor}, {"b", other}}}));
}

TEST(WriterTest, RowsMustHaveTheTimeUnitOfTheirArray) {
  const Tensor ticks = RandomTensor(DType::kDatetime64, {2});
  const Tensor days = Must(ticks.WithParams({.time_unit = TimeUnit::kDays}));
  const Tensor years = Must(ticks.WithParams({.time_unit = TimeUnit::kYears}));
  std::string bytes;
  Writer writer = Must(Writer::ToStream(AppendTo(bytes)));
  ASSERT_TRUE(IsOk(writer.Begin("t", days.dtype(), {2}, days.params())));
  EXPECT_TRUE(HasStatus(writer.AddRows(years), Code::kInvalidArgument, "unit"));
  ASSERT_TRUE(IsOk(writer.AddRows(days)));
  ASSERT_TRUE(IsOk(writer.Finish()));
  EXPECT_EQ(bytes, Streamed(Dict{{{"t", days}}}));
}

TEST(WriterTest, AFailedOutputStopsEveryThreadAndTheFile) {
  const Tensor tensor = RandomTensor(DType::kUint8, {5 << 20});
  for (int good = 0; good < 6; ++good) {
    int calls = 0;
    Writer writer = Must(Writer::ToStream(
        [&](std::span<const std::byte>) {
          return calls++ < good ? absl::OkStatus() : absl::AbortedError("gone");
        },
        {.codec = "raw", .threads = 4}));
    EXPECT_TRUE(HasStatus(writer.Add("a", tensor), Code::kAborted));
    EXPECT_TRUE(HasStatus(writer.Finish(), Code::kAborted));
    EXPECT_EQ(calls, good + 1);
  }
}

TEST(WriterTest, TheFirstMatchingRuleWinsAndEachMustMatch) {
  Dict tree;
  for (const char* name : {"a/x.bias", "a/y", "b"}) {
    tree.items.emplace_back(name, RandomTensor(DType::kFloat32, {40, 30}));
  }
  const std::string bytes =
      Must(Copied(Message(tree, {.tiles = {{"?", {8, 1000}}, {"*y", {9, 9}}}}),
                  {.rules = {{"*.bias", "raw"}, {"[a]*", "zstd:5"}}}));
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  EXPECT_EQ(Must(reader.Info("a/x.bias")).codec, "raw");
  EXPECT_EQ(Must(reader.Info("a/x.bias")).stored_bytes, 4800);
  EXPECT_EQ(Must(reader.Info("a/y")).codec, "zstd:5");
  EXPECT_EQ(Must(reader.Info("a/y")).chunk_shape, Dims({9, 9}));
  EXPECT_EQ(Must(reader.Info(2)).codec, "auto");
  EXPECT_EQ(Must(reader.Info(2)).chunk_shape, Dims({8, 30}));

  const std::pair<WriteOptions, const char*> refused[] = {
      {{"gzip"}, "unknown codec"},
      {{.rules = {{"c*", "raw"}}}, "\"c*\" matches no array"},
      {{.tiles = {{"b", {4}}}}, "no array of rank 1"},
      {{.tiles = {{"b", {4, 0}}}}, "1 or more"},
      {{.codec = "raw", .tiles = {{"b", {4, 4}}}}, "contiguous"},
      {{.alignment = 96}, "power of two"}};
  for (const auto& [options, cause] : refused) {
    EXPECT_TRUE(
        HasStatus(Encode(tree, options), Code::kInvalidArgument, cause));
  }
}

TEST(WriterTest, ManyArraysAreCopiedAndFoundByName) {
  const Tensor values = RandomTensor(DType::kInt16, {10000, 2});
  Dict tree;
  for (int64_t i = 0; i < 10000; ++i) {
    tree.items.emplace_back(std::to_string(i * 7919 % 10007) + "é",
                            Must(values.Select(0, i)));
  }
  const std::string bytes = Must(Copied(Message(tree)));
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  EXPECT_TRUE(Same(reader.ReadAll(), tree));
  EXPECT_THAT(reader.Verify(), testing::IsEmpty());
  for (const auto& [key, leaf] : tree.items) {
    ASSERT_TRUE(
        Same(reader.Read(std::get<std::string>(key)), *leaf.As<Tensor>()));
  }
}

// `rows` rows drawn from the first `distinct` of a table.
Tensor Lookup(int64_t rows, int64_t distinct, int64_t length) {
  const Tensor table = RandomTensor(DType::kFloat32, {distinct, length});
  Tensor out = Must(Tensor::Allocate(DType::kFloat32, {rows, length}));
  std::mt19937 random(1);
  for (int64_t i = 0; i < rows; ++i) {
    std::copy_n(table.data() + random() % distinct * 4 * length, 4 * length,
                out.mutable_data() + i * 4 * length);
  }
  return out;
}

TEST(WriterTest, RepeatedRowsAreStoredOnce) {
  const Tensor lookup = Lookup(9000, 300, 1001);
  const Tensor row = RandomTensor(DType::kInt16, {5, 7});
  const std::pair<Tensor, size_t> cases[] = {
      {lookup, 300 * 4004},
      {Lookup(40000, 9, 16).Transpose(), 40000},
      {Must(row.Broadcast({500000, 5, 7})), 4000}};
  for (const auto& [tensor, most] : cases) {
    std::string bytes = Message(tensor, {.threads = 1});
    EXPECT_LT(bytes.size(), most);
    EXPECT_TRUE(bytes == Message(tensor, {.threads = 3}));
    EXPECT_LT(Must(Copied(bytes, {"fast"})).size(), most);
    const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
    EXPECT_TRUE(Same(reader.ReadAll({.threads = 3}), tensor));
    EXPECT_THAT(reader.Verify(), testing::IsEmpty());
    // Within the dictionary's last chunk.
    bytes[bytes.size() - 40] ^= 1;
    EXPECT_TRUE(HasStatus(reader.ReadAll(), Code::kDataLoss, "is damaged"));
  }
  const std::string bytes = Must(Copied(Message(lookup, {"raw"})));
  EXPECT_LT(bytes.size(), 300 * 4004);
  EXPECT_TRUE(
      Same(Must(Reader::FromMemory(AsBytes(bytes))).Read("", {500, 7}, {30, 9}),
           Must(Must(lookup.Slice(0, {500, 530})).Slice(1, {7, 16}))));

  // It looks as if rows repeat, but more than half are distinct.
  const Tensor mixed = RandomTensor(DType::kFloat32, {2000, 1001});
  std::copy_n(Lookup(800, 4, 1001).data(), 800 * 4004, mixed.mutable_data());
  EXPECT_TRUE(Same(Decode(AsBytes(Message(mixed))), mixed));
}

// A flat dict that came from a foreign file.
class ForeignArchive final : public Archive {
 public:
  explicit ForeignArchive(const Archive& arrays) : arrays_(arrays) {}

  const std::string& name() const override { return arrays_.name(); }
  std::string_view format() const override { return "foreign"; }
  uint64_t stored_bytes() const override { return 0; }
  const Metadata& metadata() const override { return arrays_.metadata(); }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return std::vector<Origin>{{"foreign", "shard", std::string(2 << 20, 'h')}};
  }
  size_t size() const override { return arrays_.size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    return arrays_.Find(name);
  }
  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    return arrays_.Array(index);
  }

 private:
  const Archive& arrays_;
};

TEST(WriterTest, OriginsLastUntilACastAndGivenMetadataWins) {
  const Tensor tensor = RandomTensor(DType::kFloat32, {3});
  const std::string message =
      Message(tensor, {.metadata = {{"a", "old"}, {"b", "old"}}});
  const Reader arrays = Must(Reader::FromMemory(AsBytes(message)));
  std::string bytes;
  Writer writer =
      Must(Writer::ToStream(AppendTo(bytes), {.metadata = {{"b", "new"}}}));
  ASSERT_TRUE(IsOk(writer.AddAll(
      Reader(std::make_shared<ForeignArchive>(arrays.archive())))));
  ASSERT_TRUE(IsOk(writer.Finish()));
  EXPECT_LT(bytes.size(), 2000);
  EXPECT_TRUE(Same(Decode(AsBytes(bytes)), Dict{{{"", tensor}}}));

  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    const std::string copy = Must(Copied(bytes, {}, dtype));
    const Reader reader = Must(Reader::FromMemory(AsBytes(copy)));
    EXPECT_EQ(reader.metadata(), (Metadata{{"a", "old"}, {"b", "new"}}));
    const std::vector<Origin> origins = Must(reader.archive().origins());
    ASSERT_EQ(origins.size(), dtype == DType::kFloat32 ? 1 : 0);
    for (const Origin& origin : origins) {
      EXPECT_EQ(origin.format + "/" + origin.name, "foreign/shard");
      EXPECT_TRUE(origin.header == std::string(2 << 20, 'h'));
    }
  }
}

}  // namespace
}  // namespace ndwire

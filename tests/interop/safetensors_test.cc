// What the command line cannot reach. tests/cli has the rest, against the
// safetensors library.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "ndwire/ndwire.h"
#include "src/interop/safetensors/folder.h"
#include "src/interop/safetensors/header.h"
#include "src/interop/safetensors/plan.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void WriteFile(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// int32 values from 0 up, in C order.
Tensor Counting(const Dims& shape) {
  const Tensor tensor = *Tensor::Allocate(DType::kInt32, shape);
  auto* values = reinterpret_cast<int32_t*>(tensor.mutable_data());
  std::iota(values, values + tensor.size(), 0);
  return tensor;
}

// The definition of safetensors' data: C order, little-endian.
std::string Data(const Tensor& tensor) {
  std::string bytes;
  Dims index(tensor.rank());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto value = tensor.at<uint32_t>(index);
    for (int shift = 0; shift < 32; shift += 8) {
      bytes += static_cast<char>(value >> shift);
    }
    for (size_t axis = tensor.rank(); axis-- > 0; index[axis] = 0) {
      if (++index[axis] < tensor.shape()[axis]) break;
    }
  }
  return bytes;
}

class SafetensorsTest : public testing::Test {
 protected:
  static fs::path NewFolder() {
    std::string name = testing::TempDir() + "ndwire-XXXXXX";
    return mkdtemp(name.data());
  }
  ~SafetensorsTest() override { fs::remove_all(folder_); }

  absl::Status Export(const Tree& tree, WriteOptions options = {}) {
    options.sync = false;
    const absl::Status saved = Save(ndw_, tree, options);
    return saved.ok() ? Convert(ndw_, out_, {.write = {.sync = false}}) : saved;
  }

  const fs::path folder_ = NewFolder();
  const fs::path ndw_ = folder_ / "model.ndw";
  const fs::path out_ = folder_ / "model.safetensors";
};

TEST_F(SafetensorsTest, WritesAnyLayoutAndTilingInCOrder) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 100; ++trial) {
    Dims shape(1 + random() % 4);
    for (int64_t& extent : shape) extent = 1 + random() % 9;
    Dims axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random);
    const Tensor tensor = *Counting(shape).Transpose(axes);
    Dims tile = tensor.shape();
    for (int64_t& extent : tile) extent = 1 + random() % extent;
    ASSERT_TRUE(IsOk(Export(Dict{{{"w", tensor}}}, {.tiles = {{"w", tile}}})));
    EXPECT_TRUE(ReadFile(out_).ends_with(Data(tensor))) << "trial " << trial;
  }
}

TEST_F(SafetensorsTest, WritesAnArrayOfManyBoxesInCOrder) {
  const Tensor tensor = *Counting({1100, 7, 1100}).Transpose({2, 1, 0});
  ASSERT_TRUE(IsOk(Export(Dict{{{"w", tensor}}}, {.codec = "raw"})));
  EXPECT_TRUE(ReadFile(out_).ends_with(Data(tensor)));
}

TEST_F(SafetensorsTest, NestedAndTiedArraysGetTheirNames) {
  const Tensor tied = Counting({3});
  ASSERT_TRUE(IsOk(
      Export(Dict{{{"a", List{{Dict{{{int64_t{5}, tied}}}}}}, {"b", tied}}})));
  const absl::StatusOr<Tree> tree = Load(out_);
  ASSERT_TRUE(IsOk(tree));
  for (const char* name : {"a/0/5", "b"}) {
    ASSERT_TRUE(tree->Find(name)) << name;
    EXPECT_EQ(Data(*tree->Find(name)->As<Tensor>()), Data(tied));
  }
}

TEST_F(SafetensorsTest, RefusesByNameWhatItCannotHold) {
  const Tensor quantized =
      *Tensor::Allocate(DType::kQint8, {0})
           ->WithParams({.quantization = Quantization{{0.5}, {0}}});
  const std::pair<Tree, std::string> cases[] = {
      {Dict{{{"opt", Dict{{{"step", int64_t{1}}}}}}}, R"("opt/step", which)"},
      {Dict{{{"none", List{}}}}, R"("none", which is not an array)"},
      {Dict{{{"z", *Tensor::Allocate(DType::kComplex128, {0})}}},
       R"(array "z": safetensors cannot hold the type complex128)"},
      {Dict{{{"q", quantized}}},
       R"(array "q": safetensors cannot hold quantization)"},
      {Dict{{{"__metadata__", Counting({1})}}}, R"(array "__metadata__")"},
  };
  for (const auto& [tree, words] : cases) {
    EXPECT_TRUE(HasStatus(Export(tree), kInvalidArgument, words));
    EXPECT_FALSE(fs::exists(out_));
  }
}

TEST_F(SafetensorsTest, AddedMetadataOutranksTheOriginalHeader) {
  ASSERT_TRUE(IsOk(Export(Dict{{{"w", Counting({2})}}},
                          {.metadata = {{"a", "1"}, {"b", "1"}}})));
  ASSERT_TRUE(IsOk(Convert(out_, ndw_, {.write = {.metadata = {{"b", "2"}}}})));
  ASSERT_TRUE(IsOk(Convert(ndw_, out_)));
  EXPECT_EQ(Reader::Open(out_)->metadata(), (Metadata{{"a", "1"}, {"b", "2"}}));
}

TEST_F(SafetensorsTest, EveryCutIsDataLoss) {
  ASSERT_TRUE(IsOk(Export(Dict{{{"w", Counting({5})}}})));
  const std::string whole = ReadFile(out_);
  for (size_t size = 0; size < whole.size(); ++size) {
    WriteFile(out_, whole.substr(0, size));
    const std::string words =
        size < 8 ? "" : "the file has " + std::to_string(size) + " bytes, but";
    EXPECT_TRUE(HasStatus(Load(out_), kDataLoss, words)) << "cut at " << size;
  }
}

TEST(SafetensorsHeaderTest, RefusesRepeatedKeysAndUnknownTypes) {
  using safetensors::ParseHeader;
  const std::string fields = R"("shape":[0],"data_offsets":[0,0])";
  const std::string entry = R"({"dtype":"U8",)" + fields + "}";
  EXPECT_TRUE(
      HasStatus(ParseHeader(R"({"a":)" + entry + R"(,"\u0061":)" + entry + "}"),
                kDataLoss, R"("a" is given twice)"));
  EXPECT_TRUE(HasStatus(
      ParseHeader(R"({"a":{"dtype":"U8","dtype":"I8",)" + fields + "}}"),
      kDataLoss, R"("dtype" is given twice)"));
  EXPECT_TRUE(HasStatus(ParseHeader(R"({"__metadata__":{"k":"","k":""}})"),
                        kDataLoss, R"("k" is given twice)"));
  EXPECT_TRUE(HasStatus(ParseHeader(R"({"a":{"dtype":"F3",)" + fields + "}}"),
                        kUnimplemented, R"(array "a": dtype "F3")"));
}

TEST_F(SafetensorsTest, SplitsIntoShardsAndNoticesOneThatChanges) {
  Dict arrays;
  for (int i = 0; i < 80; ++i) {
    arrays.items.emplace_back("w" + std::to_string(i), Counting({10}));
  }
  ASSERT_TRUE(IsOk(Save(ndw_, arrays)));
  const Reader in = *Reader::Open(ndw_);
  const auto plan = safetensors::PlanFolder(in.archive(), {.shard_bytes = 80});
  ASSERT_TRUE(IsOk(plan));
  ASSERT_TRUE(IsOk(
      safetensors::WriteFolder(in.archive(), *plan, folder_, {.sync = false})));

  const absl::StatusOr<Reader> model = Reader::Open(folder_);
  ASSERT_TRUE(IsOk(model));
  EXPECT_EQ(model->size(), 80);
  EXPECT_EQ(Data(*model->Read("w2")), Data(Counting({10})));
  const fs::path first = folder_ / "model-00001-of-00040.safetensors";
  fs::last_write_time(first,
                      fs::last_write_time(first) + std::chrono::hours(1));
  EXPECT_TRUE(HasStatus(model->Read("w0"), kDataLoss, "has changed"));
}

TEST_F(SafetensorsTest, ARememberedNameCannotLeaveTheFolder) {
  // Passes all but its origins on to a real archive.
  struct Renamed : Archive {
    const std::string& name() const override { return real->name(); }
    std::string_view format() const override { return real->format(); }
    uint64_t stored_bytes() const override { return real->stored_bytes(); }
    const Metadata& metadata() const override { return real->metadata(); }
    size_t size() const override { return real->size(); }
    absl::StatusOr<std::optional<size_t>> Find(
        std::string_view name) const override {
      return real->Find(name);
    }
    absl::StatusOr<std::unique_ptr<StoredArray>> Array(
        size_t index) const override {
      return real->Array(index);
    }
    absl::StatusOr<std::vector<Origin>> origins() const override {
      std::vector<Origin> origins = *real->origins();
      origins[0].name = file;
      return origins;
    }
    const Archive* real = nullptr;
    std::string file;
  } renamed;
  ASSERT_TRUE(IsOk(Export(Dict{{{"w", Counting({2})}}})));
  const Reader reader = *Reader::Open(out_);
  renamed.real = &reader.archive();
  for (const char* file : {"../a.safetensors", "/a.safetensors", "a.py"}) {
    renamed.file = file;
    EXPECT_EQ(safetensors::PlanFolder(renamed, {})->files[0].name,
              "model.safetensors");
  }
}

}  // namespace
}  // namespace ndwire

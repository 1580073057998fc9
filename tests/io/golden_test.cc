// The files in tests/golden pin format version 1, and are never made again. To
// add one, add its case and run this test with NDWIRE_ADD_GOLDEN=1.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "flatbuffers/base.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

const std::filesystem::path& Folder() {
  static const auto& folder =
      *new std::filesystem::path(NDWIRE_GOLDEN_DIR "/v1");
  return folder;
}

Tree EveryType() {
  const Dims axes = {1, 2, 0};
  Dict dict;
  // Types that are added later get a file of their own.
  for (size_t i = 0; i <= static_cast<size_t>(DType::kFloat8E5m3fnu); ++i) {
    dict.items.emplace_back(std::string(kDTypes[i].name),
                            RandomTensor(kDTypes[i].dtype, {2}, i));
  }
  dict.items.emplace_back(
      "permuted", Must(RandomTensor(DType::kInt16, {2, 3, 4}).Transpose(axes)));
  return dict;
}

Tree Weights() {
  return Dict{{{"bfloat16", RandomTensor(DType::kBfloat16, {40, 50})},
               {"float16", RandomTensor(DType::kFloat16, {30, 40})},
               {"float32", RandomTensor(DType::kFloat32, {20, 30}).Transpose()},
               {"string", RandomTensor(DType::kString, {200})}}};
}

Tensor RepeatedRows() {
  const Tensor table = RandomTensor(DType::kInt16, {5, 300});
  Tensor out = Must(Tensor::Allocate(DType::kInt16, {2000, 300}));
  for (size_t i = 0; i < out.size_bytes(); i += table.size_bytes()) {
    std::copy_n(table.data(), table.size_bytes(), out.mutable_data() + i);
  }
  return out;
}

// If `tuned`, with a change for each selection and coding of a delta.
Tree Tuned(bool tuned) {
  const auto make = [&]<typename T>(DType dtype, int64_t count, T step,
                                    int every) {
    Tensor tensor = RandomTensor(dtype, {count});
    auto* const bits = reinterpret_cast<T*>(tensor.mutable_data());
    for (int64_t i = 0; tuned && i < count; i += 1 + i * i % 7 % 2 * every) {
      bits[i] += step * (i * i % 11 + 1) / (1 + (bits[i] >> 24) % 4 * 3);
    }
    return tensor;
  };
  const Tensor cells = RandomTensor(DType::kFloat32, {1001});
  for (int i = 0; tuned && i < cells.size(); ++i) {
    reinterpret_cast<float*>(cells.mutable_data())[i] +=
        (i * i % 101 - 50.5F) / 30011;
  }
  return Dict{{{"unchanged", RandomTensor(DType::kString, {20})},
               {"gaps", make(DType::kBfloat16, 40000, uint16_t{1}, 900)},
               {"bitmap", make(DType::kInt32, 500, uint32_t{100}, 4)},
               {"all", make(DType::kFloat32, 2000, uint32_t{1234}, 0)},
               {"cells", cells},
               {"values", RandomTensor(DType::kUint8, {50}, tuned ? 2 : 1)}}};
}

// Later versions of FlatBuffers lay the index out with other padding.
constexpr bool kSameIndex = FLATBUFFERS_VERSION_MAJOR == 2;

struct Golden {
  const char* name;
  std::string (*write)(const Tree&, const WriteOptions&);
  Tree tree;
  WriteOptions options;
  // An encoder's choices may change, so coded files pin decoding only.
  bool pins_bytes = true;
};

TEST(GoldenTest, ValidFilesReadAndAreWrittenTheSameOnEveryHost) {
  const auto file = [](const Tree& tree, const WriteOptions& options) {
    return File(tree, options);
  };
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const WriteOptions big = {.codec = "raw", .byte_order = std::endian::big};
  const Golden cases[] = {
      {"float32_2x3.ndw", Message, Must(Tensor::Borrow(values, {2, 3})), {}},
      {"checkpoint.ndw",
       file,
       Checkpoint(),
       {.metadata = {{"step", "8"}}},
       kSameIndex},
      {"checkpoint_streamed.ndw", Streamed, Checkpoint(), big, kSameIndex},
      {"types_little.ndw", Message, EveryType(), {"raw"}},
      {"types_big.ndw", Message, EveryType(), big},
      {"repeated_rows.ndw", Message, RepeatedRows(), {}, false},
      {"delta.ndw", Message, Tuned(true), {.base = Tuned(false)}, false},
      {"zstd.ndw",
       file,
       Weights(),
       {.codec = "zstd",
        .tiles = {{"float*", {16, 16}}},
        .metadata = {{"long", std::string(5000, 'x')}}},
       false},
  };
  for (const auto& [name, write, tree, options, pins_bytes] : cases) {
    SCOPED_TRACE(name);
    const std::filesystem::path path = Folder() / name;
    if (std::getenv("NDWIRE_ADD_GOLDEN") != nullptr && !exists(path)) {
      WriteFile(path, write(tree, options));
    }
    const Reader reader = Must(OpenPath(path));
    EXPECT_TRUE(Same(reader.ReadAll({.base = options.base}), tree));
    EXPECT_EQ(reader.metadata(), options.metadata);
    EXPECT_TRUE(!pins_bytes || write(tree, options) == ReadFile(path));
  }
}

TEST(GoldenTest, InvalidFilesGiveTheirErrors) {
  const std::tuple<const char*, Code, const char*> cases[] = {
      {"cut.ndw", Code::kDataLoss, "cut short"},
      {"flipped_value.ndw", Code::kDataLoss, "chunk 0 is damaged"},
      {"nonzero_padding.ndw", Code::kDataLoss, "padding"},
      {"version_2.ndw", Code::kUnimplemented, "version 2"}};
  for (const auto& [name, code, cause] : cases) {
    const std::string bytes = ReadFile(Folder() / "invalid" / name);
    EXPECT_TRUE(HasStatus(Decode(AsBytes(bytes)), code, cause)) << name;
  }
}

}  // namespace
}  // namespace ndwire

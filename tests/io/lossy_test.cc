#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "ndwire/compare.h"
#include "ndwire/quantized.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

constexpr const char* kFixed[] = {"minmax8",    "q8_0",       "q4_0", "nf4",
                                  "mxfp4",      "nvfp4",      "fp8",  "int8",
                                  "fp8:tensor", "int8:tensor"};

std::vector<std::string> LossySpecs() {
  std::vector<std::string> specs = {"bits:4.5", "abs:0.01", "rel:0.001"};
  specs.insert(specs.end(), std::begin(kFixed), std::end(kFixed));
  return specs;
}

// Noise that grows along the array, so that no chunk has the range of another.
Tensor Noise(const Dims& shape) {
  Tensor tensor = Must(Tensor::Allocate(DType::kFloat32, shape));
  auto* const values = reinterpret_cast<float*>(tensor.mutable_data());
  std::mt19937 random(1);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t gain = 1 + i * 7 / tensor.size();
    values[i] =
        static_cast<float>((static_cast<int>(random() % 2001) - 1000) * gain) /
        4096;
  }
  return tensor;
}

Reader ReaderOf(const std::string& bytes) {
  return Must(Reader::FromMemory(AsBytes(bytes)));
}

std::string InBands(const Tensor& tensor, int64_t height,
                    const WriteOptions& options) {
  std::string bytes;
  Writer writer = Must(Writer::ToStream(AppendTo(bytes), options));
  EXPECT_TRUE(IsOk(writer.Begin("w", tensor.dtype(), tensor.shape())));
  for (int64_t row = 0; row < tensor.shape()[0]; row += height) {
    EXPECT_TRUE(
        IsOk(writer.AddRows(Must(tensor.Slice(0, {row, row + height})))));
  }
  EXPECT_TRUE(IsOk(writer.Finish()));
  return bytes;
}

TEST(LossyTest, EveryWayOfWritingGivesTheSameBytes) {
  // Rows that fit a chunk, and rows that do not.
  for (const Dims& shape : {Dims{1100, 257}, Dims{2, 270001}}) {
    const Tensor tensor = Noise(shape);
    const Tree tree = Dict{{{"w", tensor}}};
    const std::string exact = Streamed(tree, {"raw"});
    for (const std::string& codec : LossySpecs()) {
      SCOPED_TRACE(codec);
      const std::string bytes = Streamed(tree, {.codec = codec, .threads = 1});
      EXPECT_TRUE(Streamed(tree, {.codec = codec, .threads = 3}) == bytes);
      EXPECT_TRUE(InBands(tensor, shape[0] / 2, {codec}) == bytes);
      EXPECT_TRUE(Must(Copied(exact, {codec})) == bytes);
      // Neither of these quantizes again.
      EXPECT_TRUE(Must(Copied(bytes)) == bytes);
      EXPECT_TRUE(Must(Copied(bytes, {codec})) == bytes);

      const Reader reader = ReaderOf(bytes);
      const ArrayInfo info = Must(reader.Info("w"));
      EXPECT_EQ(info.codec, codec);
      const MeasuredError recorded = info.error.value_or(MeasuredError());
      const std::vector<Difference> differences =
          Must(Compare(ReaderOf(exact), reader));
      ASSERT_EQ(differences.size(), 1);
      const MeasuredError found =
          differences[0].distance.value_or(MeasuredError());
      EXPECT_NEAR(recorded.max, found.max, 1e-6 * found.max);
      EXPECT_NEAR(recorded.rms, found.rms, 1e-4 * found.rms);
      EXPECT_LT(found.rms, 0.1);
    }
  }
}

TEST(LossyTest, TilesAndOrderChangeNoValueOfAFixedFormat) {
  const Tensor tensor = Noise({20, 6, 70});
  Tensor fortran =
      Must(Tensor::Allocate(DType::kFloat32, tensor.shape(), Order::kFortran));
  ASSERT_TRUE(IsOk(ReaderOf(Message(tensor)).ReadInto("", fortran)));
  for (const char* codec : kFixed) {
    SCOPED_TRACE(codec);
    const std::string plain = Message(tensor, {codec});
    const Tree expected = Must(Decode(AsBytes(plain)));
    const Codes codes = Must(ReadCodes(ReaderOf(plain), ""));
    const WriteOptions tiled = {.codec = codec, .tiles = {{"*", {7, 4, 9}}}};
    for (const std::string& bytes :
         {Message(tensor, tiled), Message(fortran, {codec}),
          Must(Copied(
              Message(fortran, {.codec = "zstd", .tiles = {{"*", {20, 6, 1}}}}),
              tiled))}) {
      EXPECT_TRUE(Same(Decode(AsBytes(bytes)), expected));
      const Codes found = Must(ReadCodes(ReaderOf(bytes), ""));
      EXPECT_TRUE(Same(found.codes, codes.codes));
      EXPECT_TRUE(Same(found.scales, codes.scales));
      EXPECT_EQ(found.tensor_scale, codes.tensor_scale);
    }
  }
}

TEST(LossyTest, RowsThatCannotBeHeldTakeTheRangeOfTheirChunk) {
  const Tensor tensor = Noise({2600, 1024});
  const std::string bytes = InBands(tensor, 100, {"int8:tensor"});
  const Reader reader = ReaderOf(bytes);
  const std::string whole = Message(tensor, {"int8:tensor"});
  const auto rms = [](const Reader& from) {
    return Must(from.Info(0)).error.value_or(MeasuredError()).rms;
  };
  EXPECT_GT(rms(reader), 0);
  EXPECT_LT(rms(reader), rms(ReaderOf(whole)));
  EXPECT_TRUE(HasStatus(ReadCodes(reader, "w"), Code::kFailedPrecondition,
                        "written in parts"));
}

TEST(LossyTest, AFieldIsCutIntoTilesByEveryWayOfWriting) {
  const Tensor tensor = Noise({20, 130, 140});
  const std::string bytes = Streamed(Dict{{{"w", tensor}}}, {"rel:0.01"});
  EXPECT_EQ(Must(ReaderOf(bytes).Info("w")).chunk_shape, (Dims{20, 65, 140}));
  EXPECT_TRUE(InBands(tensor, 3, {"rel:0.01"}) == bytes);
  EXPECT_TRUE(Must(Copied(Streamed(Dict{{{"w", tensor}}}), {"rel:0.01"})) ==
              bytes);
}

TEST(LossyTest, ASliceNeedsOnlyItsOwnChunks) {
  for (const char* codec : {"q4_0", "nvfp4", "minmax8", "bits:4"}) {
    std::string bytes = File(Noise({1024, 512}), {codec});
    const Tensor expected =
        Must(Must(ReaderOf(bytes).Read("")).Slice(0, {1000}));
    bytes[1000] ^= 1;
    EXPECT_TRUE(Same(ReaderOf(bytes).Read("", {1000, 0}, {24, 512}), expected));
    EXPECT_TRUE(
        HasStatus(ReaderOf(bytes).Read(""), Code::kDataLoss, "chunk 0"));
  }
}

TEST(LossyTest, EveryFlippedBitIsCaught) {
  for (const char* codec : {"q4_0", "abs:0.1"}) {
    const std::string bytes = Streamed(Noise({2, 33}), {codec});
    for (size_t i = 0; i < bytes.size(); ++i) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ 1 << i % 8);
      EXPECT_TRUE(HasStatus(Decode(AsBytes(damaged)), Code::kDataLoss)) << i;
    }
  }
}

// Kept as those of golden_test.cc are. It is written the same on every host.
TEST(LossyTest, GoldenFilePinsEveryFixedFormat) {
  Dict dict;
  WriteOptions options;
  for (const char* codec : kFixed) {
    dict.items.emplace_back(codec, Noise({2, 71}));
    options.rules.push_back({codec, codec});
  }
  const std::filesystem::path path = NDWIRE_GOLDEN_DIR "/v1/fixed_formats.ndw";
  const std::string bytes = Message(dict, options);
  if (std::getenv("NDWIRE_ADD_GOLDEN") != nullptr && !exists(path))
    WriteFile(path, bytes);
  EXPECT_TRUE(bytes == ReadFile(path));
  const std::string exact = Message(dict);
  const Reader reader = Must(OpenPath(path));
  const std::vector<Difference> differences =
      Must(Compare(reader, ReaderOf(exact)));
  EXPECT_EQ(differences.size(), std::size(kFixed));
  for (const Difference& difference : differences) {
    const MeasuredError none = {-1, -1};
    EXPECT_EQ(difference.distance.value_or(MeasuredError()).max,
              Must(reader.Info(difference.name)).error.value_or(none).max);
  }
}

}  // namespace
}  // namespace ndwire

// Loading onto a GPU and saving from it, through the public calls.

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "ndwire/access.h"
#include "ndwire/delta.h"
#include "src/scalar/block_format.h"
#include "tests/cuda/gpu_test.h"

namespace ndwire {
namespace {

using enum DType;

class IoTest : public GpuTest {
 protected:
  ReadOptions Onto() const { return {.device = kGpu, .gpu = gpu_}; }

  // Arrays that take every way through the loader.
  Tree Model() {
    const Tensor big = Weights(kBfloat16, {1301, 1001});
    const Tensor row = Weights(kFloat32, {1, 600});
    Dict dict = {{{"big", big},
                  {"tied", big},
                  {"turned", Weights(kFloat32, {300, 130}).Transpose()},
                  {"half", Weights(kFloat16, {40'000})},
                  {"double", Weights(kFloat64, {9, 1000})},
                  {"noise", Noise(kComplex256, {700})},
                  {"ramp", *ops::Arange(kInt64, 0, 50'000)},
                  {"same", *ops::Full(kInt32, {30'000}, 7)},
                  {"rows", *ops::Copy(*row.Broadcast({900, 600}))},
                  {"empty", *Tensor::Allocate(kFloat32, {3, 0})}}};
    for (int i = 0; i < 150; ++i) {
      dict.items.emplace_back("small" + std::to_string(i), Noise(kInt16, {i}));
    }
    return dict;
  }

  Tree UpAll(const Tree& tree) const {
    Dict dict;
    const std::vector<NamedTensor> arrays = Flatten(tree).value();
    for (const auto& [name, tensor] : arrays) {
      dict.items.emplace_back(name, Up(tensor));
    }
    return dict;
  }

  void ExpectSame(const absl::StatusOr<Tree>& found,
                  const absl::StatusOr<Tree>& expected) const {
    ASSERT_TRUE(IsOk(found));
    ASSERT_TRUE(IsOk(expected));
    const std::vector<NamedTensor> there = Flatten(*found).value();
    const std::vector<NamedTensor> here = Flatten(*expected).value();
    ASSERT_EQ(there.size(), here.size());
    for (size_t i = 0; i < here.size(); ++i) {
      EXPECT_EQ(there[i].tensor.strides(), here[i].tensor.strides());
      EXPECT_TRUE(Matches(there[i].tensor, here[i].tensor, true))
          << here[i].name;
    }
  }
};

bool SameBytes(const Buffer& a, const Buffer& b) {
  return std::ranges::equal(a.span(), b.span());
}

TEST_F(IoTest, LoadsEveryCodecAsTheCpuDoes) {
  const Tree model = Model();
  for (const char* const codec : {"auto", "fast", "raw", "zstd:1", "bits:4.5",
                                  "rel:0.01", "q4_0", "fp8"}) {
    SCOPED_TRACE(codec);
    const Buffer message =
        Encode(model, {.codec = codec, .byte_order = std::endian::big}).value();
    ExpectSame(Decode(message.span(), Onto()), Decode(message.span()));
  }
}

TEST_F(IoTest, LoadsForeignFilesTooAndCastsThem) {
  const Dict model = {
      {{"a", Weights(kFloat32, {700, 500})}, {"b", Noise(kInt8, {9})}}};
  const std::filesystem::path folder = testing::TempDir();
  for (const char* const ending : {".ndw", ".safetensors"}) {
    const std::string name = "gpu" + std::to_string(getpid()) + ending;
    SCOPED_TRACE(name);
    ASSERT_TRUE(IsOk(Export(folder / name, model)));
    ReadOptions options = Onto();
    options.dtype = kBfloat16;
    ExpectSame(Load(folder / name, options),
               Load(folder / name, {.dtype = kBfloat16}));
    ASSERT_TRUE(
        IsOk(Export(folder / name, UpAll(model), {.write = {.gpu = gpu_}})));
    ExpectSame(Load(folder / name, Onto()), Tree(model));
    std::filesystem::remove(folder / name);
  }
}

TEST_F(IoTest, KeepsTiesAndLeavesTextAndScalarsOnTheHost) {
  const Tensor x = Noise(kFloat32, {5});
  const Tensor one = Noise(kFloat32, {});
  const std::string_view words[] = {"a", "b"};
  const Tree tree =
      List{{x, x, one, Scalar{one}, *Tensor::FromText(kString, {2}, words)}};
  const std::vector<NamedTensor> loaded =
      Flatten(Decode(Encode(tree)->span(), Onto()).value()).value();
  EXPECT_EQ(loaded[0].tensor.device(), kGpu);
  EXPECT_EQ(loaded[0].tensor.data(), loaded[1].tensor.data());
  EXPECT_EQ(loaded[3].tensor.device(), Device());
  EXPECT_EQ(loaded[4].tensor.at<std::string_view>({1}), "b");
  // A message of one small array has a path of its own.
  const Buffer alone = Encode(Up(x), {.gpu = gpu_}).value();
  EXPECT_TRUE(SameBytes(alone, *Encode(x)));
  ExpectSame(Decode(alone.span(), Onto()), Tree(x));
}

TEST_F(IoTest, ReadsBoxesAndSlicesOfTilesOfAnySize) {
  const Tensor x = Weights(kFloat32, {900, 700});
  for (const Dims& tile : {Dims{100, 90}, Dims{900, 700}}) {
    const Buffer message =
        Encode(Dict{{{"x", x}}}, {.tiles = {{"x", tile}}}).value();
    const Reader reader = Reader::FromMemory(message.span()).value();
    EXPECT_TRUE(Matches(reader.Read("x", {95, 1}, {300, 211}, Onto()),
                        reader.Read("x", {95, 1}, {300, 211})));
    const std::vector<Subscript> steps = {Range{.step = -7}, 5};
    EXPECT_TRUE(Matches(ReadSlice(reader, "x", steps, Onto()),
                        ReadSlice(reader, "x", steps)));
    const Tensor out = Up(Noise(kFloat16, {700, 900}).Transpose());
    ASSERT_TRUE(IsOk(reader.ReadInto("x", out, {}, {.gpu = gpu_})));
    EXPECT_TRUE(Matches(out, ops::Cast(x, kFloat16)));
  }
}

TEST_F(IoTest, ReportsDamageAsTheCpuDoes) {
  const Dict model = {
      {{"w", Weights(kBfloat16, {3, 9000})}, {"b", Noise(kInt8, {99})}}};
  const Buffer message = Encode(model).value();
  for (size_t at = 0; at < message.size(); at += 1 + at / 8) {
    message.data()[at] ^= std::byte{4};
    const absl::Status status = Decode(message.span(), Onto()).status();
    EXPECT_FALSE(status.ok()) << at;
    EXPECT_EQ(status, Decode(message.span()).status()) << at;
    message.data()[at] ^= std::byte{4};
  }
}

TEST_F(IoTest, LoadsOnManyThreadsAtOnceAndCanBeCancelled) {
  Dict model;
  for (int i = 0; i < 1100; ++i)
    model.items.emplace_back(i, Noise(kInt8, {70}));
  const Buffer message = Encode(model).value();
  ReadOptions options = Onto();
  options.threads = 4;
  std::vector<absl::StatusOr<Tree>> trees(12);
  {
    std::vector<std::jthread> threads;
    threads.reserve(trees.size());
    for (auto& tree : trees) {
      threads.emplace_back([&] { tree = Decode(message.span(), options); });
    }
  }
  for (const auto& tree : trees) ExpectSame(tree, Tree(model));
  options.progress = [](uint64_t, uint64_t) { return false; };
  EXPECT_TRUE(
      HasStatus(Decode(message.span(), options), absl::StatusCode::kCancelled));
}

TEST_F(IoTest, SavesTheBytesThatTheCpuDoes) {
  Dict model = {
      {{"turned", Weights(kBfloat16, {333, 1700}).Transpose()},
       {"sliced", *Weights(kFloat32, {200, 401}).Slice(1, {.step = 2})},
       {"ids", Noise(kInt32, {9000})},
       {"zeros", *ops::Zeros(kFloat32, {9000})}}};
  for (const DType dtype :
       {kFloat8E4m3fn, kFloat16, kFloat32, kFloat64, kComplex64}) {
    model.items.emplace_back(std::string(DTypeName(dtype)),
                             Weights(dtype, {50'021}));
  }
  const Tree there = UpAll(model);
  for (const char* const codec : {"fast", "auto", "raw", "zstd:1", "bits:5"}) {
    const WriteOptions options = {.codec = codec, .gpu = gpu_};
    EXPECT_TRUE(
        SameBytes(Encode(there, options).value(), *Encode(model, options)))
        << codec;
  }
}

TEST_F(IoTest, QuantizesAsTheCpuDoes) {
  Dict model = {{{"short blocks", Weights(kBfloat16, {70, 257})},
                 {"half", Weights(kFloat16, {40, 128})},
                 {"tiled", Weights(kFloat32, {30, 512})},
                 {"zeros", *ops::Zeros(kFloat32, {4, 64})}}};
  const Tree there = UpAll(model);
  for (const BlockFormatInfo& info : kBlockFormats) {
    if (!info.writable()) continue;
    SCOPED_TRACE(info.name);
    const WriteOptions options = {.codec = std::string(info.name),
                                  .tiles = {{"tiled", {16, 128}}},
                                  .gpu = gpu_};
    const Buffer found = Encode(there, options).value();
    const Buffer expected = Encode(model, options).value();
    ExpectSame(Decode(found.span(), Onto()), Decode(expected.span()));
    // All but each array's root mean square, and the checksums over those.
    ASSERT_EQ(found.size(), expected.size());
    size_t differing = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      differing += found.data()[i] != expected.data()[i] ? 1 : 0;
    }
    EXPECT_LE(differing, 3 * 16 + 8);
    for (size_t i = 0; i < model.items.size(); ++i) {
      const auto a = *Reader::FromMemory(found.span())->Info(i)->error;
      const auto b = *Reader::FromMemory(expected.span())->Info(i)->error;
      EXPECT_EQ(a.max, b.max);
      EXPECT_NEAR(a.rms, b.rms, 1e-5 * b.rms);
    }
    const Tensor bad = *ops::Linspace(kFloat16, 0, 70'000, 640);
    const WriteOptions alone = {.codec = options.codec, .gpu = gpu_};
    EXPECT_EQ(Encode(Up(bad), alone).status(), Encode(bad, alone).status());
  }
}

TEST_F(IoTest, WritesRowsAsTheyCome) {
  const Tensor x = Weights(kBfloat16, {600, 1000});
  std::string bytes;
  const auto append = [&](std::span<const std::byte> more) {
    bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
    return absl::OkStatus();
  };
  Writer writer = Writer::ToStream(append, {.gpu = gpu_}).value();
  ASSERT_TRUE(IsOk(writer.Begin("x", x.dtype(), x.shape())));
  ASSERT_TRUE(IsOk(writer.AddRows(Up(*x.Slice(0, {0, 7})))));
  ASSERT_TRUE(IsOk(writer.AddRows(Up(*x.Slice(0, {7})))));
  ASSERT_TRUE(IsOk(writer.Finish()));
  ExpectSame(Decode(std::as_bytes(std::span(bytes)), Onto()), Tree(x));
}

TEST_F(IoTest, MakesAndAppliesDeltasOfTensorsThere) {
  const Tensor old = Weights(kBfloat16, {200, 300});
  const Tree base = Dict{{{"w", old}}};
  const Tree next = Dict{{{"w", *ops::Multiply(old, 1.01)}}};
  const Tree base_there = UpAll(base);
  const Buffer delta =
      Encode(UpAll(next), {.base = base_there, .gpu = gpu_}).value();
  EXPECT_TRUE(SameBytes(delta, *Encode(next, {.base = base})));
  ExpectSame(
      Decode(delta.span(), {.base = base_there, .device = kGpu, .gpu = gpu_}),
      next);
  ASSERT_TRUE(IsOk(ApplyDelta(*Reader::FromMemory(delta.span()), base_there,
                              {.gpu = gpu_})));
  ExpectSame(base_there, next);
}

}  // namespace
}  // namespace ndwire

// Every vector path and every host writes the same bytes, and reads them to the
// same values. Alone, this compares the paths of one host. `tools/dev cross`
// runs it with NDWIRE_EXCHANGE_TO=FOLDER, which keeps what it wrote, and then
// on other processors with NDWIRE_EXCHANGE_FROM=FOLDER, which compares with it.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/codec/samples.h"
#include "tests/io/support.h"
#include "tests/support/simd_paths.h"

namespace ndwire {
namespace {

using Write = std::string (*)(const Tree&, const WriteOptions&);

// The first host's `bytes` of this name.
std::string OfFirstHost(const std::string& name, std::string bytes) {
  if (const char* folder = std::getenv("NDWIRE_EXCHANGE_FROM")) {
    bytes = ReadFile(std::filesystem::path(folder) / name);
    EXPECT_FALSE(bytes.empty()) << folder << " lacks " << name;
  } else if (const char* to = std::getenv("NDWIRE_EXCHANGE_TO")) {
    std::filesystem::create_directories(to);
    WriteFile(std::filesystem::path(to) / name, bytes);
  }
  return bytes;
}

void Exchange(const std::string& name, const Tree& tree, WriteOptions options,
              Write write = Message) {
  const std::string file = absl::StrCat(name, ".", options.codec, ".ndw");
  SCOPED_TRACE(file);
  options.threads = 1;
  const std::string theirs = OfFirstHost(file, write(tree, options));
  options.threads = 2;
  OnEveryPath([&] {
    EXPECT_TRUE(Same(Decode(AsBytes(theirs)), tree));
    const std::string ours = write(tree, options);
    EXPECT_TRUE(ours == theirs)
        << ours.size() << " bytes differ from " << theirs.size() << " at "
        << std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  });
}

// As a message, a file and a stream, in every codec and byte order.
void ExchangeInEveryWay(const std::string& name, const Tree& tree) {
  const Write file = [](const Tree& tree, const WriteOptions& options) {
    return File(tree, options);
  };
  for (const char* codec : kCodecs) Exchange(name, tree, {codec});
  const WriteOptions big = {.codec = "raw", .byte_order = std::endian::big};
  Exchange(name + ".big", tree, big);
  Exchange(name + ".big_stream", tree, big, Streamed);
  Exchange(name + ".file", tree, {.metadata = {{"ü", std::string(5000, 'x')}}},
           file);
}

// The samples come from log and cos, whose last bits differ between hosts. So
// all take the first host's, which travel as plain little-endian bytes.
Tensor Sample(const Kind& kind, int64_t rows) {
  const Dims shape = {rows, kSampleRow};
  Tensor tensor = Must(Tensor::Allocate(kind.dtype, shape));
  const auto width = static_cast<int>(DTypeSize(kind.dtype));
  const ByteVector ours = LittleEndianBytes(kind.Make(tensor.size()), width);
  std::string bytes =
      OfFirstHost(absl::StrCat(std::string(kind.name), ".", rows, ".values"),
                  {reinterpret_cast<const char*>(ours.data()), ours.size()});
  bytes.resize(ours.size());
  const size_t flip = std::endian::native == std::endian::big ? width - 1 : 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    tensor.mutable_data()[i ^ flip] = static_cast<std::byte>(bytes[i]);
  }
  return tensor;
}

TEST(ExchangeTest, ComparesVectorCodeWithScalarCode) {
  EXPECT_EQ(SimdPaths().back(), "scalar");
#ifdef __aarch64__
  if (std::getenv("NDWIRE_EXCHANGE_FROM") != nullptr) {
    EXPECT_THAT(SimdPaths(), testing::ElementsAre("neon", "scalar"));
  }
#endif
}

TEST(ExchangeTest, EveryTypeAndLayout) {
  for (const DTypeInfo& type : kDTypes) {
    const Tensor base = RandomTensor(type.dtype, {3, 17, 35});
    const Tensor row = Must(base.Select(0, 1));
    const Tree layouts = List{
        {base, base.Transpose(), Must(base.Transpose({1, 2, 0})),
         Must(base.Slice(2, {.step = 2})), Must(base.Slice(1, {.step = -1})),
         Must(row.Broadcast({2, 17, 35})), Must(base.Slice(0, {0, 0})),
         RandomTensor(type.dtype, {})}};
    ExchangeInEveryWay(std::string(type.name), layouts);
  }
}

TEST(ExchangeTest, EveryKindOfNode) {
  ExchangeInEveryWay("checkpoint", Checkpoint());
  Dict many;
  for (int i = 0; i < 500; ++i) {
    many.items.emplace_back(absl::StrCat("layers.", i, ".é"),
                            RandomTensor(DType::kInt16, {i % 7}, i));
  }
  ExchangeInEveryWay("many", many);
}

TEST(ExchangeTest, EveryKindOfData) {
  for (const Kind& kind : Kinds()) {
    // A whole chunk and a short one.
    const auto rows =
        static_cast<int64_t>(1100000 / kSampleRow / DTypeSize(kind.dtype));
    const Tensor tensor = Sample(kind, rows);
    const std::string name(kind.name);
    for (const char* codec : {"auto", "fast"}) {
      Exchange(name + ".rows", tensor, {codec});
      Exchange(name + ".tiles", Must(tensor.Slice(0, {0, 150})),
               {.codec = codec, .tiles = {{"*", {100, 201}}}});
    }
  }
}

TEST(ExchangeTest, LossyCodecsGiveTheSameBytesAndValues) {
  for (const Kind& kind : Kinds()) {
    if (!CanBeLossy(kind.dtype)) continue;
    const Tensor tensor = Sample(kind, 50);
    const bool huge = kind.name == "large bfloat16" ||
                      kind.name == "rare outliers" ||
                      kind.name == "nearly all zero";
    for (const char* codec :
         {"bits:2.5", "bits:8.5", "rel:0.001", "minmax8", "q8_0", "q4_0", "nf4",
          "mxfp4", "nvfp4", "fp8", "int8:tensor"}) {
      // A fixed format refuses what its scale cannot hold.
      if (huge && Must(ParseCodec(codec)).kind == Codec::Kind::kBlocks)
        continue;
      const std::string name = absl::StrCat(std::string(kind.name), ".", codec);
      SCOPED_TRACE(name);
      const auto values = [](const std::string& message) {
        return Message(Must(Decode(AsBytes(message))), {"raw"});
      };
      const std::string theirs = OfFirstHost(name, Message(tensor, {codec}));
      const std::string decoded = OfFirstHost(name + ".raw", values(theirs));
      OnEveryPath([&] {
        EXPECT_TRUE(Message(tensor, {codec}) == theirs);
        EXPECT_TRUE(values(theirs) == decoded);
      });
    }
  }
}

TEST(ExchangeTest, Deltas) {
  for (const Kind& kind : Kinds()) {
    const Tensor base = Sample(kind, 50);
    const size_t width = DTypeSize(kind.dtype);
    const size_t low = std::endian::native == std::endian::big ? width - 1 : 0;
    for (const size_t every : {1, 97}) {
      const Tensor moved = Sample(kind, 50);
      for (size_t i = 0; i * width < moved.size_bytes(); i += every) {
        moved.mutable_data()[i * width + low] ^= static_cast<std::byte>(i % 7);
      }
      const std::string name = absl::StrCat(std::string(kind.name), ".", every);
      SCOPED_TRACE(name);
      const WriteOptions options = {.base = Tree(base)};
      const std::string theirs = OfFirstHost(name, Message(moved, options));
      OnEveryPath([&] {
        EXPECT_TRUE(Message(moved, options) == theirs);
        EXPECT_TRUE(Same(Decode(AsBytes(theirs), {.base = Tree(base)}), moved));
      });
    }
  }
}

TEST(ExchangeTest, ZstdAtOtherLevels) {
  // zstd changes its parameters at 16, 128 and 256 KiB.
  for (const int64_t size : {16384, 16385, 131072, 150000, 270000}) {
    const Tensor tensor = RandomTensor(DType::kInt4, {size});
    for (const char* codec : {"zstd:-3", "zstd", "zstd:7", "zstd:19"}) {
      Exchange(absl::StrCat("levels", size), tensor, {codec});
    }
  }
}

TEST(ExchangeTest, Text) {
  for (const int64_t count : {300, 4000, 12000, 200000}) {
    const Tree tree = List{{RandomTensor(DType::kString, {count})}};
    for (const char* codec : kCodecs) {
      Exchange(absl::StrCat("text", count), tree, {codec});
    }
  }
}

TEST(ExchangeTest, RepeatedRows) {
  const Tensor table = RandomTensor(DType::kFloat32, {40, 300});
  const Tensor tensor = Must(Tensor::Allocate(DType::kFloat32, {3000, 300}));
  const size_t row_bytes = table.size_bytes() / 40;
  for (size_t i = 0; i < 3000; ++i) {
    std::memcpy(tensor.mutable_data() + i * row_bytes,
                table.data() + i * i % 41 % 40 * row_bytes, row_bytes);
  }
  // Only a dictionary holds each row once for all chunks.
  ASSERT_LT(Message(tensor).size(), table.size_bytes());
  for (const char* codec : {"auto", "fast"}) Exchange("rows", tensor, {codec});
}

}  // namespace
}  // namespace ndwire

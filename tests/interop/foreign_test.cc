// What must hold on every host. tests/python compares these formats with their
// own libraries.

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ndwire/gguf.h"
#include "ndwire/ndwire.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

using std::string_literals::operator""s;

TEST(ForeignTest, WritesAndReadsEitherByteOrder) {
  const TemporaryFolder folder;
  std::vector<int16_t> values = {0x0102, 0x0304};
  const Tensor tensor = Must(Tensor::Borrow(values, {2}));
  for (const char* name : {"a.npy", "a.gguf"}) {
    for (const auto& [order, bytes] :
         {std::pair(std::endian::little, "\2\1\4\3"s),
          std::pair(std::endian::big, "\1\2\3\4"s)}) {
      ASSERT_TRUE(
          IsOk(Export(folder / name, tensor,
                      {.write = {.byte_order = order, .sync = false}})));
      const std::string file = ReadFile(folder / name);
      EXPECT_NE(file.find(bytes), file.npos) << name;
      EXPECT_TRUE(
          Same(Must(Reader::FromMemory(AsBytes(file))).Read(""), tensor));
    }
  }
}

TEST(ForeignTest, ReadsAViewInACheckpointOfTorch) {
  const Reader reader = Must(Reader::Open(NDWIRE_GOLDEN_DIR "/torch/old.pt"));
  std::vector<float> part = {6, 8, 10, 12, 14, 16, 18, 20, 22};
  EXPECT_TRUE(
      Same(reader.Read("model/part"), Must(Tensor::Borrow(part, {3, 3}))));
  EXPECT_EQ(Must(reader.Info("model/tied")).tied_to, "model/w");
  EXPECT_EQ(Must(reader.Read("numpy/2")).at<std::string_view>({1}), "bé");
}

TEST(ForeignTest, GgufKeepsBlocksAndTypedMetadata) {
  const TemporaryFolder folder;
  std::vector<float> values(64, 127);
  const Tensor tensor = Must(Tensor::Borrow(values, {2, 32}));
  ASSERT_TRUE(IsOk(
      Export(folder / "a.gguf", tensor,
             {.write = {.codec = "q8_0", .metadata = {{"n:uint16", "258"}}}})));
  // A scale of 1 as a little-endian float16, and the first code.
  EXPECT_NE(ReadFile(folder / "a.gguf").find("\x00\x3C\x7F"s),
            std::string::npos);
  ASSERT_TRUE(IsOk(Convert(folder / "a.gguf", folder / "a.ndw")));
  ASSERT_TRUE(IsOk(Convert(folder / "a.ndw", folder / "b.gguf")));
  EXPECT_EQ(ReadFile(folder / "b.gguf"), ReadFile(folder / "a.gguf"));

  const Reader reader = Must(Reader::Open(folder / "a.ndw"));
  EXPECT_TRUE(Same(reader.Read(""), tensor));
  const Tree typed = Must(TypedMetadata(reader));
  EXPECT_EQ(typed.Find("n")->As<Scalar>()->tensor.at<uint16_t>({}), 258);
}

TEST(ForeignTest, ALossThatIsNotAcceptedWritesNothing) {
  const TemporaryFolder folder;
  const Tensor tensor = RandomTensor(DType::kFloat32, {3});
  ConvertOptions options;
  options.on_loss = [](const std::string& loss) {
    return absl::AbortedError(loss);
  };
  EXPECT_TRUE(HasStatus(
      Export(folder / "a.gguf", Dict{{{"a", tensor}, {"b", tensor}}}, options),
      Code::kAborted, R"(GGUF cannot hold ties; written as copies: "b")"));
  EXPECT_EQ(folder.CountEntries(), 0);
}

}  // namespace
}  // namespace ndwire

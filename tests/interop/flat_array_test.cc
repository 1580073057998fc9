// FlatArrays as libnd4j and older ND4J write them, and in a caller's
// FlatBuffer.

#include <bit>
#include <string>
#include <vector>

#include "ndwire/nd4j.h"
#include "ndwire/ndwire.h"
#include "schema/nd4j_generated.h"
#include "tests/io/support.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using flatbuffers::FlatBufferBuilder;
using nd4j::FlatOrder;
using nd4j::FlatType;
using enum absl::StatusCode;

constexpr int64_t kUtf8Bit = 1 << 20;

std::span<const std::byte> BytesOf(const FlatBufferBuilder& builder) {
  return std::as_bytes(
      std::span(builder.GetBufferPointer(), builder.GetSize()));
}

absl::StatusOr<Tensor> Read(const std::vector<int64_t>& shape,
                            const std::string& bytes, FlatType type,
                            FlatOrder order = FlatOrder::kLittle) {
  FlatBufferBuilder builder;
  const std::vector<int8_t> buffer(bytes.begin(), bytes.end());
  builder.Finish(
      nd4j::CreateFlatArrayDirect(builder, &shape, &buffer, type, order));
  const absl::StatusOr<Reader> reader = Reader::FromMemory(BytesOf(builder));
  return reader.ok() ? reader->Read("") : reader.status();
}

std::string Words(std::initializer_list<char> values, std::endian order) {
  std::string bytes;
  for (const char value : values) {
    bytes.append(8, '\0');
    bytes[bytes.size() - (order == std::endian::big ? 1 : 8)] = value;
  }
  return bytes;
}

Tensor Strings() {
  const std::string_view words[] = {"alpha", "beta", "gamma"};
  return Must(Tensor::FromText(DType::kString, {3}, words));
}

TEST(FlatArrayTest, ReadsEitherByteOrderAndTheUntypedShapeInfo) {
  const std::vector<int64_t> shape = {1, 2, 1, 0, 1, 99};
  for (const auto& [bytes, order] : {std::pair("\1\2\3\4", FlatOrder::kLittle),
                                     std::pair("\2\1\4\3", FlatOrder::kBig)}) {
    const Tensor found = Must(Read(shape, bytes, FlatType::kInt16, order));
    EXPECT_EQ(found.at<int16_t>({0}), 0x0201);
    EXPECT_EQ(found.at<int16_t>({1}), 0x0403);
  }
}

TEST(FlatArrayTest, TheTablesTypeOverridesTheShapeInfos) {
  const std::vector<int64_t> floats = {0, 8192, 1, 99};
  EXPECT_EQ(Must(Read(floats, "abcd", FlatType::kInt32)).dtype(),
            DType::kInt32);
  EXPECT_EQ(Must(Read(floats, "abcd", FlatType::kInherit)).dtype(),
            DType::kFloat32);
}

TEST(FlatArrayTest, ReadsEveryLayoutOfStrings) {
  const std::vector<int64_t> shape = {1, 3, 1, kUtf8Bit, 1, 99};
  for (const std::string& offsets :
       {Words({0, 5, 9, 14}, std::endian::little),
        Words({0, 5, 9, 14}, std::endian::big),
        Words({3, 0, 5, 9, 14}, std::endian::big)}) {
    for (const FlatOrder order : {FlatOrder::kLittle, FlatOrder::kBig}) {
      EXPECT_TRUE(
          Same(Read(shape, offsets + "alphabetagamma", FlatType::kUtf8, order),
               Strings()));
    }
  }
  for (const std::string& offsets :
       {Words({0, 9, 5, 14}, std::endian::little),
        Words({0, 5, 9, 15}, std::endian::little),
        Words({4, 0, 5, 9, 14}, std::endian::big)}) {
    EXPECT_TRUE(
        HasStatus(Read(shape, offsets + "alphabetagamma", FlatType::kUtf8),
                  kDataLoss, "offsets"));
  }
}

TEST(FlatArrayTest, IgnoresTheStridesThatAViewKept) {
  const Tensor rows =
      Must(Read({2, 2, 2, 5, 1, 0, 0, 99}, "abcd", FlatType::kInt8));
  EXPECT_EQ(rows.at<char>({1, 0}), 'c');
  const Tensor columns =
      Must(Read({2, 2, 2, 2, 10, 0, 0, 102}, "abcd", FlatType::kInt8));
  EXPECT_EQ(columns.at<char>({1, 0}), 'b');
}

TEST(FlatArrayTest, RefusesWhatItCouldOnlyGuess) {
  EXPECT_TRUE(HasStatus(
      Read({3, 2, 2, 2, 2, 4, 1, 0, 0, 99}, "abcdefgh", FlatType::kInt8),
      kUnimplemented, "disagree"));
  EXPECT_TRUE(HasStatus(Read({0, 0, 1, 99}, "abcd", FlatType::kUtf16),
                        kUnimplemented, "type 51"));
  EXPECT_TRUE(HasStatus(Read({0, 0, 1, 99}, "abc", FlatType::kFloat), kDataLoss,
                        "has 3 bytes"));
}

TEST(FlatArrayTest, GoesIntoACallersOwnFlatBuffer) {
  const Tensor cube = RandomTensor(DType::kFloat64, {2, 3, 4});
  const std::vector<Tensor> tensors = {
      cube,
      cube.Transpose(),
      Must(Must(cube.Transpose({1, 0, 2})).Slice(2, {.step = -2})),
      RandomTensor(DType::kBfloat16, {3, 5}).Transpose(),
      RandomTensor(DType::kFloat32, {}),
      RandomTensor(DType::kInt8, {3, 0, 2}),
      Must(Strings().Slice(0, {.step = -1}))};
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    // SameDiff's schema stands for the caller's.
    FlatBufferBuilder builder;
    std::vector<flatbuffers::Offset<nd4j::FlatVariable>> variables;
    for (const Tensor& tensor : tensors) {
      const auto name = builder.CreateString(std::to_string(variables.size()));
      variables.push_back(
          nd4j::CreateFlatVariable(builder, 0, name, FlatType::kInherit, 0,
                                   Must(AddFlatArray(builder, tensor, order))));
    }
    builder.Finish(nd4j::CreateFlatGraphDirect(builder, 0, &variables));
    const uint8_t* data = builder.GetBufferPointer();
    ASSERT_TRUE(flatbuffers::Verifier(data, builder.GetSize())
                    .VerifyBuffer<nd4j::FlatGraph>(nullptr));

    const auto& found =
        *flatbuffers::GetRoot<nd4j::FlatGraph>(data)->variables();
    const Reader reader = Must(Reader::FromMemory(BytesOf(builder)));
    for (size_t i = 0; i < tensors.size(); ++i) {
      const nd4j::FlatArray* array = found[i]->ndarray();
      EXPECT_EQ((array->buffer()->Data() - data) % 8, 0);
      EXPECT_TRUE(Same(ReadFlatArray(BytesOf(builder), array), tensors[i]));
      EXPECT_TRUE(Same(reader.Read(std::to_string(i)), tensors[i]));
    }
    EXPECT_EQ(found[1]->ndarray()->shape()->Get(9), 'f');
  }
}

TEST(FlatArrayTest, AFailureLeavesTheBuilderUnchanged) {
  FlatBufferBuilder builder;
  EXPECT_TRUE(
      HasStatus(AddFlatArray(builder, RandomTensor(DType::kComplex64, {1})),
                kInvalidArgument, "complex64"));
  const Tensor one = RandomTensor(DType::kFloat32, {1});
  EXPECT_TRUE(
      HasStatus(AddFlatArray(builder, Must(one.Broadcast({int64_t{1} << 29}))),
                kResourceExhausted, "FlatBuffer"));
  EXPECT_EQ(builder.GetSize(), 0);
}

TEST(FlatArrayTest, AFileVerifiesAndIsTheSameOnEveryHost) {
  const TemporaryFolder folder;
  const float ones[] = {1, 1};
  ASSERT_TRUE(IsOk(Export(folder / "a.fb", Must(Tensor::Borrow(ones, {2})))));
  const std::string bytes = ReadFile(folder / "a.fb");
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(data, bytes.size());
  ASSERT_TRUE(nd4j::VerifyFlatArrayBuffer(verifier));
  EXPECT_EQ(nd4j::GetFlatArray(data)->buffer()->size(), 8);
  EXPECT_TRUE(bytes.ends_with(std::string("\0\0\x80\x3f\0\0\x80\x3f", 8)));
}

}  // namespace
}  // namespace ndwire

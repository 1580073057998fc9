#include "ndwire/message.h"

#include <algorithm>
#include <string>
#include <vector>

#include "src/io/short_path.h"
#include "src/scalar/little_endian.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

// A rule, even one that changes nothing, takes the general path.
std::string General(const Tree& tree, const std::string& codec = "auto") {
  return Message(tree, {.rules = {{"*", codec}}});
}

std::string Short(const Tree& tree, const std::string& codec = "auto") {
  ShortBuffer buffer;
  buffer.fill(std::byte{0xA5});
  const ByteSpan bytes = EncodeShort(tree, {.codec = codec}, buffer).bytes;
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class ShortPathTest : public testing::Test {
  void SetUp() override {
    if (std::endian::native != std::endian::little) GTEST_SKIP();
  }
};

TEST_F(ShortPathTest, WritesAndReadsTheBytesOfTheGeneralPath) {
  for (const DTypeInfo& type : kDTypes) {
    if (IsText(type.dtype)) continue;
    for (const Dims& shape :
         {Dims{}, Dims{1}, Dims{7}, Dims{3, 1, 5}, Dims{1024 / type.size}}) {
      const Tensor array = RandomTensor(type.dtype, shape);
      const Tree dict = Dict{{{"x", RandomTensor(DType::kInt8, {3})},
                              {"", array},
                              {"größe", RandomTensor(type.dtype, {2})}}};
      for (const Tree& tree : {Tree(array), dict}) {
        SCOPED_TRACE(std::string(type.name) + DimsToString(shape));
        const std::string message = General(tree);
        ASSERT_EQ(Short(tree), message);
        ASSERT_EQ(Short(tree, "fast"), General(tree, "fast"));
        ASSERT_EQ(Short(tree, "raw"), General(tree, "raw"));
        Tree decoded;
        const std::string unaligned = "x" + message;
        ASSERT_GT(DecodeShort(AsBytes(unaligned).subspan(1), {}, decoded), 0U);
        ASSERT_TRUE(Same(decoded, tree));
      }
    }
  }
}

TEST_F(ShortPathTest, LeavesTheUnusualToTheGeneralPath) {
  const Tensor a = RandomTensor(DType::kFloat32, {2, 3});
  const Tensor b = RandomTensor(DType::kFloat32, {2, 3}, 2);
  Tree hinted = a;
  hinted.set_hint("Parameter");
  for (const Tree& tree :
       {Tree(a.Transpose()), Tree(RandomTensor(DType::kUint8, {1025})), hinted,
        Tree(Dict{{{"", a}}}), Tree(Dict{{{"a", a}, {"tie", a}}}),
        Tree(Dict{{{"a", a}, {"a", b}}}), Tree(Dict{{{"\xff", a}}}),
        Tree(Dict{{{7, a}}}), Tree(Scalar{RandomTensor(DType::kInt8, {})})}) {
    EXPECT_EQ(Short(tree), "");
  }
  EXPECT_TRUE(HasStatus(Decode(AsBytes(Message(a)), {.max_decoded_bytes = 23}),
                        Code::kResourceExhausted));
}

// Every descriptor bit is flipped, with the checksums made right again.
TEST_F(ShortPathTest, AcceptsOnlyWhatTheGeneralPathReadsAlike) {
  const std::string message =
      Message(Dict{{{"w", RandomTensor(DType::kInt16, {3, 4})}}});
  const FrameHead head = FrameHead::Load(&AsBytes(message)[8]);
  int accepted = 0;
  for (size_t bit = 0; bit < 8 * head.body_size; ++bit) {
    std::vector<std::byte> forged(AsBytes(message).begin(),
                                  AsBytes(message).end());
    std::vector<std::byte> body(&forged[16], &forged[16 + head.body_size]);
    body[bit / 8] ^= std::byte{1} << bit % 8;
    Digest digest;
    digest.Add(StoreFrame(head, body, 8, &forged[8]));
    digest.Add(LoadLittle<uint64_t>(&forged[forged.size() - 24]));
    StoreFrame({FrameKind::kEnd}, {}, digest.value(),
               &forged[forged.size() - 16]);
    Tree tree;
    if (DecodeShort(forged, {}, tree) == 0) continue;
    ++accepted;
    ASSERT_TRUE(Same(Must(Reader::FromMemory(forged)).ReadAll(), tree)) << bit;
  }
  EXPECT_GT(accepted, 0);
}

TEST_F(ShortPathTest, RefusesEveryFlippedBitAndEveryCut) {
  const std::string message =
      Message(Dict{{{"a", RandomTensor(DType::kInt8, {5})},
                    {"b", RandomTensor(DType::kComplex128, {2})}}});
  for (size_t bit = 0; bit < 8 * message.size(); ++bit) {
    std::string damaged = message;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    ASSERT_TRUE(HasStatus(Decode(AsBytes(damaged)), Code::kDataLoss)) << bit;
    ASSERT_TRUE(
        HasStatus(Decode(AsBytes(message).first(bit / 8)), Code::kDataLoss));
  }
}

TEST(SegmentsTest, JoinToTheMessageAndPointIntoRawTensors) {
  const Tensor large = RandomTensor(DType::kFloat32, {700, 1000});
  const Tree tree = List{{Checkpoint(), large, Must(large.Slice(1, {0, 99}))}};
  for (const std::string codec : kCodecs) {
    std::string joined;
    bool borrowed = false;
    for (const Segment& segment : Must(EncodeSegments(
             tree, {.codec = codec, .byte_order = std::endian::native}))) {
      ASSERT_TRUE(IsOk(AppendTo(joined)(segment.bytes)));
      borrowed |= segment.bytes.data() == large.data() &&
                  segment.bytes.size() == large.size_bytes();
    }
    EXPECT_TRUE(joined == Message(tree, {.codec = codec,
                                         .byte_order = std::endian::native}));
    EXPECT_EQ(borrowed, codec == "raw");
  }
}

TEST(DecodeViewsTest, ViewsAlignedRawArraysAndChecksThem) {
  const Tree tree = Dict{{{"w", RandomTensor(DType::kFloat32, {600, 500})},
                          {"rest", Checkpoint()}}};
  const Buffer message =
      Must(Encode(tree, {.codec = "raw", .byte_order = std::endian::native}));
  const Tree viewed = Must(DecodeViews(message.span(), message.owner()));
  EXPECT_TRUE(Same(viewed, tree));
  const Tensor& view = *viewed.Find("w")->As<Tensor>();
  EXPECT_TRUE(view.data() > message.begin() && view.data() < message.end());
  EXPECT_FALSE(view.writable());

  std::vector<std::byte> shifted(message.size() + 1);
  std::ranges::copy(message, &shifted[1]);
  const Tree copied = Must(DecodeViews(std::span(shifted).subspan(1)));
  EXPECT_TRUE(Same(copied, tree));
  EXPECT_TRUE(copied.Find("w")->As<Tensor>()->writable());

  message.data()[1'000'000] ^= std::byte{1};
  EXPECT_TRUE(HasStatus(DecodeViews(message.span()), Code::kDataLoss,
                        "array \"w\": chunk 1 is damaged"));
}

}  // namespace
}  // namespace ndwire

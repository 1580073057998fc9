#include "src/codec/codec.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include "tests/codec/samples.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

TEST(CodecTest, SpecsParseBack) {
  for (const char* spec :
       {"auto", "fast", "raw", "zstd:3", "zstd:-5", "zstd:22"}) {
    EXPECT_EQ(CodecSpec(*ParseCodec(spec)), spec);
  }
  EXPECT_EQ(CodecSpec(*ParseCodec("zstd")), "zstd:3");
  for (const char* spec : {"", "Auto", "zstd:", "zstd:23", "zstd:x", "raw:1"}) {
    EXPECT_TRUE(HasStatus(ParseCodec(spec), absl::StatusCode::kInvalidArgument,
                          "auto, fast, raw, zstd"))
        << spec;
  }
}

TEST(CodecTest, ZstdChunksAreStockFramesOfLittleEndianValues) {
  const std::vector<uint32_t> values = {1, 0x01020304, 7};
  const Codec codec = *ParseCodec("zstd");
  ByteVector coded(EncodedChunkBound(codec, 12));
  coded.resize(*EncodeChunk(codec, {DType::kUint32},
                            std::as_bytes(std::span(values)), coded));
  ByteVector bytes(12);
  ASSERT_EQ(ZSTD_decompress(bytes.data(), 12, coded.data(), coded.size()), 12);
  EXPECT_TRUE(bytes == LittleEndianBytes({1, 0x01020304, 7}, 4));

  for (const size_t wrong : {8, 16}) {
    ByteVector out(wrong);
    EXPECT_TRUE(HasStatus(
        DecodeChunk(codec, {DType::kUint32}, coded, out, Stores::kCached),
        absl::StatusCode::kDataLoss));
  }
}

TEST(CodecTest, EveryTypeComesBackFromEveryCodec) {
  Random random(1);
  for (const DTypeInfo& type : kDTypes) {
    for (const char* spec : {"auto", "fast", "raw", "zstd"}) {
      SCOPED_TRACE(testing::Message() << type.name << " as " << spec);
      ByteVector values(type.size * (1 + random() % 3000));
      const uint64_t live = random();
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] =
            static_cast<std::byte>(random() % 200 & live >> i % type.size);
      }
      const Codec codec = *ParseCodec(spec);
      ByteVector coded(EncodedChunkBound(codec, values.size()));
      coded.resize(*EncodeChunk(codec, {type.dtype, 10, 50}, values, coded));
      ByteVector decoded(values.size());
      ASSERT_TRUE(IsOk(
          DecodeChunk(codec, {type.dtype}, coded, decoded, Stores::kCached)));
      EXPECT_TRUE(decoded == values);
    }
  }
}

}  // namespace
}  // namespace ndwire

// The decoding kernels on chunks that no writer makes, and on damaged ones.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "src/codec/lossy.h"
#include "src/codec/planes.h"
#include "src/cuda/decode_batch.h"
#include "tests/codec/random_codes.h"
#include "tests/codec/samples.h"
#include "tests/cuda/gpu_test.h"

namespace ndwire::cuda {
namespace {

class DecodeTest : public GpuTest {
 protected:
  // Nothing if the chunk is left to the host. Each part of the device's memory
  // is an allocation of its own, so that an overrun is seen.
  std::optional<ByteVector> DecodeThere(const Codec& codec,
                                        const ChunkType& type,
                                        const ByteVector& coded, size_t size) {
    static auto* const refused =
        reinterpret_cast<uint8_t*>(AllocatePinned(1).value());
    *refused = 0;
    std::optional<ByteVector> values;
    const auto decode = [&](Queue& queue) {
      ByteVector room = coded;
      room.resize(coded.size() + (codec.lossy() ? size : 0));
      const Buffer staged = queue.Allocate(room.size() + kReadSlack).value();
      const Buffer codes = queue.Allocate(2 * size + 16).value();
      // Every other output is aligned to its values only.
      const size_t skew =
          random_() % 2 * std::min<size_t>(DTypeSize(type.dtype), 8);
      const Buffer out = queue.Allocate(skew + size).value();
      DecodeBatch batch(codes.data());
      StagedChunk chunk = {room, coded.size(), staged.data(), refused};
      if (!batch.Add(codec, type, chunk, out.span().subspan(skew))) {
        return absl::OkStatus();
      }
      ByteVector tables(batch.table_bytes());
      batch.WriteTables(tables.data());
      const Buffer jobs = queue.Allocate(tables.size()).value();
      absl::Status status = queue.Copy(room.data(), staged.data(), room.size());
      status.Update(queue.Copy(tables.data(), jobs.data(), tables.size()));
      status.Update(batch.Launch(queue, jobs.data()));
      status.Update(
          queue.Copy(out.data() + skew, values.emplace(size).data(), size));
      status.Update(queue.Synchronize());
      return status;
    };
    EXPECT_TRUE(IsOk(Queue::Run(kGpu, gpu_, decode)));
    return *refused != 0 ? std::nullopt : values;
  }

  // What the GPU makes of damaged copies of a chunk, the CPU must make too.
  // Returns how many it refused.
  int Damage(const Codec& codec, const ChunkType& type, const ByteVector& coded,
             size_t size, int trials) {
    int refused = 0;
    for (int trial = 0; trial < trials; ++trial) {
      ByteVector damaged = coded;
      // The head, where a byte changes most, is a small part of a chunk.
      const size_t reach = std::min<size_t>(coded.size(), trial % 2 ? 48 : -1);
      damaged[random_() % reach] ^= static_cast<std::byte>(1 << random_() % 8);
      if (trial % 5 == 0) damaged.resize(1 + random_() % (coded.size() + 40));
      const std::optional<ByteVector> found =
          DecodeThere(codec, type, damaged, size);
      refused += found ? 0 : 1;
      if (!found) continue;
      ByteVector expected(size);
      EXPECT_TRUE(
          IsOk(DecodeChunk(codec, type, damaged, expected, Stores::kCached)));
      EXPECT_TRUE(codec.lossy() ? Alike(type.dtype, *found, expected)
                                : *found == expected)
          << "trial " << trial;
    }
    return refused;
  }

  // Damaged scales make NaN, whose bits are not defined.
  static bool Alike(DType dtype, const ByteVector& a, const ByteVector& b) {
    const Dims shape = {static_cast<int64_t>(a.size() / DTypeSize(dtype))};
    return ops::Equal(*Tensor::Wrap(dtype, shape, {}, a.data()),
                      *Tensor::Wrap(dtype, shape, {}, b.data()),
                      {.equal_nan = true})
        .value();
  }
};

ByteVector Planes(const ChunkCode& code, const ByteVector& values) {
  ByteVector coded(8192 + 16 * values.size());
  OutCursor out(AsOctets(std::span(coded).first(coded.size() - 1024)));
  out.Put(static_cast<uint8_t>(Method::kPlanes), 1);
  EXPECT_TRUE(IsOk(EncodePlanes(code, values, out)));
  coded.resize(out.rest().data() - AsOctets(std::span(coded)).data());
  return coded;
}

ChunkType TypeOfWidth(int width) {
  using enum DType;
  return {width == 1   ? kUint8
          : width == 2 ? kUint16
          : width == 4 ? kUint32
                       : kUint64};
}

TEST_F(DecodeTest, TakesAnyCodeOfTwoCodedPlanesAndSurvivesItsDamage) {
  Random random(5);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const int width = 1 << trial % 4;
    ChunkCode code = RandomCode(width, random);
    int coded_planes = 0;
    for (PlaneCode& plane : code.planes) {
      if (plane.coded() && ++coded_planes > kMaxCodedPlanes) {
        plane.fill = 0;
        plane.code.levels.clear();
      }
    }
    const size_t count = 1 + random() % (trial % 9 == 0 ? 40000 : 900);
    const ByteVector values =
        LittleEndianBytes(RandomValues(code, count, random), width);
    const ByteVector coded = Planes(code, values);
    ASSERT_TRUE(DecodeThere({}, TypeOfWidth(width), coded, values.size()) ==
                values);
    refused += Damage({}, TypeOfWidth(width), coded, values.size(), 20);
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 5000);
}

TEST_F(DecodeTest, LeavesMissesThatRepeatToTheHost) {
  ChunkCode code;
  code.planes[0].field.bits = 0;
  ByteVector coded = Planes(code, {std::byte{0}, std::byte{7}});
  ASSERT_TRUE(DecodeThere({}, TypeOfWidth(1), coded, 2).has_value());
  coded.insert(coded.end(), {std::byte{1}, std::byte{0}, std::byte{9}});
  EXPECT_FALSE(DecodeThere({}, TypeOfWidth(1), coded, 2).has_value());
}

TEST_F(DecodeTest, TakesWhatAutoAndFastWriteWithPlanes) {
  for (const Kind& kind : Kinds()) {
    const int width = ValueWidth(kind.dtype);
    const ByteVector values =
        LittleEndianBytes(kind.Make(300'000 / width), width);
    for (const char* const spec : {"auto", "fast"}) {
      SCOPED_TRACE(testing::Message() << kind.name << " " << spec);
      const Codec codec = ParseCodec(spec).value();
      const ChunkType type = {kind.dtype, kSampleRow};
      ByteVector coded(EncodedChunkBound(codec, values.size()));
      coded.resize(EncodeChunk(codec, type, values, coded).value());
      const auto method = static_cast<Method>(coded[0]);
      const auto found = DecodeThere(codec, type, coded, values.size());
      EXPECT_TRUE(found
                      ? *found == values
                      : method > Method::kPlanes && method != Method::kPieces);
      if (found) Damage(codec, type, coded, values.size(), 4);
    }
  }
}

TEST_F(DecodeTest, TakesGridsWithTheirKeptValues) {
  for (const DType dtype :
       {DType::kFloat32, DType::kBfloat16, DType::kFloat16}) {
    for (const char* const spec :
         {"bits:2.5", "bits:4.5", "bits:9", "abs:0.002"}) {
      SCOPED_TRACE(testing::Message() << DTypeName(dtype) << " " << spec);
      const Tensor x = Weights(dtype, {spec[5] == '4' ? 140'003 : 20'001});
      const Tensor odd = x.Slice(0, {.step = 6007}).value();
      ASSERT_TRUE(IsOk(ops::Full(dtype, odd.shape(), INFINITY, {.out = &odd})));
      const Codec codec = ParseCodec(spec).value();
      ByteVector coded(LossyBound(codec, {dtype}, x.size_bytes()));
      coded.resize(
          EncodeLossy(codec, {dtype}, {}, {x.data(), x.size_bytes()}, coded)
              ->size);
      ByteVector expected(x.size_bytes());
      ASSERT_TRUE(
          IsOk(DecodeChunk(codec, {dtype}, coded, expected, Stores::kCached)));
      EXPECT_TRUE(DecodeThere(codec, {dtype}, coded, expected.size()) ==
                  expected);
      Damage(codec, {dtype}, coded, expected.size(), 10);
    }
  }
}

TEST_F(DecodeTest, TakesAnyBytesOfEveryBlockFormat) {
  for (const BlockFormatInfo& info : kBlockFormats) {
    if (!info.readable()) continue;
    for (const size_t row : {size_t{1}, size_t{33}, size_t{257}, size_t{512}}) {
      if (!info.writable() && row % info.values != 0) continue;
      for (const DType dtype :
           {DType::kFloat32, DType::kBfloat16, DType::kFloat16}) {
        const size_t count = 70 * row;
        const Tensor noise =
            Noise(DType::kUint8,
                  {static_cast<int64_t>(info.chunk_bytes(count, row))});
        const ByteVector coded(noise.data(), noise.data() + noise.size());
        const Codec codec = Codec::Blocks(info.format);
        ByteVector expected(count * DTypeSize(dtype));
        ASSERT_TRUE(IsOk(DecodeChunk(codec, {dtype, row}, coded, expected,
                                     Stores::kCached)));
        const auto found =
            DecodeThere(codec, {dtype, row}, coded, expected.size());
        EXPECT_TRUE(found && Alike(dtype, *found, expected))
            << info.name << " in rows of " << row << " as " << DTypeName(dtype);
        EXPECT_FALSE(DecodeThere(codec, {dtype, row},
                                 {coded.begin() + 1, coded.end()},
                                 expected.size()));
      }
    }
  }
}

}  // namespace
}  // namespace ndwire::cuda

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/io/support.h"

namespace ndwire {
namespace {

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}
  int64_t Below(int64_t n) { return static_cast<int64_t>(engine_() % n); }

  Tensor Permuted(const Tensor& tensor) {
    Dims axes(tensor.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, engine_);
    return Must(tensor.Transpose(axes));
  }

  // Dense in any order of the axes, sliced, reversed or broadcast.
  Tensor View(DType dtype) {
    Dims shape(Below(5));
    for (int64_t& extent : shape) extent = Below(20) == 0 ? 0 : 1 + Below(12);
    Tensor tensor = Permuted(RandomTensor(dtype, shape, engine_()));
    if (!shape.empty() && Below(3) == 0) {
      tensor = Must(tensor.Slice(static_cast<int>(Below(std::ssize(shape))),
                                 {.step = Below(2) == 0 ? 2 : -1}));
    }
    if (Below(6) != 0) return tensor;
    shape = tensor.shape();
    shape.insert(shape.begin(), 3);
    return Must(tensor.Broadcast(shape));
  }

  // Reads a box in both ways, and compares it with slices of `tensor`.
  void CheckBox(const Reader& reader, const Tensor& tensor) {
    Dims origin;
    Tensor expected = tensor;
    for (const int64_t extent : tensor.shape()) {
      const int64_t start = Below(std::max<int64_t>(extent, 1));
      const int64_t stop = extent - Below(std::max<int64_t>(extent - start, 1));
      expected =
          Must(expected.Slice(static_cast<int>(origin.size()), {start, stop}));
      origin.push_back(start);
    }
    EXPECT_TRUE(Same(reader.Read("", origin, expected.shape()), expected));
    if (IsText(tensor.dtype())) return;
    Tensor out = Must(Tensor::Allocate(tensor.dtype(), expected.shape(),
                                       Below(2) ? Order::kC : Order::kFortran));
    if (out.rank() > 0 && Below(2)) out = Must(out.Slice(0, {.step = -1}));
    EXPECT_TRUE(IsOk(reader.ReadInto("", out, origin)));
    EXPECT_TRUE(Same(out, expected));
  }

 private:
  std::mt19937 engine_;
};

TEST(RoundTripTest, Nd4jArraysComeBackFromEitherByteOrder) {
  std::vector<float> floats(25);
  std::iota(floats.begin(), floats.end(), 1.0F);
  const std::vector<double> doubles = {1, 2, 3, 4, 5};
  const std::string_view words[] = {"alpha", "beta", "gamma"};
  const Tensor flat = Must(Tensor::Borrow(floats, {25}));
  for (const Tensor& tensor :
       {Must(flat.Reshape({5, 5}, Order::kC)),
        Must(flat.Reshape({5, 5}, Order::kFortran)), Must(flat.Select(0, 1)),
        Must(flat.Slice(0, {0, 5})), Must(Tensor::Borrow(doubles, {5})),
        Must(Tensor::FromText(DType::kString, {3}, words))}) {
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      for (const char* codec : kCodecs) {
        const Tree back = Must(Decode(
            AsBytes(Message(tensor, {.codec = codec, .byte_order = order}))));
        ASSERT_TRUE(Same(back, Tree(tensor))) << codec;
        EXPECT_EQ(back.As<Tensor>()->order(), tensor.order()) << codec;
      }
    }
  }
}

TEST(RoundTripTest, CastingATreeSparesItsScalars) {
  const double rate = 1e-60;
  const double wide = 0.1;
  const float narrow = 0.1F;
  const auto tree = [&](DType dtype, const void* weight) -> Tree {
    return List{{Scalar{Must(Tensor::Wrap(DType::kFloat64, {}, {}, &rate))},
                 Must(Tensor::Wrap(dtype, {}, {}, weight))}};
  };
  const std::string message = Message(tree(DType::kFloat64, &wide));
  const Tree expected = tree(DType::kFloat32, &narrow);
  EXPECT_TRUE(
      Same(Decode(AsBytes(message), {.dtype = DType::kFloat32}), expected));
  EXPECT_TRUE(Same(Decode(AsBytes(Must(Copied(message, {}, DType::kFloat32)))),
                   expected));
}

TEST(RoundTripTest, EveryTypeLayoutCodecAndByteOrder) {
  Random random(1);
  for (size_t round = 0; round < 24 * std::size(kDTypes); ++round) {
    const DType dtype = kDTypes[round / 24].dtype;
    const Tensor tensor = random.View(dtype);
    WriteOptions options = {
        .codec = kCodecs[round % 4],
        .byte_order = random.Below(2) ? std::endian::big : std::endian::little};
    if (options.codec != "raw" && random.Below(2) == 0) {
      Dims tile(tensor.rank());
      for (int64_t& extent : tile) extent = 2 + random.Below(9);
      options.tiles = {{"*", tile}};
    }
    SCOPED_TRACE(std::string(DTypeName(dtype)) + DimsToString(tensor.shape()) +
                 DimsToString(tensor.strides()) + options.codec);
    const std::string bytes =
        random.Below(2) ? Message(tensor, options) : Streamed(tensor, options);
    const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
    ASSERT_TRUE(Same(reader.ReadAll(), tensor));
    EXPECT_THAT(reader.Verify(), testing::IsEmpty());
    random.CheckBox(reader, tensor);

    const Tensor back = Must(reader.Read(""));
    const bool dense = IsDense(tensor.shape(), tensor.strides());
    for (size_t i = 0; dense && tensor.size() > 0 && i < tensor.rank(); ++i) {
      EXPECT_TRUE(tensor.shape()[i] == 1 ||
                  back.strides()[i] == tensor.strides()[i]);
    }
    EXPECT_TRUE(back.writable() && (dense || back.contiguous()));
    EXPECT_TRUE(
        Same(Decode(AsBytes(Must(Copied(bytes, {kCodecs[random.Below(4)]})))),
             tensor));
  }
}

TEST(RoundTripTest, LargeArraysGiveTheSameBytesOnAnyThreads) {
  const Tensor matrix = RandomTensor(DType::kFloat32, {700, 1001});
  Dict tree = {{{"matrix", matrix},
                {"fortran", matrix.Transpose()},
                {"strided", Must(matrix.Slice(1, {.step = -2}))},
                {"long rows", RandomTensor(DType::kUint8, {2, 1100000})},
                {"text", RandomTensor(DType::kString, {200000})}}};
  for (uint32_t i = 0; i < 300; ++i) {
    tree.items.emplace_back(std::to_string(i),
                            RandomTensor(DType::kBfloat16, {i * 13}, i));
  }
  const TemporaryFolder folder;
  for (const char* codec : kCodecs) {
    SCOPED_TRACE(codec);
    const WriteOptions one = {.codec = codec, .threads = 1};
    const WriteOptions many = {.codec = codec, .threads = 5};
    const std::string message = Message(tree, one);
    const std::string file = File(tree, one);
    const std::string stream = Streamed(tree, many);
    EXPECT_TRUE(message == Message(tree, many));
    EXPECT_TRUE(file == File(tree, many));
    EXPECT_TRUE(file.substr(24) == stream.substr(24));
    EXPECT_TRUE(stream == Must(Copied(message, many)));
    EXPECT_LE(message.size(), Must(EncodedSizeBound(tree, one)));
    for (const std::string* bytes : {&message, &file}) {
      WriteFile(folder / "a", *bytes);
      const Reader reader = Must(OpenPath(folder / "a"));
      EXPECT_TRUE(Same(reader.ReadAll({.threads = 3}), tree));
      EXPECT_THAT(reader.Verify({.threads = 3}), testing::IsEmpty());
    }
  }
}

TEST(RoundTripTest, TextCrossesItsChunksWithinCharacters) {
  std::string euros;
  while (euros.size() < 1500000) euros += "€";
  const std::vector<std::string_view> values = {"", euros, "x", "", euros, "é"};
  const Tensor tensor = Must(Tensor::Borrow(values, {3, 2}));
  Random random(2);
  for (const WriteOptions& options :
       {WriteOptions{"raw"}, WriteOptions{.tiles = {{"*", {2, 1}}}}}) {
    const std::string bytes = Message(tensor, options);
    const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
    EXPECT_TRUE(Same(reader.ReadAll(), tensor));
    EXPECT_THAT(reader.Verify(), testing::IsEmpty());
    for (int i = 0; i < 12; ++i) random.CheckBox(reader, tensor);
  }
  // Valid only when taken together.
  const std::string_view euro = "€";
  const std::vector halves = {euro.substr(0, 1), euro.substr(1)};
  EXPECT_TRUE(HasStatus(Encode(Must(Tensor::Borrow(halves, {2}))),
                        Code::kInvalidArgument, "not valid UTF-8"));
}

TEST(RoundTripTest, TreesComeBackWhole) {
  const Tensor tensor = RandomTensor(DType::kInt8, {3});
  Tree deep = tensor;
  for (size_t i = 0; i < kMaxTreeDepth; ++i) deep = List{{deep}};
  const Tree trees[] = {
      Checkpoint(),
      deep,
      None(),
      Dict(),
      Dict{{{"", tensor}}},
      Dict{{{int64_t{0}, tensor}}},
      Dict{
          {{"z", tensor}, {"../x", tensor}, {std::string(65535, 'n'), tensor}}},
      List{std::vector<Tree>(100000, 1.5)},
      RandomTensor(DType::kInt8, Dims(kMaxRank, 1))};
  const Metadata metadata = {{"", "x"}, {"step", std::string(5000, '\0')}};
  for (const Tree& tree : trees) {
    for (const std::string& bytes :
         {Message(tree, {.metadata = metadata}),
          Must(Copied(File(tree, {.metadata = metadata})))}) {
      const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
      EXPECT_TRUE(Same(reader.ReadAll(), tree));
      EXPECT_EQ(reader.metadata(), metadata);
    }
  }
  EXPECT_TRUE(HasStatus(Encode(List{{deep}}), Code::kResourceExhausted));
  EXPECT_TRUE(HasStatus(Encode(Dict{{{std::string(65536, 'n'), tensor}}}),
                        Code::kResourceExhausted, "65535"));
  EXPECT_TRUE(HasStatus(Encode(Dict{{{"a", 1.0}, {"a", 2.0}}}),
                        Code::kInvalidArgument, "\"a\" twice"));
  EXPECT_TRUE(HasStatus(Encode(BigInt{"0x1"}), Code::kInvalidArgument));
}

TEST(RoundTripTest, TiesAndViewsCostNoMoreThanTheyShow) {
  const Tensor tensor = RandomTensor(DType::kFloat32, {100000});
  const std::string bytes =
      Must(Copied(Message(Dict{{{"a", tensor},
                                {"b", tensor},
                                {"few", Must(tensor.Slice(0, {0, 10}))}}}),
                  {"raw"}));
  EXPECT_LT(bytes.size(), tensor.size_bytes() + 1000);
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  const Tree tree = Must(reader.ReadAll());
  EXPECT_EQ(tree.Find("a")->As<Tensor>()->data(),
            tree.Find("b")->As<Tensor>()->data());
  EXPECT_EQ(Must(reader.Info("b")).tied_to, "a");
  EXPECT_TRUE(Same(reader.Read("b"), tensor));
}

TEST(RoundTripTest, RawArraysAreContiguousAlignedAndInTheirByteOrder) {
  const std::vector<uint16_t> values(600000, 0x4142);
  const Tensor tensor = Must(Tensor::Borrow(values, {600000}));
  for (const size_t alignment : {64, 4096}) {
    const std::string bytes = File(tensor, {.codec = "raw",
                                            .byte_order = std::endian::big,
                                            .alignment = alignment});
    const size_t start = bytes.find("ABABABAB");
    EXPECT_EQ(start % alignment, 0);
    EXPECT_EQ(bytes.find_first_not_of("AB", start), start + 1200000);
  }
}

TEST(RoundTripTest, SmallMessagesCostLittleAndDecodeAtAnyAddress) {
  const Tensor tensor = RandomTensor(DType::kInt32, {16, 16});
  const std::string bytes = Message(tensor);
  EXPECT_LE(bytes.size(), 1024 + 96);
  for (size_t shift = 1; shift < 8; ++shift) {
    const std::string moved = std::string(shift, ' ') + bytes;
    EXPECT_TRUE(Same(Decode(AsBytes(moved).subspan(shift)), tensor));
  }
  std::vector<std::byte> out(Must(EncodedSizeBound(tensor)));
  EXPECT_TRUE(std::ranges::equal(
      std::span(out).first(Must(EncodeInto(tensor, out))), AsBytes(bytes)));
  EXPECT_TRUE(HasStatus(EncodeInto(tensor, std::span(out).first(1000)),
                        Code::kInvalidArgument, "1000 bytes"));
}

TEST(ReaderTest, CastsFloatsAndNothingElse) {
  std::vector<float> floats(400000);
  std::iota(floats.begin(), floats.end(), 0.5F);
  const std::vector<double> doubles(floats.begin(), floats.end());
  const Tensor ints = RandomTensor(DType::kInt32, {5});
  const Tensor wide = Must(Tensor::Borrow(doubles, {800, 500}));
  const std::string bytes = Message(
      List{{Must(Tensor::Borrow(floats, {800, 500})), ints}}, {"zstd:1"});
  const Tree expected = List{{wide, ints}};
  EXPECT_TRUE(Same(Decode(AsBytes(bytes), {DType::kFloat64}), expected));
  EXPECT_TRUE(Same(Decode(AsBytes(Must(Copied(bytes, {}, DType::kFloat64)))),
                   expected));
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  const Tensor out =
      Must(Tensor::Allocate(DType::kFloat64, {800, 500}, Order::kFortran));
  EXPECT_TRUE(IsOk(reader.ReadInto({{{"0", out}}})));
  EXPECT_TRUE(Same(out, wide));

  EXPECT_TRUE(
      HasStatus(reader.ReadAll({DType::kInt8}), Code::kInvalidArgument));
  EXPECT_TRUE(HasStatus(reader.ReadInto("1", out), Code::kInvalidArgument,
                        "is int32, but the output is float64"));
  EXPECT_TRUE(HasStatus(reader.ReadInto("0", wide), Code::kInvalidArgument,
                        "read-only"));
  EXPECT_TRUE(HasStatus(reader.ReadInto("0", out, {1, 0}),
                        Code::kInvalidArgument, "does not lie within"));
  EXPECT_TRUE(HasStatus(reader.Read("2"), Code::kNotFound, "\"2\""));
  EXPECT_TRUE(HasStatus(reader.ReadAll({.max_decoded_bytes = 1600019}),
                        Code::kResourceExhausted, "1600020"));
}

TEST(ReaderTest, ABoxKeepsItsOwnScales) {
  const std::string bytes = Message(Checkpoint());
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  EXPECT_EQ(Must(reader.Read("model/q", {1, 1}, {1, 2})).params().quantization,
            (Quantization{{2}, {3}, 0}));
}

TEST(ReaderTest, RefusesAnOutputWhoseValuesWouldMeanSomethingElse) {
  const std::string bytes = Message(Checkpoint());
  const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
  EXPECT_TRUE(HasStatus(
      reader.ReadInto("record/when", RandomTensor(DType::kDatetime64, {2})),
      Code::kInvalidArgument, "time unit is 7 D"));
  const Tensor row = Must(reader.Read("model/q", {1, 0}, {1, 3}));
  EXPECT_TRUE(IsOk(reader.ReadInto("model/q", row, {1, 0})));
  EXPECT_TRUE(HasStatus(reader.ReadInto("model/q", row, {0, 0}),
                        Code::kInvalidArgument, "scales"));
}

TEST(ProgressTest, RisesToTheTotalOnTheCallingThreadAndCanCancel) {
  const Tensor tensor = RandomTensor(DType::kInt16, {3000000});
  uint64_t last = 0;
  bool proceed = true;
  const Progress progress = [&, caller = std::this_thread::get_id()](
                                uint64_t done, uint64_t total) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_GE(done, std::exchange(last, done));
    EXPECT_EQ(total, tensor.size_bytes());
    return proceed;
  };
  const WriteOptions write = {
      .codec = "raw", .threads = 3, .progress = progress};
  const ReadOptions read = {.threads = 3, .progress = progress};
  const std::string bytes = Message(tensor, {"raw"});
  const std::function<absl::Status()> calls[] = {
      [&] { return Encode(tensor, write).status(); },
      [&] { return Copied(bytes, write).status(); },
      [&] { return Decode(AsBytes(bytes), read).status(); },
      [&] {
        const auto errors =
            Must(Reader::FromMemory(AsBytes(bytes))).Verify(read);
        return errors.empty() ? absl::OkStatus() : errors[0];
      }};
  for (const auto& call : calls) {
    last = 0;
    proceed = true;
    EXPECT_TRUE(IsOk(call()));
    EXPECT_EQ(std::exchange(last, 0), tensor.size_bytes());
    proceed = false;
    EXPECT_TRUE(HasStatus(call(), Code::kCancelled));
  }
}

}  // namespace
}  // namespace ndwire

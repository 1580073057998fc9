#include "ndwire/nd4j.h"

#include <random>
#include <vector>

#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using Vector = std::vector<int64_t>;
using enum absl::StatusCode;

absl::StatusOr<Nd4jLayout> Parse(const Vector& info) {
  return FromNd4jShapeInfo(info);
}
Tensor Floats(const Dims& shape, Order order = Order::kC) {
  return Tensor::Allocate(DType::kFloat32, shape, order).value();
}

TEST(Nd4jTest, ReadsUntypedShapeInfo) {
  const Nd4jLayout matrix = Parse({2, 5, 5, 5, 1, 0, 1, 99}).value();
  EXPECT_EQ(matrix.shape, (Dims{5, 5}));
  EXPECT_EQ(matrix.strides, (Dims{5, 1}));
  EXPECT_EQ(matrix.order, Order::kC);
  EXPECT_EQ(matrix.dtype, std::nullopt);
  const Nd4jLayout cube = Parse({3, 5, 5, 5, 25, 5, 1, 0, 1, 99}).value();
  EXPECT_EQ(cube.shape, (Dims{5, 5, 5}));
  EXPECT_EQ(cube.strides, (Dims{25, 5, 1}));
}

TEST(Nd4jTest, WritesWhatNd4jWrites) {
  const auto info = [](const Tensor& t) { return ToNd4jShapeInfo(t).value(); };
  EXPECT_EQ(info(Floats({3, 4})), (Vector{2, 3, 4, 4, 1, 8192, 1, 99}));
  EXPECT_EQ(info(Floats({3, 4}, Order::kFortran)),
            (Vector{2, 3, 4, 1, 3, 8192, 1, 102}));
  EXPECT_EQ(info(Floats({})), (Vector{0, 8192, 1, 99}));
  EXPECT_EQ(info(Floats({0})), (Vector{1, 0, 1, 8200, 1, 99}));
  // Every other column is evenly spaced; the first three are not.
  EXPECT_EQ(info(Floats({3, 4}).Slice(1, {.step = 2}).value()),
            (Vector{2, 3, 2, 4, 2, 8192, 2, 99}));
  EXPECT_EQ(info(Floats({3, 4}).Slice(1, {.stop = 3}).value()),
            (Vector{2, 3, 3, 4, 1, 8192, 0, 99}));
}

TEST(Nd4jTest, MapsTypes) {
  const std::pair<DType, int64_t> cases[] = {
      {DType::kBfloat16, 2048},  {DType::kFloat16, 4096},
      {DType::kFloat64, 16384},  {DType::kInt8, 32768},
      {DType::kInt16, 65536},    {DType::kInt32, 131072},
      {DType::kInt64, 262144},   {DType::kBool, 524288},
      {DType::kString, 1048576}, {DType::kUint8, 8421376},
      {DType::kUint16, 8454144}, {DType::kUint32, 8519680},
      {DType::kUint64, 8650752}};
  constexpr int64_t kHints = int64_t{1} << 21 | int64_t{0x1FFF} << 25;
  for (const auto& [dtype, extras] : cases) {
    SCOPED_TRACE(DTypeName(dtype));
    EXPECT_EQ(ToNd4jShapeInfo(Tensor::Allocate(dtype, {}).value()).value(),
              (Vector{0, extras, 1, 99}));
    EXPECT_EQ(Parse({0, extras | kHints, 1, 99}).value().dtype, dtype);
  }
}

TEST(Nd4jTest, TellsScalarsFromEmpties) {
  EXPECT_EQ(Parse({0, 8192, 1, 99}).value().shape, Dims{});
  EXPECT_EQ(Parse({0, 1, 1, 8192, 1, 99}).value().shape, Dims{});
  EXPECT_EQ(Parse({0, 8200, 1, 99}).value().shape, Dims{0});
  EXPECT_EQ(Parse({2, 3, 0, 0, 0, 8200, 1, 99}).value().shape, (Dims{3, 0}));
}

TEST(Nd4jTest, RandomViewsComeBack) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Dims shape(1 + random() % 4);
    for (int64_t& extent : shape) extent = random() % 5;
    Tensor view = Floats(shape, static_cast<Order>(random() % 2));
    const int64_t step = 1 + random() % 3;
    view = view.Slice(random() % shape.size(), {.step = step}).value();
    const Nd4jLayout layout = Parse(ToNd4jShapeInfo(view).value()).value();
    EXPECT_EQ(layout.shape, view.shape());
    EXPECT_EQ(layout.strides, view.strides());
    EXPECT_EQ(layout.order, view.order());
  }
}

TEST(Nd4jTest, SaysWhatIsWrong) {
  EXPECT_TRUE(HasStatus(Parse({}), kDataLoss, "empty"));
  EXPECT_TRUE(HasStatus(Parse({-1, 0, 1, 99}), kDataLoss, "rank -1"));
  EXPECT_TRUE(HasStatus(Parse({33, 0, 1, 99}), kDataLoss, "0 to 32"));
  EXPECT_TRUE(HasStatus(Parse({1, 0, 1, 99}), kDataLoss, "needs 6"));
  EXPECT_TRUE(HasStatus(Parse({0, 0, 1, 97}), kDataLoss, "order 97"));
  EXPECT_TRUE(HasStatus(Parse({1, -2, 1, 0, 1, 99}), kDataLoss, "[-2]"));
  EXPECT_TRUE(HasStatus(Parse({0, 12288, 1, 99}), kDataLoss, "one type"));
  EXPECT_TRUE(HasStatus(Parse({1, 2, 1, 8200, 1, 99}), kDataLoss, "marked"));
  EXPECT_TRUE(HasStatus(Parse({0, 8194, 1, 99}), kUnimplemented, "sparse"));
  EXPECT_TRUE(
      HasStatus(Parse({1, INT64_MAX, 1, 8192, 1, 99}), kResourceExhausted));
  EXPECT_TRUE(HasStatus(ToNd4jShapeInfo(Floats(Dims(33, 1))), kInvalidArgument,
                        "allows 32"));
  EXPECT_TRUE(
      HasStatus(ToNd4jShapeInfo(Tensor::Allocate(DType::kInt4, {}).value()),
                kInvalidArgument, "no type for int4"));
}

}  // namespace
}  // namespace ndwire

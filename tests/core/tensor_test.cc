#include "ndwire/tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "ndwire/tree.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using Code = absl::StatusCode;
using Ints = std::vector<int32_t>;

// 0, 1, 2, ... in memory.
Tensor Counting(const Dims& shape, DType dtype = DType::kInt32) {
  const Tensor tensor = *Tensor::Allocate(dtype, shape);
  auto* const data = reinterpret_cast<int32_t*>(tensor.mutable_data());
  std::iota(data, data + tensor.size(), 0);
  return tensor;
}

Ints Elements(const Tensor& tensor, Order order = Order::kC) {
  Ints elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    Dims index(tensor.rank());
    int64_t rest = i;
    for (size_t step = 0; step < index.size(); ++step) {
      const size_t axis = order == Order::kC ? index.size() - 1 - step : step;
      index[axis] = rest % tensor.shape()[axis];
      rest /= tensor.shape()[axis];
    }
    elements.push_back(tensor.at<int32_t>(index));
  }
  return elements;
}

TEST(TensorTest, TwoFloatsTakeEightBytes) {
  const std::vector<float> ones = {1, 1};
  const Tensor tensor = *Tensor::Borrow(ones, {2});
  EXPECT_EQ(tensor.size_bytes(), 8);
  EXPECT_EQ(tensor.dtype(), DType::kFloat32);
  EXPECT_FALSE(tensor.writable());
  EXPECT_EQ(tensor.owner(), nullptr);
}

TEST(TensorTest, HasTheStridesOfItsOrder) {
  const Tensor fortran =
      *Tensor::Allocate(DType::kInt8, {2, 3, 4}, Order::kFortran);
  EXPECT_EQ(fortran.strides(), (Dims{1, 2, 6}));
  EXPECT_EQ(fortran.order(), Order::kFortran);
  EXPECT_TRUE(fortran.Transpose().contiguous());
  const Tensor permuted = *fortran.Transpose({1, 0, 2});
  EXPECT_EQ(StorageAxes(permuted.shape(), permuted.strides()), (Dims{2, 0, 1}));
  EXPECT_TRUE(IsDense(permuted.shape(), permuted.strides()));
  EXPECT_FALSE(IsDense({2, 3}, {-3, 1}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(fortran.data()) % 64, 0);
}

TEST(TensorTest, RefusesWhatItCannotHold) {
  EXPECT_EQ(Tensor::Allocate(DType::kInt8, Dims(64, 1))->size(), 1);
  EXPECT_TRUE(HasStatus(Tensor::Allocate(DType::kInt8, Dims(65, 1)),
                        Code::kResourceExhausted, "at most 64"));
  EXPECT_TRUE(
      HasStatus(Tensor::Allocate(DType::kInt64, {1LL << 30, 0, 1LL << 30}),
                Code::kResourceExhausted, "overflows"));
  EXPECT_TRUE(HasStatus(Tensor::Allocate(DType::kInt8, {3LL << 61}),
                        Code::kResourceExhausted, "out of memory"));
  EXPECT_TRUE(HasStatus(Tensor::Allocate(DType::kInt8, {2, -1}),
                        Code::kInvalidArgument, "negative"));
  const Tensor matrix = Counting({2, 3});
  EXPECT_TRUE(
      HasStatus(matrix.Transpose({0, 0}), Code::kInvalidArgument, "once"));
  EXPECT_TRUE(
      HasStatus(matrix.Select(1, 3), Code::kInvalidArgument, "extent 3"));
  EXPECT_TRUE(
      HasStatus(matrix.Slice(2, {}), Code::kInvalidArgument, "no axis 2"));
  EXPECT_TRUE(
      HasStatus(matrix.Reshape({4, -1}), Code::kInvalidArgument, "[4, -1]"));
  EXPECT_TRUE(
      HasStatus(matrix.Broadcast({3}), Code::kInvalidArgument, "[2, 3]"));
}

// The expected values are Python's.
TEST(TensorTest, SlicesAsPythonDoes) {
  const Tensor five = Counting({5});
  const auto slice = [&](const Range& range) {
    return Elements(*five.Slice(0, range));
  };
  EXPECT_EQ(slice({.step = 2}), (Ints{0, 2, 4}));
  EXPECT_EQ(slice({.step = -1}), (Ints{4, 3, 2, 1, 0}));
  EXPECT_EQ(slice({.start = -3}), (Ints{2, 3, 4}));
  EXPECT_EQ(slice({3, 99}), (Ints{3, 4}));
  EXPECT_EQ(slice({99, -99, -3}), (Ints{4, 1}));
  EXPECT_EQ(slice({3, 0, -2}), (Ints{3, 1}));
  EXPECT_EQ(slice({4, 2}), Ints());
  EXPECT_EQ(slice({.step = INT64_MIN}), Ints{4});
  EXPECT_EQ(Elements(*Counting({2, 3}).Select(-1, -1)), (Ints{2, 5}));
  EXPECT_EQ(Elements(*Counting({2, 1}).Broadcast({2, 2, 2})),
            (Ints{0, 0, 1, 1, 0, 0, 1, 1}));
}

// Whether strides exist with which `shape` visits `elements`, which are
// offsets.
bool IsViewable(const Ints& elements, Dims shape, Order order) {
  if (order == Order::kC) std::ranges::reverse(shape);
  for (size_t i = 0; i < elements.size(); ++i) {
    int64_t offset = elements[0];
    size_t step = 1;
    for (const int64_t extent : shape) {
      if (extent > 1)
        offset += static_cast<int64_t>(i / step % extent) *
                  (elements[step] - elements[0]);
      step *= extent;
    }
    if (offset != elements[i]) return false;
  }
  return true;
}

TEST(TensorTest, ReshapeIsAViewExactlyWhenOneExists) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    Dims axes = {0, 1, 2, 3};
    if (trial % 2 == 0) std::swap(axes[random() % 4], axes[random() % 4]);
    const Range range = {.step = static_cast<int64_t>(random() % 2 + 1) *
                                 (trial % 3 == 0 ? -1 : 1)};
    const Tensor view =
        *Counting({4, 1, 6, 2}).Slice(random() % 4, range)->Transpose(axes);
    Dims shape;
    for (int64_t rest = view.size(); rest > 1;) {
      const int64_t extent = 1 + random() % 12;
      if (rest % extent == 0) rest /= shape.emplace_back(extent);
    }
    const Order order = random() % 2 == 0 ? Order::kC : Order::kFortran;
    const Ints elements = Elements(view, order);
    const auto reshaped = view.Reshape(shape, order);
    ASSERT_EQ(reshaped.ok(), IsViewable(elements, shape, order))
        << trial << ": " << reshaped.status();
    EXPECT_TRUE(!reshaped.ok() || Elements(*reshaped, order) == elements)
        << trial;
  }
  EXPECT_EQ(Counting({3, 0}).Reshape({0, 7})->shape(), (Dims{0, 7}));
}

TEST(TensorTest, ScalesFollowTheirAxis) {
  const Tensor plain = Counting({2, 3}, DType::kQint32);
  const Tensor scaled =
      *plain.WithParams({.quantization = {{{0.5, 1, 2}, {0, 1, 2}, 1}}});
  EXPECT_EQ(scaled.Transpose().params().quantization->axis, 0);
  EXPECT_EQ(scaled.Slice(1, {.step = -2})->params().quantization,
            (Quantization{{2, 0.5}, {2, 0}, 1}));
  EXPECT_EQ(scaled.Select(1, 1)->params().quantization,
            (Quantization{{1}, {1}, std::nullopt}));
  EXPECT_EQ(scaled.Select(0, 1)->params().quantization->axis, 0);
  EXPECT_EQ(scaled.Broadcast({4, 2, 3})->params().quantization->axis, 2);
  EXPECT_TRUE(
      HasStatus(scaled.Reshape({6}), Code::kInvalidArgument, "quantized"));
  EXPECT_TRUE(HasStatus(plain.WithParams({.quantization = {{{1}, {0}, 1}}}),
                        Code::kInvalidArgument, "3 of each"));
  EXPECT_TRUE(HasStatus(plain.WithParams({.time_unit = TimeUnit::kDays}),
                        Code::kInvalidArgument, "no time unit"));
}

TEST(TensorTest, OwnsItsTextAndChecksIt) {
  const std::vector<std::string_view> words = {
      "", {"a\0b", 3}, "\xc3\xa9", "ok\xc3("};
  const Tensor bytes = *Tensor::FromText(DType::kBytes, {2, 2}, words);
  EXPECT_EQ(bytes.Transpose().at<std::string_view>({1, 0}), words[1]);
  EXPECT_NE(bytes.at<std::string_view>({1, 0}).data(), words[2].data());
  EXPECT_TRUE(HasStatus(Tensor::FromText(DType::kString, {4}, words),
                        Code::kInvalidArgument,
                        "string 3 is not valid UTF-8 at byte 2"));
}

TEST(TreeTest, NamesArraysByTheirPaths) {
  const Tensor array = Counting({1});
  const Tree tree = Dict{{{"a", List{{array, None(), Tuple{{array}}}}},
                          {7, Scalar{array}},
                          {"", Dict{{{"b", array}}}}}};
  const auto arrays = Flatten(tree);
  std::vector<std::string> names;
  for (const NamedTensor& named : *arrays) names.push_back(named.name);
  EXPECT_THAT(names, testing::ElementsAre("a/0", "a/2/0", "7", "/b"));
  EXPECT_NE(tree.Find(7)->As<Scalar>(), nullptr);
  EXPECT_EQ(tree.Find("7"), nullptr);
  EXPECT_TRUE(HasStatus(Flatten(Dict{{{"a/0", array}, {"a", List{{array}}}}}),
                        Code::kInvalidArgument, "named \"a/0\""));
}

}  // namespace
}  // namespace ndwire

#include "ndwire/tensorflow.h"

#include <climits>
#include <string>

#include "ndwire/device.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

TEST(DeviceTest, NamesParseBack) {
  EXPECT_EQ(DeviceTypeName(DeviceType::kCpu), "CPU");
  EXPECT_EQ(DeviceTypeName(DeviceType::kGpu), "GPU");
  EXPECT_EQ(ParseDeviceType("CPU").value(), DeviceType::kCpu);
  EXPECT_EQ(ParseDeviceType("GPU").value(), DeviceType::kGpu);
  EXPECT_TRUE(HasStatus(ParseDeviceType("cpu"), kInvalid, "CPU and GPU"));
}

TEST(TensorFlowTest, EveryTypeHasAReferenceAndBothNamesParseBack) {
  int number = 1;
  for (; TensorFlowBaseType(number); ++number) {
    const std::string name = TensorFlowTypeName(number);
    SCOPED_TRACE(name);
    EXPECT_EQ(TensorFlowBaseType(number)->number, number);
    EXPECT_EQ(TensorFlowBaseType(number + 100)->number, number);
    EXPECT_FALSE(IsTensorFlowRefType(number));
    EXPECT_TRUE(IsTensorFlowRefType(number + 100));
    EXPECT_EQ(TensorFlowTypeName(number + 100), name + "_ref");
    EXPECT_EQ(ParseTensorFlowType(name).value(), number);
    EXPECT_EQ(ParseTensorFlowType(name + "_ref").value(), number + 100);
  }
  ASSERT_EQ(number, 35);
  // There is no gap, and no reference without a base.
  for (; number <= 100; ++number) {
    EXPECT_FALSE(TensorFlowBaseType(number)) << number;
    EXPECT_FALSE(TensorFlowBaseType(number + 100)) << number;
    EXPECT_FALSE(IsTensorFlowRefType(number + 100)) << number;
  }
}

TEST(TensorFlowTest, OtherNumbersAreInvalid) {
  EXPECT_EQ(TensorFlowTypeName(0), "INVALID");
  EXPECT_EQ(TensorFlowTypeName(100), "unknown dtype enum (100)");
  for (const int number : {INT_MIN, -1, 0, 100, 201, INT_MAX}) {
    EXPECT_TRUE(HasStatus(FromTensorFlowType(number), kInvalid, "1 to 34"));
  }
}

TEST(TensorFlowTest, ParsesNamesAndAliases) {
  const std::pair<const char*, int> cases[] = {
      {"int32", 3},     {"int32_ref", 103},  {"int64", 9},   {"int64_ref", 109},
      {"bfloat16", 14}, {"quint8_ref", 112}, {"float32", 1}, {"float64", 2},
      {"float16", 19},  {"float32_ref", 101}};
  for (const auto& [name, number] : cases) {
    EXPECT_EQ(ParseTensorFlowType(name).value(), number) << name;
  }
  for (const char* name : {"int32_ref_ref", "foo", "foo_ref", "INVALID",
                           "Int32", "_ref", "", "bytes"}) {
    EXPECT_TRUE(HasStatus(ParseTensorFlowType(name), kInvalid, "are float, "));
  }
}

TEST(TensorFlowTest, MapsOntoTheDTypeOfTheSameName) {
  for (const DTypeInfo& type : kDTypes) {
    SCOPED_TRACE(type.name);
    const absl::StatusOr<int> number = ToTensorFlowType(type.dtype);
    if (IsText(type.dtype)) {
      EXPECT_EQ(number.value(), 7);
    } else if (const auto named = ParseTensorFlowType(type.name); named.ok()) {
      EXPECT_EQ(number.value(), *named);
      EXPECT_EQ(FromTensorFlowType(*named).value(), type.dtype);
      EXPECT_EQ(FromTensorFlowType(*named + 100).value(), type.dtype);
    } else {
      EXPECT_TRUE(HasStatus(number, kInvalid, type.name));
    }
  }
  EXPECT_EQ(FromTensorFlowType(7).value(), DType::kBytes);
  EXPECT_TRUE(HasStatus(FromTensorFlowType(20), kInvalid, "resource"));
  EXPECT_TRUE(HasStatus(FromTensorFlowType(121), kInvalid, "variant_ref"));
}

constexpr bool Quantized(int number) {
  return IsQuantized(*TensorFlowBaseType(number)->dtype);
}
static_assert(Quantized(11) && Quantized(12) && Quantized(13));
static_assert(!Quantized(6) && !Quantized(4) && !Quantized(5) &&
              !Quantized(3) && !Quantized(14));

TEST(TensorFlowTest, KnowsWhichTypesAreQuantized) {
  for (const char* name : {"qint8", "quint8", "qint16", "quint16", "qint32"}) {
    EXPECT_TRUE(Quantized(ParseTensorFlowType(name).value())) << name;
  }
  for (const char* name : {"int8", "uint8", "int16", "int32", "bfloat16"}) {
    EXPECT_FALSE(Quantized(ParseTensorFlowType(name).value())) << name;
  }
}

}  // namespace
}  // namespace ndwire

#include "ndwire/dtype.h"

#include <gtest/gtest.h>

#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using enum DType;

static_assert(DTypeOf<float>() == kFloat32 && DTypeOf<double>() == kFloat64 &&
              DTypeOf<bool>() == kBool && DTypeOf<int8_t>() == kInt8 &&
              DTypeOf<uint16_t>() == kUint16 && DTypeOf<int64_t>() == kInt64);
static_assert(IsFloat(kBfloat16) && !IsFloat(kComplex64) && IsInteger(kInt4) &&
              !IsNumeric(kDatetime64) && !IsNumeric(kQint8));

TEST(DTypeTest, NamesParseBack) {
  for (const DTypeInfo& type : kDTypes) {
    EXPECT_EQ(ParseDType(type.name).value_or(kBool), type.dtype) << type.name;
  }
  EXPECT_TRUE(HasStatus(ParseDType("float33"),
                        absl::StatusCode::kInvalidArgument,
                        "\"float33\"; the valid ones are bool, int2"));
}

TEST(DTypeTest, ElementsAreWholeComponents) {
  for (const DTypeInfo& type : kDTypes) {
    EXPECT_EQ(type.size % DTypeSize(type.component), 0) << type.name;
    EXPECT_EQ(Info(type.component).component, type.component) << type.name;
    EXPECT_LE(type.bits, 8 * type.size) << type.name;
  }
}

TEST(DTypeTest, TimeUnitsParseBack) {
  EXPECT_EQ(TimeUnitName(TimeUnit::kMonths), "M");
  EXPECT_EQ(TimeUnitName(TimeUnit::kAttoseconds), "as");
  EXPECT_EQ(*ParseTimeUnit("m"), TimeUnit::kMinutes);
  EXPECT_TRUE(HasStatus(ParseTimeUnit("min"),
                        absl::StatusCode::kInvalidArgument, "h, m, s, ms"));
}

}  // namespace
}  // namespace ndwire

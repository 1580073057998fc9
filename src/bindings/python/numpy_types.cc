// NumPy's and ml_dtypes' descriptors as DTypes, and back.

#include <algorithm>
#include <array>
#include <climits>
#include <limits>
#include <string>

#include "absl/strings/str_format.h"
#include "ndwire/status.h"
#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

// What long double is on this host. ndwire has no name for the 12-byte form or
// for a pair of doubles.
constexpr int kLongDigits = std::numeric_limits<long double>::digits;
constexpr bool kLongIs80 = kLongDigits == 64 && sizeof(long double) == 16;
constexpr bool kLongIs128 = kLongDigits == 113;
constexpr bool kLongIs64 = kLongDigits == 53;

struct Builtin {
  int number;
  DType dtype;
};

// The common types come first. Of two with one DType, loading gives the first.
constexpr Builtin kBuiltins[] = {
    {NPY_FLOAT, DType::kFloat32},
    {NPY_DOUBLE, DType::kFloat64},
    {NPY_HALF, DType::kFloat16},
    {NPY_LONG, DTypeOf<npy_long>()},
    {NPY_INT, DTypeOf<npy_int>()},
    {NPY_UBYTE, DType::kUint8},
    {NPY_BOOL, DType::kBool},
    {NPY_BYTE, DType::kInt8},
    {NPY_SHORT, DType::kInt16},
    {NPY_USHORT, DType::kUint16},
    {NPY_UINT, DTypeOf<npy_uint>()},
    {NPY_ULONG, DTypeOf<npy_ulong>()},
    {NPY_LONGLONG, DType::kInt64},
    {NPY_ULONGLONG, DType::kUint64},
    {NPY_CFLOAT, DType::kComplex64},
    {NPY_CDOUBLE, DType::kComplex128},
    {NPY_DATETIME, DType::kDatetime64},
    {NPY_TIMEDELTA, DType::kTimedelta64},
    {kLongIs80 ? NPY_LONGDOUBLE : NPY_NOTYPE, DType::kFloat80},
    {kLongIs80 ? NPY_CLONGDOUBLE : NPY_NOTYPE, DType::kComplex160},
    {kLongIs128 ? NPY_LONGDOUBLE : NPY_NOTYPE, DType::kFloat128},
    {kLongIs128 ? NPY_CLONGDOUBLE : NPY_NOTYPE, DType::kComplex256},
    {kLongIs64 ? NPY_LONGDOUBLE : NPY_NOTYPE, DType::kFloat64},
    {kLongIs64 ? NPY_CLONGDOUBLE : NPY_NOTYPE, DType::kComplex128},
};

// In the order of TimeUnit.
constexpr std::array kTimeUnits = {
    NPY_FR_GENERIC, NPY_FR_Y,  NPY_FR_M,  NPY_FR_W,  NPY_FR_D,
    NPY_FR_h,       NPY_FR_m,  NPY_FR_s,  NPY_FR_ms, NPY_FR_us,
    NPY_FR_ns,      NPY_FR_ps, NPY_FR_fs, NPY_FR_as};

// By DType; filled on first use, and never freed.
std::array<nb::handle, std::size(kDTypes)> descrs;

// Null if neither NumPy nor ml_dtypes has `dtype`.
nb::handle FindDescr(DType dtype) {
  nb::handle& cached = descrs[static_cast<size_t>(dtype)];
  if (cached) return cached;
  const auto* builtin = std::ranges::find(kBuiltins, dtype, &Builtin::dtype);
  if (builtin == std::end(kBuiltins)) {
    // ndwire's names are those of ml_dtypes.
    const nb::object type = nb::getattr(nb::module_::import_("ml_dtypes"),
                                        ToStr(DTypeName(dtype)), nb::none());
    if (type.is_none()) return {};
    cached = Own(PyArray_DescrFromTypeObject(type.ptr())).release();
  } else if (builtin->number != NPY_NOTYPE) {
    cached = Own(PyArray_DescrFromType(builtin->number)).release();
  }
  return cached;
}

PyArray_DatetimeMetaData& TimeOf(nb::handle descr) {
  return reinterpret_cast<PyArray_DatetimeDTypeMetaData*>(
             PyDataType_C_METADATA(AsDescr(descr)))
      ->meta;
}

}  // namespace

DType DTypeOfDescr(nb::handle descr) {
  const int number = AsDescr(descr)->type_num;
  const auto* builtin = std::ranges::find(kBuiltins, number, &Builtin::number);
  if (builtin != std::end(kBuiltins)) return builtin->dtype;
  if (PyTypeNum_ISUSERDEF(number)) {
    // Looks among the cached ones first, so that a miss alone is slow.
    for (const bool search : {false, true}) {
      for (size_t i = 0; i < descrs.size(); ++i) {
        const DType dtype = kDTypes[i].dtype;
        const nb::handle known = search ? FindDescr(dtype) : descrs[i];
        if (known && AsDescr(known)->type_num == number) return dtype;
      }
    }
  }
  Raise(PyExc_TypeError,
        "ndwire has no type for the dtype " + Printable(ToString(descr)));
}

TypeParams TimeParamsOf(nb::handle descr) {
  const PyArray_DatetimeMetaData& time = TimeOf(descr);
  const auto unit = std::ranges::find(kTimeUnits, time.base);
  return {.time_unit = static_cast<TimeUnit>(unit - kTimeUnits.begin()),
          .time_count = static_cast<uint32_t>(time.num)};
}

nb::object ToDescr(DType dtype, const TypeParams& params) {
  const nb::handle descr = FindDescr(dtype);
  if (!descr) {
    Raise(absl::UnimplementedError(absl::StrFormat(
        "NumPy and ml_dtypes have no %s here", DTypeName(dtype))));
  }
  if (Info(dtype).kind != DTypeKind::kTime) return nb::borrow(descr);
  if (params.time_count > INT_MAX) {
    Raise(absl::UnimplementedError(
        absl::StrFormat("a tick is %d units, but NumPy allows %d",
                        params.time_count, INT_MAX)));
  }
  nb::object timed = Own(PyArray_DescrNew(AsDescr(descr)));
  TimeOf(timed) = {kTimeUnits[static_cast<size_t>(params.time_unit)],
                   static_cast<int>(params.time_count)};
  return timed;
}

nb::object NativeDescr(nb::handle descr) {
  if (PyArray_ISNBO(AsDescr(descr)->byteorder)) return nb::borrow(descr);
  return Own(PyArray_DescrNewByteorder(AsDescr(descr), NPY_NATIVE));
}

}  // namespace ndwire::python

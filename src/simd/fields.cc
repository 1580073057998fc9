#include "src/simd/fields.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/fields.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"
#include "src/simd/digits-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES

struct NoBits {
  static constexpr size_t step() { return 0; }
  HWY_INLINE void Pack(ByteVec /*digits*/, uint8_t* /*packed*/) const {}
};

// x86 shifts no single bytes. A field that does not wrap crosses into no other
// byte, so 16-bit lanes are shifted instead.
template <typename Digits>
HWY_INLINE void PackWith(const Digits digits, const uint8_t* plane,
                         size_t count, Field field, std::optional<uint8_t> fill,
                         uint8_t* packed, MissMap& misses,
                         EncoderAhead& shared) {
  const ByteVec mask = Splat(field.mask());
  const ByteVec checked = Splat(fill ? ~field.mask() : 0);
  const ByteVec expected = Splat(fill.value_or(0));
  const bool wraps = field.wraps();
  EncoderAhead ahead = shared;
  for (size_t i = 0; i < count; i += kLanes, packed += digits.step()) {
    ahead.Step(kLanes);
    const ByteVec bytes = hn::LoadU(kBytes, plane + i);
    MarkMisses(hn::Eq(hn::And(bytes, checked), expected), i, misses);
    const ByteVec kept = hn::And(bytes, mask);
    digits.Pack(
        wraps ? RotateLeft<uint8_t>(kept, -field.shift)
              : AsBytes(hn::ShiftRightSame(As<uint16_t>(kept), field.shift)),
        packed);
  }
  shared = ahead;
}

void PackField(const uint8_t* plane, size_t count, Field field,
               std::optional<uint8_t> fill, uint8_t* packed, MissMap& misses,
               EncoderAhead& ahead) {
  if (field.bits == 0) {
    PackWith(NoBits(), plane, count, field, fill, packed, misses, ahead);
  } else if (field.bits == 1) {
    PackWith(OneBit(), plane, count, field, fill, packed, misses, ahead);
  } else {
    PackWith(AnyBits(field.bits), plane, count, field, fill, packed, misses,
             ahead);
  }
  ClearPadding(packed, count, field.bits);
}

template <typename Digits>
HWY_INLINE void UnpackWith(const Digits digits, const uint8_t* packed,
                           size_t count, Field field,
                           std::optional<uint8_t> fill, uint8_t* plane,
                           ReadAhead& shared) {
  const ByteVec filled = Splat(fill.value_or(0));
  const bool wraps = field.wraps();
  ReadAhead ahead = shared;
  for (size_t i = 0; i < count; i += kLanes, packed += digits.step()) {
    ahead.Step(kLanes);
    const ByteVec digit = digits.Unpack(packed);
    const ByteVec placed =
        wraps ? RotateLeft<uint8_t>(digit, field.shift)
              : AsBytes(hn::ShiftLeftSame(As<uint16_t>(digit), field.shift));
    const ByteVec rest = fill ? filled : hn::LoadU(kBytes, plane + i);
    hn::StoreU(hn::Or(placed, rest), kBytes, plane + i);
  }
  shared = ahead;
}

void UnpackField(const uint8_t* packed, size_t count, Field field,
                 std::optional<uint8_t> fill, uint8_t* plane,
                 ReadAhead& ahead) {
  if (field.bits == 1) {
    UnpackWith(OneBit(), packed, count, field, fill, plane, ahead);
  } else {
    UnpackWith(AnyBits(field.bits), packed, count, field, fill, plane, ahead);
  }
}

#else

void PackField(const uint8_t* plane, size_t count, Field field,
               std::optional<uint8_t> fill, uint8_t* packed, MissMap& misses,
               EncoderAhead& /*ahead*/) {
  for (size_t i = 0; i < count; ++i) {
    if (field.bits > 0) WriteDigit(field.Take(plane[i]), packed, i, field.bits);
    if (fill && (plane[i] & ~field.mask()) != *fill) misses.Mark(i, 1);
  }
}

void UnpackField(const uint8_t* packed, size_t count, Field field,
                 std::optional<uint8_t> fill, uint8_t* plane,
                 ReadAhead& /*ahead*/) {
  for (size_t i = 0; i < count; ++i) {
    plane[i] = (fill ? *fill : plane[i]) |
               field.Place(ReadDigit(packed, i, field.bits));
  }
}

#endif

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(PackField);
HWY_EXPORT(UnpackField);

void PackField(const uint8_t* plane, size_t count, Field field,
               std::optional<uint8_t> fill, uint8_t* packed, MissMap& misses,
               EncoderAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(PackField)(plane, count, field, fill, packed, misses,
                                  ahead);
}

void UnpackField(const uint8_t* packed, size_t count, Field field,
                 std::optional<uint8_t> fill, uint8_t* plane,
                 ReadAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(UnpackField)(packed, count, field, fill, plane, ahead);
}

}  // namespace ndwire::simd
#endif

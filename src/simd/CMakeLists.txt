ndwire_layer(simd
  SOURCES arithmetic.cc compare.cc reduce.cc cast.cc checksum.cc copy.cc target.cc
          fields.cc join.cc levels.cc planes.cc predict.cc sparse.cc
          cells.cc changes.cc grid.cc trellis.cc
          crc32.cc dequantize.cc measure.cc quantize.cc
  USES ndwire_scalar
  PRIVATE ndwire_hwy ndwire_xxhash)

# The vector paths are AVX-512 with VBMI2 (Highway's AVX3_DL), AVX2 and NEON.
# Other processors take the baseline path.
target_compile_definitions(ndwire_simd PRIVATE HWY_WANT_AVX3_DL)
target_compile_options(ndwire_simd PRIVATE
  -include ${CMAKE_CURRENT_SOURCE_DIR}/target.h)

# xxHash picks its instructions when compiled, so it is compiled once for each.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(isa avx2 avx512f)
    add_library(ndwire_xxh3_${isa} OBJECT checksum_x86.cc)
    target_compile_options(ndwire_xxh3_${isa} PRIVATE -m${isa})
    target_link_libraries(ndwire_xxh3_${isa} PRIVATE ndwire_xxhash)
    target_sources(ndwire_simd PRIVATE $<TARGET_OBJECTS:ndwire_xxh3_${isa}>)
  endforeach()
endif()

# Nothing reads the floating-point exception flags. Knowing that, the compiler
# can vectorize loops that compare floats.
target_compile_options(ndwire_simd PRIVATE -fno-trapping-math
  $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

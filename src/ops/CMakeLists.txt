ndwire_layer(ops
  SOURCES arithmetic.cc blocks.cc compare.cc convert.cc create.cc
          elementwise.cc operands.cc plan.cc reduce.cc reduction.cc
  USES ndwire_core ndwire_simd
  PRIVATE absl::fixed_array)

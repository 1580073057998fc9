ndwire_test(ops
  SOURCES arithmetic_test.cc convert_test.cc reduce_test.cc
  USES ndwire_ops)

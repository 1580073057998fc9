ndwire_test(core
  SOURCES dtype_test.cc runtime_test.cc tensor_test.cc
  USES ndwire_core)

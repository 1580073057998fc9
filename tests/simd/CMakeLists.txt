ndwire_test(elements SOURCES cast_test.cc copy_test.cc USES ndwire_simd ndwire_core)

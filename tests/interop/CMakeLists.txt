ndwire_test(interop SOURCES safetensors_test.cc USES ndwire_interop)
ndwire_test(mappings SOURCES nd4j_test.cc tensorflow_test.cc USES ndwire_interop)
ndwire_test(flat_array SOURCES flat_array_test.cc USES io_test_support ndwire_nd4j_schema)
ndwire_test(foreign SOURCES foreign_test.cc USES io_test_support)

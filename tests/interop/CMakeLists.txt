ndwire_test(interop SOURCES safetensors_test.cc USES ndwire_interop)
ndwire_test(mappings SOURCES nd4j_test.cc tensorflow_test.cc USES ndwire_interop)

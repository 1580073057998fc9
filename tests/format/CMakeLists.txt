ndwire_test(format SOURCES chunk_grid_test.cc USES ndwire_format)

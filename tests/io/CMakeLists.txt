ndwire_test(io
  SOURCES delta_test.cc damage_test.cc files_test.cc forged_test.cc golden_test.cc
    pipeline_test.cc round_trip_test.cc support.cc writer_test.cc
  USES ndwire_interop ndwire_schema ndwire_xxhash)

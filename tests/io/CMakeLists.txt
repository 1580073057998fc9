add_library(io_test_support STATIC support.cc)
target_include_directories(io_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(io_test_support PRIVATE -O1)
target_link_libraries(io_test_support PUBLIC ndwire_flags ndwire_interop GTest::gmock)

ndwire_test(io
  SOURCES delta_test.cc damage_test.cc files_test.cc forged_test.cc golden_test.cc
    pipeline_test.cc round_trip_test.cc writer_test.cc
    editor_test.cc lossy_test.cc
  USES io_test_support ndwire_schema ndwire_xxhash)

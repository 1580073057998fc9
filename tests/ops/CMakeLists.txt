ndwire_test(ops
  SOURCES arithmetic_test.cc convert_test.cc reduce_test.cc
  USES ndwire_ops)

add_executable(ops_benchmark ops_benchmark.cc)
target_link_libraries(ops_benchmark PRIVATE
  ndwire_flags ndwire_ops benchmark::benchmark)

ndwire_test(network
  SOURCES message_test.cc stream_test.cc
  USES io_test_support)

add_executable(message_benchmark message_benchmark.cc)
target_link_libraries(message_benchmark PRIVATE
  ndwire_flags ndwire::ndwire benchmark::benchmark)

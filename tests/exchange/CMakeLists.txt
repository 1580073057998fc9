ndwire_test(exchange
  SOURCES exchange_test.cc ../codec/samples.cc ../io/support.cc
  USES ndwire_interop)

ndwire_layer(codec
  SOURCES codec.cc zstd.cc
  USES ndwire_core ndwire_simd
  PRIVATE ndwire_zstd)

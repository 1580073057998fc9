ndwire_test(codec
  SOURCES codec_test.cc lossless_test.cc planes_test.cc reference_decoder.cc
    samples.cc
    delta_test.cc reference_delta.cc
    blocks_test.cc
  USES ndwire_codec ndwire_zstd)
ndwire_test(grid
  SOURCES grid_test.cc reference_decoder.cc reference_grid.cc
  USES ndwire_codec ndwire_zstd)

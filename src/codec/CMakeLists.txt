ndwire_layer(codec
  SOURCES alignment.cc codec.cc lossless_decoder.cc lossless_encoder.cc
          method_writers.cc plane_code.cc plane_decoder.cc plane_encoder.cc plane_planner.cc
          prefix_code.cc sample.cc spec.cc zstd.cc
          delta_decoder.cc delta_encoder.cc delta_parts.cc delta_planner.cc
          bulk.cc grid_decoder.cc grid_encoder.cc grid_survey.cc grid_writer.cc
          block_parts.cc blocks.cc lossy.cc minmax8.cc
  USES ndwire_core ndwire_simd
  PRIVATE ndwire_zstd)

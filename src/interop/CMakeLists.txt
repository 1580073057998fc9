ndwire_layer(interop
  SOURCES convert.cc open.cc
          nd4j/shape_info.cc tensorflow/device.cc tensorflow/types.cc
          safetensors/archive.cc safetensors/contents.cc safetensors/folder.cc
          safetensors/format.cc safetensors/open.cc safetensors/parse.cc
          safetensors/plan.cc safetensors/write.cc
  USES ndwire_io
  PRIVATE absl::flat_hash_map absl::int128 nlohmann_json::nlohmann_json
          simdjson::simdjson)

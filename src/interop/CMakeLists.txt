ndwire_layer(interop
  SOURCES
    contents.cc convert.cc formats.cc list_archive.cc open.cc payloads.cc
    packed.cc raw_array.cc scattered_text.cc side_files.cc window.cc
    json.cc
    gguf/blocks.cc gguf/header.cc gguf/open.cc gguf/values.cc gguf/write.cc
    npy/header.cc npy/items.cc npy/literal.cc npy/open.cc npy/padded_text.cc
    npy/archive.cc npy/plan.cc npy/write.cc
    torch/numpy_values.cc torch/open.cc torch/pickle.cc torch/tensors.cc
    torch/shards.cc torch/tree.cc
    nd4j/binary.cc nd4j/flat_array.cc nd4j/flat_table.cc nd4j/flat_writer.cc
    nd4j/graph.cc nd4j/shape_info.cc
    tensorflow/device.cc tensorflow/types.cc
    safetensors/contents.cc safetensors/folder.cc safetensors/format.cc
    safetensors/open.cc safetensors/parse.cc safetensors/plan.cc
    safetensors/write.cc
  USES ndwire_io absl::flat_hash_map
  PRIVATE absl::int128 nlohmann_json::nlohmann_json
          simdjson::simdjson)

if(NDWIRE_WITH_ZIP)
  target_sources(ndwire_interop PRIVATE
    zip/entry.cc zip/inflate.cc zip/read.cc zip/write.cc)
  target_link_libraries(ndwire_interop PRIVATE ndwire_zip)
else()
  target_sources(ndwire_interop PRIVATE zip/absent.cc)
endif()

include(schemas.cmake)

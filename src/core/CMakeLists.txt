ndwire_layer(core
  SOURCES allocator.cc device.cc dtype.cc layout.cc status.cc tensor.cc tensor_views.cc
          threads.cc tree.cc
  USES ndwire_scalar absl::flat_hash_set absl::function_ref absl::str_format
  PRIVATE Threads::Threads simdjson::simdjson)

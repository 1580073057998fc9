set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(headers)
foreach(name array index strings tree)
  set(schema ${PROJECT_SOURCE_DIR}/schema/${name}.fbs)
  set(header ${generated}/schema/${name}_generated.h)
  add_custom_command(OUTPUT ${header}
    COMMAND ${NDWIRE_FLATC} --cpp --scoped-enums -o ${generated}/schema ${schema}
    DEPENDS ${NDWIRE_FLATC} ${schema}
    VERBATIM)
  list(APPEND headers ${header})
endforeach()

# The generated code, for this layer and its tests alone.
add_library(ndwire_schema INTERFACE ${headers})
target_include_directories(ndwire_schema SYSTEM INTERFACE ${generated})
target_link_libraries(ndwire_schema INTERFACE ndwire_flatbuffers)

ndwire_layer(format
  SOURCES block_layout.cc chunk_grid.cc descriptor.cc descriptor_parser.cc frame.cc index.cc
    strings_frame.cc tree_frame.cc wrong_base.cc
    index_chain.cc tree_edits.cc plain_descriptor.cc
  USES ndwire_codec
  PRIVATE $<BUILD_INTERFACE:ndwire_schema> absl::flat_hash_map absl::flat_hash_set)

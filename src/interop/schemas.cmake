# The code generated from the schemas of foreign formats, and what needs it.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schemas ${PROJECT_SOURCE_DIR}/schema)
file(MAKE_DIRECTORY ${generated}/schema)

add_custom_command(OUTPUT ${generated}/schema/nd4j_generated.h
  COMMAND ${NDWIRE_FLATC} --cpp --scoped-enums -o ${generated}/schema
          ${schemas}/nd4j.fbs
  DEPENDS ${NDWIRE_FLATC} ${schemas}/nd4j.fbs
  VERBATIM)
add_library(ndwire_nd4j_schema INTERFACE ${generated}/schema/nd4j_generated.h)
target_include_directories(ndwire_nd4j_schema SYSTEM INTERFACE ${generated})
target_link_libraries(ndwire_nd4j_schema INTERFACE ndwire_flatbuffers)
target_link_libraries(ndwire_interop PRIVATE $<BUILD_INTERFACE:ndwire_nd4j_schema>)

if(NDWIRE_WITH_PROTOBUF)
  add_library(ndwire_protos STATIC)
  foreach(name onnx tensorflow)
    set(code ${generated}/schema/${name}.pb)
    add_custom_command(OUTPUT ${code}.cc ${code}.h
      COMMAND ${NDWIRE_PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated}
              ${schemas}/${name}.proto
      DEPENDS ${NDWIRE_PROTOC} ${schemas}/${name}.proto
      VERBATIM)
    target_sources(ndwire_protos PRIVATE ${code}.cc)
  endforeach()
  target_include_directories(ndwire_protos SYSTEM PUBLIC
    $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(ndwire_protos PUBLIC ndwire_protobuf)

  target_sources(ndwire_interop PRIVATE
    onnx/model.cc onnx/tensor_file.cc onnx/tensors.cc
    proto/fields.cc proto/lists.cc proto/write.cc
    tensorflow/tensor_proto.cc)
  target_link_libraries(ndwire_interop PRIVATE ndwire_protos)
  set_source_files_properties(formats.cc PROPERTIES
    COMPILE_DEFINITIONS NDWIRE_WITH_PROTOBUF)
endif()

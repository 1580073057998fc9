find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(ndwire_python NOMINSIZE PROTECT_STACK NB_SUPPRESS_WARNINGS
  codes.cc converting.cc delta.cc devices.cc editing.cc opened.cc streams.cc
  arrays.cc dlpack.cc errors.cc from_tree.cc module.cc numpy_arrays.cc
  numpy_padded.cc numpy_text.cc numpy_types.cc ops.cc ops_arguments.cc
  options.cc reading.cc to_tree.cc whole_tree.cc writing.cc)
target_link_libraries(ndwire_python PRIVATE
  ndwire::ndwire ndwire_flags Python::NumPy absl::flat_hash_map absl::str_format)
target_compile_definitions(ndwire_python PRIVATE
  NDWIRE_VERSION="${PROJECT_VERSION}")

# As for a layer, the include path holds this folder alone.
set(root ${PROJECT_BINARY_DIR}/layers/python)
file(MAKE_DIRECTORY ${root}/src/bindings)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/src/bindings/python SYMBOLIC)
target_include_directories(ndwire_python PRIVATE ${root})

# Two copies of Abseil in one process clash, so nothing else is exported.
if(APPLE)
  target_link_options(ndwire_python PRIVATE LINKER:-exported_symbol,_PyInit__native)
else()
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__native; local: *; };\n")
  target_link_options(ndwire_python PRIVATE LINKER:--version-script=${exports})
endif()

# The package can be imported from BUILD/python without being installed.
set(package ${PROJECT_BINARY_DIR}/python/ndwire)
set_target_properties(ndwire_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS ndwire/*.py)
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS ndwire_python LIBRARY DESTINATION ndwire COMPONENT python)
endif()

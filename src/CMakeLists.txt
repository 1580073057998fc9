add_library(ndwire_public INTERFACE)
target_include_directories(ndwire_public INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ndwire_public INTERFACE cxx_std_20)
target_link_libraries(ndwire_public INTERFACE
  absl::inlined_vector absl::status absl::statusor absl::strings)

# For the project's own code only. Contraction is off so that every compiler
# and instruction set rounds alike.
add_library(ndwire_flags INTERFACE)
target_compile_options(ndwire_flags INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -ffp-contract=off
  $<$<BOOL:${NDWIRE_WERROR}>:-Werror>)

# Defines ndwire_NAME for the calling folder. A layer's include path holds a
# link to its own folder alone, so "src/OTHER/..." is found only if OTHER is
# among the layers it uses: a wrong-way include does not compile.
function(ndwire_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root}/src)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/src/${name} SYMBOLIC)
  if(arg_SOURCES)
    add_library(ndwire_${name} STATIC ${arg_SOURCES})
    target_link_libraries(ndwire_${name} PRIVATE ndwire_flags ${arg_PRIVATE})
    set(scope PUBLIC)
  else()
    add_library(ndwire_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(ndwire_${name} ${scope} $<BUILD_INTERFACE:${root}>)
  target_link_libraries(ndwire_${name} ${scope} ndwire_public ${arg_USES})
endfunction()

foreach(layer scalar core simd codec format io ops interop cuda)
  add_subdirectory(${layer})
endforeach()

# What users link: the public headers, and none of the layers' own.
add_library(ndwire INTERFACE)
add_library(ndwire::ndwire ALIAS ndwire)
target_link_libraries(ndwire INTERFACE
  ndwire_public $<LINK_ONLY:ndwire_interop> $<LINK_ONLY:ndwire_ops>)

if(NDWIRE_CUDA)
  target_link_libraries(ndwire INTERFACE
    $<LINK_ONLY:$<LINK_LIBRARY:WHOLE_ARCHIVE,ndwire_cuda_device>>)
endif()

if(NDWIRE_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()

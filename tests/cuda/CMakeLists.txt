# The tests, for both programs below.
add_library(gpu_tests OBJECT decode_test.cc gpu_test.cc io_test.cc ops_test.cc
  ../codec/samples.cc)
target_include_directories(gpu_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(gpu_tests PRIVATE -O1)
target_link_libraries(gpu_tests PUBLIC
  ndwire_flags ndwire_cuda ndwire_interop GTest::gmock)

# The kernels and the runtime's callers, compiled for the CPU.
set(cuda ${PROJECT_SOURCE_DIR}/src/cuda)
set(kernels ${cuda}/kernels/codec.cu ${cuda}/kernels/ops.cu)
set_source_files_properties(${kernels} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-O1;-fno-strict-aliasing")
add_library(cuda_stand_in OBJECT
  stand_in/stand_in.cc ${cuda}/install.cc ${cuda}/runtime.cc ${kernels})
target_include_directories(cuda_stand_in BEFORE PUBLIC stand_in)
target_link_libraries(cuda_stand_in PUBLIC ndwire_flags ndwire_cuda)

ndwire_test(cuda_stand_in
  SOURCES stand_in_test.cc
  USES gpu_tests cuda_stand_in)
ndwire_test(device SOURCES device_test.cc USES ndwire::ndwire)

if(NDWIRE_CUDA)
  ndwire_test(gpu USES gpu_tests ndwire::ndwire)
  set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED +\\] 0 tests")
endif()

# The Python package on the stand-in, in BUILD/python-stand-in.
if(NDWIRE_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  set(package ${PROJECT_BINARY_DIR}/python-stand-in/ndwire)
  add_library(ndwire_python_stand_in MODULE EXCLUDE_FROM_ALL
    $<TARGET_OBJECTS:ndwire_python>)
  get_target_property(libraries ndwire_python LINK_LIBRARIES)
  list(REMOVE_ITEM libraries ndwire::ndwire)
  target_link_libraries(ndwire_python_stand_in PRIVATE
    ${libraries} cuda_stand_in ndwire_interop)
  target_link_options(ndwire_python_stand_in PRIVATE
    $<TARGET_PROPERTY:ndwire_python,LINK_OPTIONS>)
  set_target_properties(ndwire_python_stand_in PROPERTIES
    PREFIX "" OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
  add_custom_command(TARGET ndwire_python_stand_in POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
    COMMAND sh -c "ln -sf \"$0\"/*.py \"$1\""
            ${PROJECT_SOURCE_DIR}/src/bindings/python/ndwire ${package}
    VERBATIM)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/tools/gpu ${PROJECT_BINARY_DIR}/tools/gpu)

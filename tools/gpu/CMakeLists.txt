add_library(gpu_benchmark_parts OBJECT benchmark.cc codecs.cc ops.cc)
target_include_directories(gpu_benchmark_parts PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(gpu_benchmark_parts PRIVATE -O1)
target_link_libraries(gpu_benchmark_parts PUBLIC
  ndwire_flags ndwire_cuda ndwire_interop)

# On the stand-in its checks count, and its figures do not.
add_executable(gpu_benchmark_stand_in)
target_link_libraries(gpu_benchmark_stand_in gpu_benchmark_parts cuda_stand_in)
add_test(NAME gpu_benchmark_stand_in
  COMMAND gpu_benchmark_stand_in check ${CMAKE_CURRENT_BINARY_DIR})

if(NDWIRE_CUDA)
  add_executable(gpu_benchmark)
  target_link_libraries(gpu_benchmark gpu_benchmark_parts ndwire::ndwire)
endif()

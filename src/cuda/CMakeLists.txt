# The host's side, which needs no toolkit. The tests run it on a stand-in.
ndwire_layer(cuda
  SOURCES copy.cc decode_batch.cc encode.cc forms.cc load.cc map.cc reduce.cc
          stage.cc transform.cc
  USES ndwire_io ndwire_ops)
set_target_properties(ndwire_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
if(NOT NDWIRE_CUDA)
  return()
endif()

# CMake 3.25.1 fails to find CUDA 13, and cannot ask nvcc for C++20.
find_program(NDWIRE_NVCC nvcc REQUIRED
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
  PATHS /usr/local/cuda PATH_SUFFIXES bin)
file(REAL_PATH ${NDWIRE_NVCC} nvcc)
cmake_path(SET toolkit NORMALIZE ${nvcc}/../..)
set(folders ${toolkit} ${toolkit}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
find_path(NDWIRE_CUDA_INCLUDE cuda_runtime_api.h REQUIRED
  HINTS ${folders} PATH_SUFFIXES include)
find_library(NDWIRE_CUDART cudart_static REQUIRED
  HINTS ${folders} PATH_SUFFIXES lib lib64)
find_package(Threads REQUIRED)

set(NDWIRE_CUDA_ARCHITECTURES 80 90 CACHE STRING
  "Compute capabilities to compile for; the last also as PTX")
set(flags -std=c++20 -O3 --expt-relaxed-constexpr --fmad=false
  -ccbin ${CMAKE_CXX_COMPILER} -Xcompiler=-fPIC,-fvisibility=hidden
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
  $<$<BOOL:${NDWIRE_WERROR}>:--Werror=all-warnings>)
foreach(number ${NDWIRE_CUDA_ARCHITECTURES})
  list(APPEND flags -gencode=arch=compute_${number},code=sm_${number})
endforeach()
list(GET NDWIRE_CUDA_ARCHITECTURES -1 newest)
list(APPEND flags -gencode=arch=compute_${newest},code=compute_${newest})

set(includes $<TARGET_PROPERTY:ndwire_cuda,INCLUDE_DIRECTORIES>)
set(objects)
foreach(name codec ops)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${name}.cu)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${NDWIRE_NVCC} ${flags}
            "-I$<JOIN:${includes},;-I>" -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND objects ${object})
endforeach()

# Linked whole, because nothing calls into install.cc.
add_library(ndwire_cuda_device STATIC install.cc runtime.cc ${objects})
target_include_directories(ndwire_cuda_device SYSTEM PRIVATE ${NDWIRE_CUDA_INCLUDE})
target_link_libraries(ndwire_cuda_device PRIVATE
  ndwire_flags ndwire_cuda ${NDWIRE_CUDART} Threads::Threads ${CMAKE_DL_LIBS} rt)

# npz is any zip file, so also PyTorch's; torch is its format from before zip.
set(targets ndw safetensors npy npz torch gguf nd4j samediff nd4j-binary subscripts)
if(NDWIRE_WITH_PROTOBUF)
  list(APPEND targets onnx onnx-tensor tensorflow)
endif()
if(NOT NDWIRE_WITH_ZIP)
  list(REMOVE_ITEM targets npz)
endif()

add_library(fuzz_exercise STATIC
  exercise.cc ${PROJECT_SOURCE_DIR}/tools/cli/selection.cc)
target_include_directories(fuzz_exercise PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(fuzz_exercise PUBLIC
  NDWIRE_SEEDS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
target_link_libraries(fuzz_exercise PUBLIC ndwire_flags ndwire_interop)

list(JOIN targets "," joined)
ndwire_test(fuzz_replay SOURCES replay_test.cc USES fuzz_exercise io_test_support)
target_compile_definitions(fuzz_replay_test PRIVATE NDWIRE_FUZZ_TARGETS="${joined}")

# Built with the preset "fuzz" only, since they need clang's libFuzzer.
add_custom_target(fuzzers)
foreach(target ${targets})
  add_executable(fuzz-${target} EXCLUDE_FROM_ALL target.cc)
  target_compile_definitions(fuzz-${target} PRIVATE NDWIRE_FUZZ_TARGET="${target}")
  target_link_libraries(fuzz-${target} PRIVATE fuzz_exercise)
  target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz-${target} PROPERTIES
    OUTPUT_NAME ${target} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
  # clang-tidy checks a file once for each command that compiles it.
  if(NOT target STREQUAL ndw)
    set_target_properties(fuzz-${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  add_dependencies(fuzzers fuzz-${target})
endforeach()

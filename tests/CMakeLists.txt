# Defines the test program NAME_test for the calling folder.
function(ndwire_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name}_test PRIVATE
    NDWIRE_GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
  # Optimizing GoogleTest's macros takes longer than it saves.
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE
    ndwire_flags ${arg_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

foreach(folder core simd codec format io network ops interop exchange fuzz)
  add_subdirectory(${folder})
endforeach()
# As is every host of a GPU.
if(CMAKE_CXX_BYTE_ORDER STREQUAL LITTLE_ENDIAN AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_subdirectory(cuda)
endif()

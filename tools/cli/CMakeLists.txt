add_executable(ndwire_cli
  base.cc cat.cc edit.cc print_tensor.cc selection.cc
  convert.cc diff.cc interrupt.cc list.cc main.cc progress_bar.cc report.cc verify.cc)
set_target_properties(ndwire_cli PROPERTIES OUTPUT_NAME ndwire)
target_include_directories(ndwire_cli PRIVATE .)
target_compile_definitions(ndwire_cli PRIVATE NDWIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ndwire_cli PRIVATE ndwire::ndwire ndwire_flags
  absl::str_format absl::time CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimizing the argument parser would double the time that it takes to compile.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)

if(SKBUILD)
  # Only inside the package does it know the way to the wheel's libraries.
  install(TARGETS ndwire_cli DESTINATION ndwire/bin COMPONENT python)
  install(FILES ../package/_ndwire_command.py DESTINATION . COMPONENT python)
elseif(PROJECT_IS_TOP_LEVEL)
  install(TARGETS ndwire_cli)
endif()

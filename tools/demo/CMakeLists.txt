add_executable(ndwire_sample EXCLUDE_FROM_ALL sample.cc)
target_link_libraries(ndwire_sample PRIVATE ndwire::ndwire ndwire_flags)

# python/tilework in the build folder: real copies, so that the folder works wherever it is moved.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
set(package ${PROJECT_BINARY_DIR}/python/tilework)

file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI ${native_sources})
set_target_properties(_native PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/../..")
target_include_directories(_native SYSTEM PRIVATE third_party)
target_link_libraries(_native PRIVATE tilework tilework_io m Threads::Threads)

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS python/tilework/*.py python/tilework/*.pyi)
add_custom_command(OUTPUT python.stamp
  COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different
    ${PROJECT_SOURCE_DIR}/python/tilework ${package}
  COMMAND ${CMAKE_COMMAND} -E touch python.stamp
  DEPENDS ${package_files})
add_custom_target(python_package ALL DEPENDS python.stamp)

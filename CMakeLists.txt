cmake_minimum_required(VERSION 3.26)
project(tilework VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Batched factorizations, matrix products and graph reachability for CPUs and GPUs")

set(TILEWORK_TARGET all CACHE STRING
  "What to build for: all, native, none for every processor alone, or one GPU, such as h100 or 8.6")
option(TILEWORK_CUDA "Build the GPU kernels if nvcc is found" ON)
option(TILEWORK_PYTHON "Build the Python package" ON)
option(TILEWORK_DEVELOPER "Build the C tests and the benchmark against peers" ON)
option(TILEWORK_SANITIZE "Check addresses and undefined behaviour at run time" OFF)
option(TILEWORK_FUZZ "Build the fuzzers, with the sanitizers; this needs Clang" OFF)
set(TILEWORK_BUNDLE_FROM "" CACHE PATH "The conda environment whose libgomp goes into a wheel")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Everything finds the library beside itself, so the build folder can be moved.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

include_directories(include src)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
# Plain -std=c11 gives no fused multiply-add. Fast-math would break the NaN and subnormal promises.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=fast;-fno-math-errno>")
if(TILEWORK_SANITIZE OR TILEWORK_FUZZ)
  set(checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(${checks} $<$<BOOL:${TILEWORK_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(${checks})
  add_compile_options(-funsigned-char) # as on Arm, so that the tests meet both kinds
  # Checks of pointers that the address sanitizer repeats would keep vectors out of registers.
  set(kernel_checks
    -O2 -fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size,pointer-overflow)
endif()
if(TILEWORK_FUZZ) # the fuzzers reach no kernel, and Clang takes minutes to instrument them
  set(kernel_checks -O0 -fno-sanitize=all)
endif()

include(cmake/targets.cmake)
include(cmake/library.cmake)
include(cmake/programs.cmake)
if(TILEWORK_PYTHON)
  include(cmake/python.cmake)
endif()
include(cmake/install.cmake)
if(TILEWORK_BUNDLE_FROM)
  include(cmake/bundle.cmake)
endif()
if(TILEWORK_DEVELOPER)
  include(cmake/developer.cmake)
endif()

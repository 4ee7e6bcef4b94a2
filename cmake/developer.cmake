# The tests of the C interface, and the command line again with the peers in its benchmark.
enable_testing()
add_executable(test_interface tests/c/test_interface.c)
target_link_libraries(test_interface PRIVATE tilework m)
add_test(NAME interface COMMAND test_interface)

add_executable(tilework-peers EXCLUDE_FROM_ALL bench/contenders.c)
target_link_libraries(tilework-peers PRIVATE tilework_commands)

if(TARGET CUDA::cudart_static)
  add_executable(test_gpu tests/c/test_gpu.c)
  target_link_libraries(test_gpu PRIVATE tilework CUDA::cudart_static m)
  add_test(NAME gpu COMMAND test_gpu)
  set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET CUDA::cusolver)
  target_sources(tilework-peers PRIVATE bench/peer_cusolver.c)
  target_compile_definitions(tilework-peers PRIVATE TW_WITH_CUSOLVER)
  target_link_libraries(tilework-peers PRIVATE CUDA::cusolver)
endif()

# Linked statically, so that the benchmark runs on a machine without MKL.
find_path(MKL_INCLUDE mkl.h PATH_SUFFIXES mkl)
find_library(MKL_CORE libmkl_core.a)
if(MKL_INCLUDE AND MKL_CORE)
  cmake_path(GET MKL_CORE PARENT_PATH mkl)
  target_sources(tilework-peers PRIVATE bench/peer_mkl.c)
  target_compile_definitions(tilework-peers PRIVATE TW_WITH_MKL)
  target_include_directories(tilework-peers SYSTEM PRIVATE ${MKL_INCLUDE})
  target_link_libraries(tilework-peers PRIVATE ${CMAKE_DL_LIBS}
    "$<LINK_GROUP:RESCAN,${mkl}/libmkl_intel_lp64.a,${mkl}/libmkl_sequential.a,${MKL_CORE}>")
  target_link_options(tilework-peers PRIVATE -s LINKER:--gc-sections)
endif()

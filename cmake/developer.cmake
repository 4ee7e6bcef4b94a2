# The tests of the C interface, the examples, and the command line again with the peers in its benchmark.
enable_testing()
foreach(name interface table pointers sparse graph gemm program)
  add_executable(test_${name} tests/c/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE tilework m)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

# Within a program it comes before a sanitizer's allocator, as it does when it is preloaded.
add_library(failing_allocator SHARED tests/c/failing_allocator.c)
add_executable(test_faults tests/c/test_faults.c tests/c/failing_allocator.c)
set_source_files_properties(tests/c/failing_allocator.c
  PROPERTIES COMPILE_OPTIONS "-fvisibility=default;-fno-sanitize=all")
target_link_libraries(failing_allocator PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(test_faults PRIVATE tilework ${CMAKE_DL_LIBS})
add_test(NAME faults COMMAND test_faults)

add_executable(minimal examples/minimal.c)
target_link_libraries(minimal PRIVATE tilework)
add_test(NAME minimal COMMAND minimal)

add_executable(tilework-peers EXCLUDE_FROM_ALL bench/peers/contenders.c)
target_link_libraries(tilework-peers PRIVATE tilework_commands)

if(has_cuda)
  add_executable(test_gpu tests/c/test_gpu.c)
  target_link_libraries(test_gpu PRIVATE tilework CUDA::cudart_static m)
  add_test(NAME gpu COMMAND test_gpu)
  add_executable(test_gpu_spectral tests/c/test_gpu_spectral.c)
  target_link_libraries(test_gpu_spectral PRIVATE tilework m)
  add_test(NAME gpu_spectral COMMAND test_gpu_spectral)
  add_executable(test_device tests/c/test_device.cu)
  add_test(NAME device COMMAND test_device)
  add_executable(reactions examples/reactions.cu)
  add_test(NAME reactions COMMAND reactions)
  set_target_properties(test_device reactions PROPERTIES CUDA_STANDARD 17)
  set_tests_properties(gpu gpu_spectral device reactions PROPERTIES SKIP_RETURN_CODE 77)

  # The archive's file is named, since its target would bring the real runtime with it.
  add_executable(test_machines tests/c/test_machines.c tests/c/stand_in_runtime.c)
  target_include_directories(test_machines SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(test_machines PRIVATE $<TARGET_FILE:tilework_static> ${system_libraries})
  add_dependencies(test_machines tilework_static)
  add_test(NAME machines COMMAND test_machines)
  foreach(family sparse graph) # for a machine with a GPU
    add_executable(test_${family}_without_pools tests/c/test_${family}.c tests/c/without_pools.c)
    target_link_libraries(test_${family}_without_pools PRIVATE tilework_static)
    target_link_options(test_${family}_without_pools PRIVATE LINKER:--wrap=cudaDeviceGetAttribute)
  endforeach()
endif()

if(has_cuda AND TARGET CUDA::cusolver AND TARGET CUDA::cublas AND TARGET CUDA::cusparse)
  target_sources(tilework-peers
    PRIVATE bench/peers/cublas.c bench/peers/cusolver.c bench/peers/cusolverdx.c bench/peers/cusparse.c
            bench/peers/pointers.c)
  target_compile_definitions(tilework-peers PRIVATE TW_WITH_NVIDIA)
  target_link_libraries(tilework-peers
    PRIVATE CUDA::cublas CUDA::cusolver CUDA::cusparse CUDA::cudart_static)

  find_library(MATHDX libmathdx.so.0 HINTS ${Python_SITELIB}/nvidia/cu13/lib)
  if(MATHDX AND Python_FOUND AND TARGET CUDA::nvJitLink)
    add_custom_command(OUTPUT cusolverdx/built
      COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/bench/peers/cusolverdx_cubins.py ${MATHDX}
        $<TARGET_FILE:CUDA::nvJitLink> ${CMAKE_CUDA_COMPILER} cusolverdx
      COMMAND ${CMAKE_COMMAND} -E touch cusolverdx/built
      DEPENDS bench/peers/cusolverdx_cubins.py bench/peers/cusolverdx.cu
              bench/peers/cusolverdx_spectral.cu)
    target_sources(tilework-peers PRIVATE ${PROJECT_BINARY_DIR}/cusolverdx/built)
  endif()
endif()

# Linked statically, so that the benchmark runs on a machine without MKL.
find_path(MKL_INCLUDE mkl.h PATH_SUFFIXES mkl)
find_library(MKL_CORE libmkl_core.a)
if(MKL_INCLUDE AND MKL_CORE)
  cmake_path(GET MKL_CORE PARENT_PATH mkl)
  target_sources(tilework-peers PRIVATE bench/peers/mkl.c bench/peers/mkl_sparse.c)
  target_compile_definitions(tilework-peers PRIVATE TW_WITH_MKL)
  target_include_directories(tilework-peers SYSTEM PRIVATE ${MKL_INCLUDE})
  target_link_libraries(tilework-peers PRIVATE ${CMAKE_DL_LIBS}
    "$<LINK_GROUP:RESCAN,${mkl}/libmkl_intel_lp64.a,${mkl}/libmkl_sequential.a,${MKL_CORE}>")
  target_link_options(tilework-peers PRIVATE -s LINKER:--gc-sections)
endif()

# Other builds only compile the fuzzers, so that they are kept in step.
function(add_fuzzer name source format extension)
  if(TILEWORK_FUZZ)
    add_executable(fuzz_${name} tests/fuzz/${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT tests/fuzz/${source})
  endif()
  target_compile_definitions(fuzz_${name}
    PRIVATE FUZZED_FORMAT=${format} FUZZED_EXTENSION="${extension}")
  target_link_libraries(fuzz_${name} PRIVATE tilework_io)
endfunction()
add_fuzzer(npy fuzz_array.c TWI_NPY .npy)
add_fuzzer(batch_text fuzz_array.c TWI_BATCH_TEXT .txt)
add_fuzzer(table fuzz_array.c TWI_CSV .csv)
add_fuzzer(matrix_market fuzz_array.c TWI_MATRIX_MARKET .mtx)
add_fuzzer(block_binary fuzz_array.c TWI_BLOCKS .blk)
add_fuzzer(npz fuzz_array.c TWI_NPZ .npz)
add_fuzzer(octave fuzz_array.c TWI_OCTAVE .mat)
add_fuzzer(edge_list fuzz_graph.c TWI_EDGES .txt)
add_fuzzer(dimacs fuzz_graph.c TWI_DIMACS .gr)

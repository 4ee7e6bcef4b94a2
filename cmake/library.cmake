# libtilework.so: the core, the CPU kernels for each instruction set, and the GPU kernels.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c src/*.cu)
list(FILTER sources EXCLUDE REGEX "^src/io/|runtime_absent")

# Moves the sources that match from `sources` to a list of their own.
macro(take_sources list pattern)
  set(${list} ${sources})
  list(FILTER ${list} INCLUDE REGEX "${pattern}")
  list(FILTER sources EXCLUDE REGEX "${pattern}")
endmacro()

# Vector sources are compiled for each instruction set and type, integer sources for each
# instruction set, and typed GPU sources for each type. The large decompositions work in f64
# or c128.
take_sources(double_sources "batched/spectral/cpu/")
take_sources(double_gpu_sources "batched/spectral/gpu/")
take_sources(vector_sources "batched/.*/cpu/|fuse/cpu/|gemm/cpu/(dots|packed|small)|sparse/cpu/float_")
take_sources(integer_sources
  "sparse/cpu/(dense|integer_blocks|symbolic)|boolean/cpu/(bits|product)|graph/cpu/reach")
take_sources(typed_gpu_sources "batched/.*/gpu/|fuse/gpu/.*cu$")
take_sources(gpu_sources "/gpu/|^src/cuda/")

# These have no complex builds. Fused functions and scaling treat a complex number as two reals.
string(JOIN "|" real_only "^src/(sparse|fuse)/" qr/gpu/items "cholesky/gpu/(columns|panels)"
  lu/gpu/unpivoted triangular/gpu/left_looking)

set(types f32 f64 c64 c128)
set(traits_of_f32 TWI_BITS=32 TWI_COMPLEX=0)
set(traits_of_f64 TWI_BITS=64 TWI_COMPLEX=0)
set(traits_of_c64 TWI_BITS=32 TWI_COMPLEX=1)
set(traits_of_c128 TWI_BITS=64 TWI_COMPLEX=1)

add_library(tilework SHARED ${sources})
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(tilework PROPERTIES LINKER_LANGUAGE C LINK_DEPENDS ${exports})
target_link_options(tilework PRIVATE LINKER:--version-script=${exports})
find_package(Threads REQUIRED)
target_link_libraries(tilework PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})

find_package(OpenMP COMPONENTS C)
if(OpenMP_C_FOUND)
  target_link_libraries(tilework PRIVATE OpenMP::OpenMP_C)
else()
  message(WARNING "This compiler has no OpenMP: CPU calls will use one thread")
endif()

macro(add_kernels name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(tilework PRIVATE ${name})
  list(APPEND kernel_targets ${name})
endmacro()

macro(add_typed_kernels name type isa)
  set(own ${ARGN})
  if(${type} MATCHES "^c")
    list(FILTER own EXCLUDE REGEX "${real_only}")
  endif()
  add_kernels(${name} ${own})
  target_compile_definitions(${name} PRIVATE TWI_TYPE=${type} TWI_ISA=${isa} ${traits_of_${type}})
endmacro()

if(has_cuda)
  add_kernels(gpu ${gpu_sources})
  include(cmake/nvrtc_headers.cmake)
  foreach(type IN LISTS types)
    add_typed_kernels(gpu_${type} ${type} gpu ${typed_gpu_sources})
  endforeach()
  target_sources(gpu_f64 PRIVATE ${double_gpu_sources})
  target_sources(gpu_c128 PRIVATE ${double_gpu_sources})
  set(compression -Xfatbin=-compress-all)
  # It is slow, and so only for what is distributed.
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8 AND target STREQUAL all
      AND NOT is_unoptimised)
    list(APPEND compression --compress-mode=size)
  endif()
  foreach(name IN LISTS kernel_targets)
    set_target_properties(${name} PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
    target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${compression}>")
    target_link_libraries(${name} PRIVATE CUDA::toolkit)
  endforeach()
  target_compile_definitions(tilework PRIVATE TW_WITH_CUDA)
  target_link_libraries(tilework PRIVATE CUDA::cudart_static)
else()
  target_sources(tilework PRIVATE src/cuda/runtime_absent.c)
endif()

set(bytes_of_portable 16)
set(bytes_of_avx2 32)
set(bytes_of_avx512 64)
set(flags_of_avx2 -mavx2 -mfma)
set(flags_of_avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
foreach(isa IN LISTS instruction_sets)
  string(TOUPPER ${isa} macro)
  target_compile_definitions(tilework PRIVATE TWI_WITH_${macro})
  foreach(type IN LISTS types)
    set(name vectors_${type}_${isa})
    add_typed_kernels(${name} ${type} ${isa} ${vector_sources})
    target_compile_definitions(${name} PRIVATE TWI_VECTOR_BYTES=${bytes_of_${isa}})
    target_compile_options(${name} PRIVATE ${flags_of_${isa}} ${kernel_checks})
  endforeach()
  target_sources(vectors_f32_${isa} PRIVATE ${integer_sources})
  target_sources(vectors_f64_${isa} PRIVATE ${double_sources})
  target_sources(vectors_c128_${isa} PRIVATE ${double_sources})
endforeach()

# The headers that generated kernels include, as strings within the library.
set(names
  batched/gpu/contiguous_to_shared.cuh batched/lu/gpu/pivot_product.cuh core/anywhere.h
  cuda/access.cuh cuda/complex.cuh fuse/gpu/calls.cuh fuse/gpu/report.cuh fuse/gpu/staging.cuh
  fuse/items.h)
list(TRANSFORM names PREPEND src/ OUTPUT_VARIABLE files)
foreach(name tilework_device.cuh tilework/complex.cuh tilework/eigh.cuh tilework/qr.cuh tilework/svd.cuh)
  list(APPEND names ${name})
  list(APPEND files include/${name})
endforeach()
foreach(name complex.cuh orthogonal.cuh svd.cuh) # NVRTC does not look beside the file that includes one
  list(APPEND names ${name})
  list(APPEND files include/tilework/${name})
endforeach()
foreach(name cuda_pipeline_primitives.h limits.h math.h stdint.h)
  list(APPEND names ${name})
  list(APPEND files src/fuse/gpu/system.cuh)
endforeach()

set(texts "")
foreach(file IN LISTS files)
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${digits})
  string(APPEND texts "\"${escaped}\",\n")
endforeach()
list(JOIN names "\", \"" names)
file(CONFIGURE OUTPUT generated/nvrtc_headers.h CONTENT [[
static const char *const HEADER_NAMES[] = {"${names}"};
static const char *const HEADER_TEXTS[] = {${texts}};
]])
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set_source_files_properties(src/cuda/nvrtc.c
  PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# OpenMP for a wheel. It keeps its name, as PyTorch's copy does, so a process loads only one of them.
# auditwheel would rename it, and two pools of threads would then spin on the same cores.
file(REAL_PATH ${TILEWORK_BUNDLE_FROM}/lib/libgomp.so.1 openmp)
install(PROGRAMS ${openmp} DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME libgomp.so.1)
install(FILES ${TILEWORK_BUNDLE_FROM}/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION
  DESTINATION ${SKBUILD_METADATA_DIR}/licenses/libgomp)

# In a conda environment its own copy comes first, since there the name may stand for LLVM's OpenMP.
# This path leads from site-packages to its libraries, and nowhere in other environments.
set_target_properties(tilework PROPERTIES
  INSTALL_RPATH "$ORIGIN/../../../../../conda-meta/../lib;$ORIGIN")

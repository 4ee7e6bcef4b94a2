#ifndef TW_CORE_ANYWHERE_H
#define TW_CORE_ANYWHERE_H

/* For a function in a C header that kernels call too. */
#ifdef __CUDACC__
#define TWI_SHARED_INLINE static inline __host__ __device__
#else
#define TWI_SHARED_INLINE static inline
#endif

#endif

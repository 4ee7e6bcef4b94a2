/* CPU SVDs for any size. A thread owns a matrix, with vectors down its columns. Bound by the
 * latency of the rotations, and from about n = 100 by the second-level cache. */
#include "batched/orthogonal/cpu/columns.h"
#include "batched/svd/algorithm.h"

const twi_kernel TWI_VARIANT(twi_svd_columns) = {columns_run, .workspace = columns_workspace};

/* Stands before the C library's allocator, to fail and count what tilework and zlib ask of it. When
 * it is preloaded, FAIL_ALLOCATION names the one to fail, and it reports on standard error. */
#ifndef TW_TESTS_FAILING_ALLOCATOR_H
#define TW_TESTS_FAILING_ALLOCATOR_H

/* Makes that allocation fail, counted from 1, or with 0 none. Returns what was left of the last
 * count, which is 0 if the failure came. */
long fail_allocation(long which);
long live_allocations(void);

#endif

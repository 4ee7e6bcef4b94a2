/* The steps that a batched call and a product share, on the arrays of one library: reading views,
 * making results, borrowing workspace, and keeping the arrays alive. Those that return false have
 * set an exception. */
#ifndef TW_PYTHON_CALL_H
#define TW_PYTHON_CALL_H

#include "native.h"

typedef struct array_call {
    PyObject *self;    /* the Context */
    PyObject *library; /* or None for plain NumPy arrays, which need none of its methods */
    PyObject *arrays[TW_MAX_OPERANDS], *exports[TW_MAX_OPERANDS]; /* owned, or NULL */
    PyObject *workspace;
    PyObject *others; /* a borrowed tuple of further arrays that the call reads, or NULL */
    int given;        /* the arrays before this came from the caller */
    tw_view views[TW_MAX_OPERANDS];
} array_call;

/* Looks up what calls need from NumPy and from a library. */
bool prepare_calls(void);

/* End the call even if this fails. */
bool begin_call(array_call *call, PyObject *self, PyObject *library, PyObject *threads);
void end_call(array_call *call);

/* Reads the next of the caller's arrays, which may be None. */
bool take_input(array_call *call, PyObject *array);

/* Gives output i, which views[i] describes, the caller's array or with None a new one. */
bool take_output(array_call *call, int i, PyObject *out);

/* Whether the library's allocator should supply the workspace, which then follows its streams and
 * graph captures. It is lent until the call ends. */
bool borrows_workspace(const array_call *call);
bool borrow_workspace(array_call *call, size_t bytes);

/* For a call that has not waited for the GPU. */
bool keep_alive(const array_call *call);

/* Output i as the caller gets it, or None if it is absent. */
PyObject *result_of(const array_call *call, int i);

PyObject *shape_of(const tw_view *view);

#endif

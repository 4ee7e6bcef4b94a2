/* The extension module tilework._native. It trusts the package, which is its only caller, to have
 * put every operand on the right device. */
#ifndef TW_PYTHON_NATIVE_H
#define TW_PYTHON_NATIVE_H

#include <Python.h>
#include <stdbool.h>
#include <string.h>

#include "core/numbers.h"
#include "tilework.h"

/* Reads an object with the buffer protocol, a DLPack capsule, a pair (DLPack's exchange table, an
 * array), or a tuple (address, kind, item size, shape, strides, the bytes that a stride of 1
 * means). None gives a view of zeros, and a type that the library lacks is 0. The caller's
 * references keep the memory alive. It returns the bytes of the elements, or -1 with an exception
 * set. */
int64_t read_view(PyObject *source, bool writes, tw_view *view);

/* Whether a buffer's strides are whole elements. */
PyObject *has_whole_strides(PyObject *module, PyObject *array);

/* With DLPack's exchange table in a capsule: an array's view and device, and a GPU's current
 * stream. They set an exception where they fail, as for an array on another kind of device. */
PyObject *can_exchange(PyObject *module, PyObject *capsule);
bool read_exchanged(PyObject *capsule, PyObject *array, tw_view *view, int *device);
bool read_stream(PyObject *capsule, int device, void **stream);

/* Converters for PyArg_ParseTuple, to a tw_view, a pointer and a tw_bsr. */
int to_view(PyObject *source, void *view);
int to_pointer(PyObject *source, void *pointer);
int to_bsr(PyObject *source, void *result);

/* Reads a sequence of at most TW_MAX_RANK integers. Returns their number, or -1. */
int read_sizes(PyObject *sequence, int64_t *sizes);

/* These set an exception where they fail. */
tw_context *open_context(int device, void *stream);
bool lend_workspace(tw_context *context, PyObject *source); /* or with None, take it back */
bool check_status(const tw_context *context, tw_status status);

/* Takes the GIL back after a call on a Context, and checks its status. */
bool succeeded(PyObject *self, PyThreadState *saved, tw_status status);

static inline PyObject *none_if_succeeded(PyObject *self, PyThreadState *saved, tw_status status) {
    return succeeded(self, saved, status) ? Py_NewRef(Py_None) : NULL;
}

typedef struct context_object {
    PyObject base;
    tw_context *context;
} context_object;

static inline tw_context *context_of(PyObject *self) { return ((context_object *)self)->context; }

/* Whether the GPU has passed what Context.record_event gave. */
PyObject *has_passed(PyObject *module, PyObject *arguments);

/* The methods of Context that make the calls of the library's table, or ask about them. */
PyObject *batched_run(PyObject *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *batched_shapes(PyObject *self, PyObject *arguments);
PyObject *list_operations(PyObject *module, PyObject *unused);

/* One of those calls or a product, on views that are ready. With `bytes` it only finds the
 * workspace. It needs no GIL. */
typedef struct table_call {
    const tw_operation *operation; /* or NULL for a product */
    int64_t flags;                 /* for a product, as product_options reads them */
    double scalar;                 /* a tolerance, or a product's alpha */
} table_call;

tw_status run_table_call(tw_context *context, const table_call *call, const tw_view *views,
                         size_t *bytes);

/* A product's flags are its precision, and a bit for each operand that stands for its conjugate. */
static inline tw_gemm_options product_options(int64_t flags, double alpha) {
    enum { CONJUGATE_A = 4, CONJUGATE_B = 8 };
    return (tw_gemm_options){.size = sizeof(tw_gemm_options),
                             .alpha = {alpha},
                             .conjugate_a = (flags & CONJUGATE_A) != 0,
                             .conjugate_b = (flags & CONJUGATE_B) != 0,
                             .precision = (tw_precision)(flags & ~(CONJUGATE_A | CONJUGATE_B))};
}

/* A fused program, and for each of its inputs and outputs the axes that one item has. */
typedef struct fused_program {
    tw_program *program;
    int operands;
    char item_axes[];
} fused_program;

/* These need no GIL. The last gives numbers and vectors the axes of a matrix. */
tw_status decode_program(tw_context *context, const int64_t *words, size_t count,
                         fused_program **program);
void free_program(fused_program *program);
void add_item_axes(const fused_program *program, tw_view *views);

/* The methods of Context for such programs, which cross in capsules that own them. */
PyObject *program_create(PyObject *self, PyObject *source);
PyObject *program_workspace(PyObject *self, PyObject *arguments);
PyObject *program_explain(PyObject *self, PyObject *arguments);
PyObject *program_run(PyObject *self, PyObject *arguments);
PyObject *suggest_nvrtc(PyObject *module, PyObject *path);

/* A function of PyTorch's tensors that makes such calls. */
PyObject *by_signature(PyObject *module, PyObject *description);

/* XLA's handler for calls, products and programs, in a capsule, and what a lowering asks about. */
PyObject *xla_handler(PyObject *module, PyObject *unused);
PyObject *xla_workspace(PyObject *module, PyObject *arguments);
PyObject *set_xla_threads(PyObject *module, PyObject *count);

/* Those for sparse matrices. */
PyObject *sparse_check(PyObject *self, PyObject *source);
PyObject *sparse_convert(PyObject *self, PyObject *arguments);
PyObject *sparse_from_dense(PyObject *self, PyObject *arguments);
PyObject *sparse_move(PyObject *self, PyObject *arguments);
PyObject *sparse_add(PyObject *self, PyObject *arguments);
PyObject *sparse_multiply(PyObject *self, PyObject *arguments);
PyObject *sparse_copy_values(PyObject *self, PyObject *arguments);
PyObject *sparse_transpose(PyObject *self, PyObject *arguments);
PyObject *sparse_rows(PyObject *self, PyObject *arguments);
PyObject *sparse_patterns(PyObject *module, PyObject *arguments);
PyObject *sparse_multiply_dense(PyObject *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *sparse_count_workspace(PyObject *self, PyObject *arguments);
PyObject *sparse_count(PyObject *self, PyObject *arguments);
PyObject *sparse_fill(PyObject *self, PyObject *arguments);
PyObject *sparse_write_dense(PyObject *self, PyObject *arguments);
PyObject *sparse_save(PyObject *self, PyObject *arguments);

/* Those for matrices of mixed sizes. */
PyObject *sizes_create(PyObject *self, PyObject *source);
PyObject *ragged_run(PyObject *self, PyObject *arguments);
PyObject *sparse_ragged_blocks(PyObject *self, PyObject *arguments);

/* Those for Boolean matrices. A packed one crosses as (its words, rows, columns). */
int to_bits(PyObject *source, void *bits);
PyObject *bits_convert(PyObject *self, PyObject *arguments);
PyObject *bits_multiply(PyObject *self, PyObject *arguments);
PyObject *boolean_workspace(PyObject *self, PyObject *arguments);

/* That for products of float or Boolean arrays, and a function that only checks two shapes. */
PyObject *check_product(PyObject *module, PyObject *arguments);
PyObject *multiply_arrays(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

/* Those for graphs and closures, which cross in capsules that own them. */
int to_graph(PyObject *capsule, void *graph);
PyObject *graph_to_python(tw_graph *graph);
PyObject *graph_from_arrays(PyObject *self, PyObject *arguments);
PyObject *graph_from_sparse(PyObject *self, PyObject *arguments);
PyObject *graph_from_dense(PyObject *self, PyObject *arguments);
PyObject *graph_copy(PyObject *self, PyObject *arguments);
PyObject *graph_arrays(PyObject *self, PyObject *arguments);
PyObject *graph_components(PyObject *self, PyObject *arguments);
PyObject *graph_condense(PyObject *self, PyObject *arguments);
PyObject *graph_mutual(PyObject *self, PyObject *arguments);
PyObject *closure_create(PyObject *self, PyObject *arguments);
PyObject *closure_count(PyObject *self, PyObject *arguments);
PyObject *closure_reaches(PyObject *self, PyObject *arguments);
PyObject *closure_pairs(PyObject *self, PyObject *arguments);
PyObject *closure_rows(PyObject *self, PyObject *arguments);

/* Turns a matrix in host memory into a tuple that owns its arrays. */
PyObject *sparse_to_python(PyTypeObject *file_data, tw_sparse *matrix);

static inline int64_t element_count(const tw_view *view, int axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes; ++axis)
        count = twi_product(count, view->shape[axis]);
    return count;
}

/* A vector becomes a matrix of one column. */
static inline tw_view as_column(tw_view view) {
    if (view.rank == 1) {
        view.rank = 2;
        view.shape[1] = view.strides[1] = 1;
    }
    return view;
}

static inline void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

extern PyType_Spec CONTEXT_SPEC, DEVICE_ARRAY_SPEC, FILE_DATA_SPEC;

/* The module's state is the type made from FILE_DATA_SPEC. */
PyObject *load_file(PyObject *module, PyObject *arguments);
PyObject *save_file(PyObject *module, PyObject *arguments);
PyObject *load_graph(PyObject *module, PyObject *arguments);
PyObject *save_edges(PyObject *module, PyObject *arguments);
PyObject *save_sparse_file(const char *path, const tw_sparse *matrix, int threads);

/* A buffer that takes over memory from malloc, even if this fails. */
PyObject *own_bytes(PyTypeObject *file_data, void *memory, int64_t bytes);

#endif

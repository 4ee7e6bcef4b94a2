/* Loading and saving, through the same readers and writers as the command line. */
#include "native.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/graphs/graph_writer.h"
#include "io/formats/sparse.h"
#include "io/formats/sparse_writer.h"

/* Bytes that were loaded or converted, which NumPy then uses in place. */
typedef struct file_data {
    PyObject base;
    void *memory;
    int64_t bytes;
} file_data;

static int get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
    file_data *data = (file_data *)self;
    void *start = data->memory ? data->memory : &data->bytes; /* NumPy takes no NULL */
    return PyBuffer_FillInfo(buffer, self, start, data->bytes, 0, flags);
}

static void destroy(PyObject *self) {
    free(((file_data *)self)->memory);
    free_instance(self);
}

static PyType_Slot slots[] = {
    {Py_bf_getbuffer, (void *)get_buffer}, {Py_tp_dealloc, (void *)destroy}, {0}};

PyType_Spec FILE_DATA_SPEC = {"tilework._native.FileData", sizeof(file_data), 0,
                              Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

PyObject *own_bytes(PyTypeObject *type, void *memory, int64_t bytes) {
    file_data *data = PyObject_New(file_data, type);
    if (!data) {
        free(memory);
        return NULL;
    }
    data->memory = memory;
    data->bytes = bytes;
    return (PyObject *)data;
}

static PyObject *raise_error(const twi_error *error) {
    PyObject *message = PyUnicode_DecodeFSDefault(error->message);
    if (!message)
        return NULL;
    const bool from_system = error->fault == TWI_UNREADABLE || error->fault == TWI_UNWRITABLE;
    PyObject *arguments =
        from_system ? Py_BuildValue("(iN)", error->number, message) : Py_BuildValue("(N)", message);
    if (arguments)
        PyErr_SetObject(from_system                     ? PyExc_OSError
                        : error->fault == TWI_NO_MEMORY ? PyExc_MemoryError
                                                        : PyExc_ValueError,
                        arguments);
    Py_XDECREF(arguments);
    return NULL;
}

static PyObject *shape_of(const twi_array *array) {
    PyObject *shape = PyTuple_New(array->rank);
    for (int axis = 0; shape && axis < array->rank; ++axis) {
        PyObject *size = PyLong_FromLongLong(array->shape[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static bool make_sparse(twi_array *array, const char *path, tw_sparse **matrix, twi_error *error) {
    tw_context *context;
    const bool ok =
        twi_succeeded(tw_context_create(TW_CPU, &context), NULL, path, error) &&
        twi_array_to_sparse(array, context, path, matrix, error) &&
        (array->block_size || twi_sparse_recast(matrix, context, tw_sparse_arrays(*matrix).dtype,
                                                TW_DETECT_FULL_BLOCKS, path, error));
    twi_array_free(array);
    tw_context_destroy(context);
    return ok;
}

/* There are no complex sparse matrices. */
static bool make_dense(twi_array *array, const char *path, twi_error *error) {
    if (twi_array_to_dense(array, array->type, path, error))
        return true;
    const twi_error cause = *error;
    twi_array_free(array);
    return TWI_RAISE(error, cause.fault, "%s; a complex sparse matrix loads as a dense array",
                     cause.message);
}

/* A client that keeps the warnings, a line each, until Python may be called again. */
typedef struct listener {
    twi_client client;
    char warnings[2048];
} listener;

static void keep_warning(twi_client *client, const char *name, const char *text) {
    (void)name;
    listener *own = (listener *)client;
    const size_t used = strlen(own->warnings);
    snprintf(own->warnings + used, sizeof own->warnings - used, "%s\n", text);
}

PyObject *load_file(PyObject *module, PyObject *arguments) {
    const char *path;
    listener heard = {.client.warn = keep_warning};
    if (!PyArg_ParseTuple(arguments, "yi", &path, &heard.client.threads))
        return NULL;
    PyTypeObject *type = *(PyTypeObject **)PyModule_GetState(module);
    twi_array array;
    tw_sparse *matrix = NULL;
    twi_format format;
    twi_error error;
    PyThreadState *saved = PyEval_SaveThread();
    const bool ok =
        twi_load(path, (twi_load_options){.keeps_blocks = true}, &heard.client, &array, &format,
                 &error) &&
        (!array.sparse || (array.type.kind == 'c' ? make_dense(&array, path, &error)
                                                  : make_sparse(&array, path, &matrix, &error)));
    PyEval_RestoreThread(saved);
    if (!ok)
        return raise_error(&error);
    if (matrix)
        return Py_BuildValue("ONy", Py_True, sparse_to_python(type, matrix), heard.warnings);
    const int64_t bytes = twi_array_count(&array, array.rank) * array.type.size;
    return Py_BuildValue("O(NCiN)y", Py_False, own_bytes(type, array.data, bytes), array.type.kind,
                         array.type.size, shape_of(&array), heard.warnings);
}

PyObject *save_sparse_file(const char *path, const tw_sparse *matrix, int threads) {
    twi_client client = {.threads = threads, .digits = TWI_SHORTEST};
    const tw_bsr sizes = tw_sparse_arrays(matrix);
    twi_error error;
    twi_format format = twi_format_of_name(path);
    if (!format)
        format = twi_format_holds_sparse(TWI_BLOCKS, &sizes, path, &error) ? TWI_BLOCKS
                                                                           : TWI_MATRIX_MARKET;
    PyThreadState *saved = PyEval_SaveThread();
    const bool ok = twi_save_sparse(path, format, matrix, &client, &error);
    PyEval_RestoreThread(saved);
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

static bool save(const char *path, twi_array *array, twi_client *client, twi_error *error) {
    const twi_format named = twi_format_of_name(path), format = named ? named : TWI_NPY;
    twi_array_infer_vectors(array);
    if (!twi_format_holds(format, array, path, error))
        return false;
    twi_writer writer;
    bool ok = twi_writer_open(&writer, path, error);
    if (ok) {
        twi_write(&writer, format, array, client);
        ok = twi_writer_finish(&writer) && twi_writer_commit(&writer);
    }
    twi_writer_close(&writer);
    return ok;
}

PyObject *save_file(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    PyObject *source;
    int kind;
    Py_buffer buffer;
    twi_client client = {.digits = TWI_SHORTEST};
    if (!PyArg_ParseTuple(arguments, "yOCi", &path, &source, &kind, &client.threads) ||
        PyObject_GetBuffer(source, &buffer, PyBUF_C_CONTIGUOUS) != 0)
        return NULL;
    twi_array array = {
        .type = {(char)kind, (int)buffer.itemsize}, .rank = buffer.ndim, .data = buffer.buf};
    twi_error error;
    bool ok = array.rank <= TWI_ARRAY_RANK ||
              TWI_RAISE(&error, TWI_BAD_INPUT, "%s: the array has more than %d axes", path,
                        TWI_ARRAY_RANK);
    for (int axis = 0; ok && axis < array.rank; ++axis)
        array.shape[axis] = buffer.shape[axis];
    PyThreadState *saved = PyEval_SaveThread();
    ok = ok && save(path, &array, &client, &error);
    PyEval_RestoreThread(saved);
    PyBuffer_Release(&buffer);
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

/* (the first number, None, None), (0, the numbers, None) or (0, the starts, the text). */
static PyObject *names_to_python(PyTypeObject *type, twi_names names) {
    const int64_t bytes = names.count * (int64_t)sizeof(int64_t);
    if (names.text) {
        const int64_t length = names.starts[names.count];
        return Py_BuildValue("iNN", 0, own_bytes(type, names.starts, bytes + 8),
                             own_bytes(type, names.text, length));
    }
    return Py_BuildValue("LNO", (long long)names.first,
                         names.numbers ? own_bytes(type, names.numbers, bytes) : Py_NewRef(Py_None),
                         Py_None);
}

PyObject *load_graph(PyObject *module, PyObject *arguments) {
    const char *path;
    PyObject *context;
    int input, header, has_no_comments;
    listener heard = {.client.warn = keep_warning};
    long long tails, heads;
    if (!PyArg_ParseTuple(arguments, "Oyii(LL)p", &context, &path, &input, &header, &tails, &heads,
                          &has_no_comments))
        return NULL;
    const twi_graph_options options = {
        (twi_graph_input)input, (twi_header)header, {tails, heads}, has_no_comments};
    twi_named_graph loaded;
    twi_error error;
    PyThreadState *saved = PyEval_SaveThread();
    const bool ok =
        twi_load_graph(path, options, &heard.client, context_of(context), &loaded, &error);
    PyEval_RestoreThread(saved);
    if (ok)
        return Py_BuildValue(
            "NNy", graph_to_python(loaded.graph),
            names_to_python(*(PyTypeObject **)PyModule_GetState(module), loaded.names),
            heard.warnings);
    twi_named_graph_free(&loaded);
    return raise_error(&error);
}

PyObject *save_edges(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    tw_graph *graph;
    twi_names names = {0};
    if (!PyArg_ParseTuple(arguments, "yO&O&O&O&", &path, to_graph, &graph, to_pointer,
                          &names.numbers, to_pointer, &names.starts, to_pointer, &names.text))
        return NULL;
    twi_error error;
    names.count = tw_graph_arrays(graph).nodes;
    PyThreadState *saved = PyEval_SaveThread();
    const bool ok = twi_save_edges(path, tw_graph_arrays(graph), &names, &error);
    PyEval_RestoreThread(saved);
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

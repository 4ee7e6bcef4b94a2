/* Fused programs, from the records that tilework/_fuse/_encoding.py writes. */
#include "native.h"

#include <stdlib.h>

#include "core/internal.h"

static const char CAPSULE[] = "tilework.program";

/* Operands count the records from 1. An input's or an output's index is its number of item axes,
 * and a constant's values follow its record, with two for a complex one. */
typedef struct record {
    int32_t kind, operands[TW_MAX_STEP_OPERANDS], rows, cols, first[2], strides[2], index, flags;
    char operation[28];
    double tolerance;
} record;

void free_program(fused_program *program) {
    if (program)
        tw_program_destroy(program->program);
    free(program);
}

/* `numbers` has the library's number for each record. */
static tw_status add_records(tw_context *context, fused_program *made, bool has_complex,
                             const char *at, const char *end, int32_t *numbers) {
    for (int count = 1; at < end; ++count) {
        const record *r = (const record *)at;
        tw_step step = {sizeof step,
                        (tw_step_kind)r->kind,
                        {0},
                        r->rows,
                        r->cols,
                        {r->first[0], r->first[1]},
                        {r->strides[0], r->strides[1]},
                        r->index,
                        (const double *)(r + 1),
                        tw_operation_named(r->operation),
                        (unsigned)r->flags,
                        r->tolerance};
        for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
            step.operands[i] = numbers[r->operands[i]];
        const tw_status status = tw_program_add(context, made->program, &step, &numbers[count]);
        if (status != TW_OK)
            return status;
        if (step.kind == TW_STEP_INPUT || step.kind == TW_STEP_OUTPUT)
            made->item_axes[made->operands++] = (char)r->index;
        const size_t parts = has_complex && step.flags != TW_REAL ? 2 : 1;
        at += sizeof *r + (step.kind == TW_STEP_CONSTANT
                               ? parts * (size_t)r->rows * (size_t)r->cols * sizeof(double)
                               : 0);
    }
    return TW_OK;
}

tw_status decode_program(tw_context *context, const int64_t *words, size_t count,
                         fused_program **program) {
    const size_t most = count * sizeof *words / sizeof(record) + 1;
    fused_program *made = calloc(1, sizeof *made + most);
    int32_t *numbers = calloc(most, sizeof *numbers);
    tw_status status = made && numbers
                           ? tw_program_create(context, (tw_dtype)words[0], &made->program)
                           : TW_ERROR_MEMORY;
    if (status == TW_OK)
        status = add_records(context, made, tw_dtype_describe((tw_dtype)words[0])->kind == 'c',
                             (const char *)(words + 1), (const char *)(words + count), numbers);
    free(numbers);
    if (status != TW_OK)
        free_program(made);
    *program = status == TW_OK ? made : NULL;
    return status;
}

void add_item_axes(const fused_program *program, tw_view *views) {
    for (int i = 0; i < program->operands; ++i) {
        tw_view *view = &views[i];
        const int axes = (int)program->item_axes[i], batch = view->rank - axes;
        view->rank = batch + 2;
        if (axes == 2 || view->rank > TW_MAX_RANK) /* which the library refuses */
            continue;
        view->shape[batch + 1] = axes ? view->shape[batch] : 1;
        view->strides[batch + 1] = view->strides[batch];
        view->shape[batch] = 1;
    }
}

static void destroy(PyObject *capsule) { free_program(PyCapsule_GetPointer(capsule, CAPSULE)); }

PyObject *program_create(PyObject *self, PyObject *source) {
    tw_view words;
    fused_program *program;
    if (!to_view(source, &words) ||
        !check_status(context_of(self), decode_program(context_of(self), words.data,
                                                       (size_t)words.shape[0], &program)))
        return NULL;
    PyObject *capsule = PyCapsule_New(program, CAPSULE, destroy);
    if (!capsule)
        free_program(program);
    return capsule;
}

typedef struct request {
    fused_program *program;
    tw_view *views; /* the operands, and then the statuses */
    int threads, options[2];
} request;

/* The caller frees the views if this succeeds. */
static bool read_request(PyObject *self, PyObject *arguments, request *r) {
    PyObject *capsule, *operands;
    *r = (request){0};
    if (!PyArg_ParseTuple(arguments, "OiO!|ii", &capsule, &r->threads, &PyTuple_Type, &operands,
                          r->options, r->options + 1) ||
        !check_status(context_of(self), tw_context_set_threads(context_of(self), r->threads)))
        return false;
    r->program = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!r->program)
        return false;
    r->views = calloc((size_t)r->program->operands + 1, sizeof *r->views);
    bool ok = r->views;
    if (!ok)
        PyErr_NoMemory();
    for (int i = 0; ok && i < PyTuple_Size(operands); ++i)
        ok = to_view(PyTuple_GetItem(operands, i), &r->views[i]);
    if (ok)
        add_item_axes(r->program, r->views);
    else
        free(r->views);
    return ok;
}

PyObject *program_workspace(PyObject *self, PyObject *arguments) {
    request r;
    size_t bytes = 0;
    if (!read_request(self, arguments, &r))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status =
        tw_program_workspace(context_of(self), r.program->program, r.views, &bytes);
    free(r.views);
    return succeeded(self, saved, status) ? PyLong_FromSize_t(bytes) : NULL;
}

/* The options are the capability and the shared memory of a GPU that need not be present. */
PyObject *program_explain(PyObject *self, PyObject *arguments) {
    request r;
    const char *text = "";
    if (!read_request(self, arguments, &r))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_internal_program_compile(
        context_of(self), r.program->program, r.views, r.options[0], r.options[1], &text);
    free(r.views);
    return succeeded(self, saved, status) ? PyUnicode_DecodeFSDefault(text) : NULL;
}

/* With its option it waits, and gives the number of items that failed. */
PyObject *program_run(PyObject *self, PyObject *arguments) {
    request r;
    int64_t failures = 0;
    if (!read_request(self, arguments, &r))
        return NULL;
    const tw_view *info = &r.views[r.program->operands];
    PyThreadState *saved = PyEval_SaveThread();
    tw_status status = tw_program_run(context_of(self), r.program->program, r.views, info->data);
    if (status == TW_OK && r.options[0])
        status = tw_count_failures(context_of(self), info->data, element_count(info, info->rank),
                                   &failures);
    free(r.views);
    return succeeded(self, saved, status) ? PyLong_FromLongLong(failures) : NULL;
}

PyObject *suggest_nvrtc(PyObject *module, PyObject *path) {
    (void)module;
    const char *text = PyBytes_AsString(path);
    if (text)
        tw_internal_suggest_nvrtc(text);
    return text ? Py_NewRef(Py_None) : NULL;
}

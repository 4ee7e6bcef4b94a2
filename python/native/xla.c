/* One handler for XLA's foreign function interface, which makes any batched call, product or
 * program on XLA's buffers and stream. It never takes the GIL. The lowering in tilework/jax gives
 * it:
 *   - the inputs, but for trailing optional ones;
 *   - the outputs that `absent` has no bit for, and then any workspace, since a call that is
 *     recorded in a command buffer may not allocate;
 *   - the attributes of a `request`.
 * A program has all its operands but perhaps the statuses, and `absent` says whether it lacks
 * those. */
#include "native.h"

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <xla/ffi/api/c_api.h>

#include "core/internal.h"

enum {
    MOST_GPUS = 64,
    OLDEST_MINOR_VERSION = 1 /* of the interface, with all that is used here */
};

typedef struct request {
    table_call call;
    int64_t absent, by_columns; /* a bit for each operand */
    int64_t on_gpu;
    const XLA_FFI_Array *program; /* its records, or NULL */
} request;

static atomic_int thread_count;

PyObject *set_xla_threads(PyObject *module, PyObject *count) {
    (void)module;
    thread_count = (int)PyLong_AsLong(count);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* Each of XLA's threads keeps a context for each device. */
static pthread_key_t contexts_key;

static void destroy_contexts(void *contexts) {
    for (int i = 0; i <= MOST_GPUS; ++i)
        tw_context_destroy(((tw_context **)contexts)[i]);
    free(contexts);
}

static void make_key(void) { pthread_key_create(&contexts_key, destroy_contexts); }

static tw_context *context_for(int device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    tw_context **contexts = (tw_context **)pthread_getspecific(contexts_key);
    if (!contexts) {
        contexts = (tw_context **)calloc(1 + MOST_GPUS, sizeof *contexts);
        pthread_setspecific(contexts_key, (void *)contexts);
    }
    if (!contexts || device >= MOST_GPUS)
        return NULL;
    tw_context **own = &contexts[device - TW_CPU];
    if (!*own && tw_context_create(device, own) == TW_OK)
        tw_internal_trust_pointers(*own);
    return *own;
}

static void make_dense(tw_view *view, bool by_columns) {
    int64_t stride = 1;
    for (int back = 1; back <= view->rank; ++back) {
        const int axis = view->rank - (by_columns && back <= 2 ? 3 - back : back);
        view->strides[axis] = stride;
        stride *= view->shape[axis];
    }
}

static tw_dtype dtype_of(XLA_FFI_DataType type) {
    switch (type) {
    case XLA_FFI_DataType_F32:
        return TW_F32;
    case XLA_FFI_DataType_F64:
        return TW_F64;
    case XLA_FFI_DataType_C64:
        return TW_C64;
    case XLA_FFI_DataType_C128:
        return TW_C128;
    default:
        return TW_I32;
    }
}

static tw_view view_of(const XLA_FFI_Buffer *buffer, bool by_columns) {
    tw_view view = {
        .data = buffer->data, .dtype = dtype_of(buffer->dtype), .rank = (int32_t)buffer->rank};
    if (view.rank > TW_MAX_RANK) /* which the library refuses */
        return view;
    for (int axis = 0; axis < view.rank; ++axis)
        view.shape[axis] = buffer->dims[axis];
    make_dense(&view, by_columns);
    return view;
}

/* It takes the shape of every operand, or None. A product's operands must not seem to overlap. */
PyObject *xla_workspace(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *self, *shapes;
    const char *name;
    long long flags, by_columns;
    int dtype;
    if (!PyArg_ParseTuple(arguments, "OsLLiO!", &self, &name, &flags, &by_columns, &dtype,
                          &PyTuple_Type, &shapes))
        return NULL;
    const table_call call = {.operation = tw_operation_named(name), .flags = flags};
    tw_view views[TW_MAX_OPERANDS] = {0};
    for (int i = 0; i < PyTuple_Size(shapes); ++i) {
        if (PyTuple_GetItem(shapes, i) == Py_None)
            continue;
        const tw_element element = call.operation ? call.operation->operands[i].element : TW_SCALAR;
        views[i].data = (void *)((uintptr_t)(i + 1) << 48); // NOLINT(performance-no-int-to-ptr)
        views[i].dtype = element == TW_INDEX  ? TW_I32
                         : element == TW_REAL ? tw_dtype_describe((tw_dtype)dtype)->real
                                              : (tw_dtype)dtype;
        views[i].rank = read_sizes(PyTuple_GetItem(shapes, i), views[i].shape);
        if (views[i].rank < 0)
            return NULL;
        make_dense(&views[i], by_columns >> i & 1);
    }
    size_t bytes = 0;
    return check_status(context_of(self), run_table_call(context_of(self), &call, views, &bytes))
               ? PyLong_FromSize_t(bytes)
               : NULL;
}

static const void *attribute(const XLA_FFI_Attrs *all, const char *name) {
    for (int64_t i = 0; i < all->size; ++i)
        if (all->names[i]->len == strlen(name) && !memcmp(all->names[i]->ptr, name, strlen(name)))
            return all->attrs[i];
    return NULL;
}

static const void *value_of(const XLA_FFI_Attrs *all, const char *name) {
    return ((const XLA_FFI_Scalar *)attribute(all, name))->value;
}

static request request_of(const XLA_FFI_Attrs *all) {
    const XLA_FFI_ByteSpan *given = attribute(all, "operation");
    char name[64] = {0};
    memcpy(name, given->ptr, (size_t)twi_min((int64_t)given->len, sizeof name - 1));
    return (request){{tw_operation_named(name), *(const int64_t *)value_of(all, "flags"),
                      *(const double *)value_of(all, "scalar")},
                     *(const int64_t *)value_of(all, "absent"),
                     *(const int64_t *)value_of(all, "by_columns"),
                     *(const int64_t *)value_of(all, "on_gpu"),
                     attribute(all, "program")};
}

static XLA_FFI_Error *error_of(const XLA_FFI_CallFrame *frame, tw_status status,
                               const char *message) {
    XLA_FFI_Error_Create_Args error = {
        .struct_size = XLA_FFI_Error_Create_Args_STRUCT_SIZE,
        .message = message,
        .errc = status == TW_ERROR_ARGUMENT ? XLA_FFI_Error_Code_INVALID_ARGUMENT
                : status == TW_ERROR_MEMORY ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                                            : XLA_FFI_Error_Code_INTERNAL};
    return frame->api->XLA_FFI_Error_Create(&error);
}

/* The programs that have run. They are kept, since XLA does not say when it has done with one. */
typedef struct known_program {
    struct known_program *next;
    fused_program *program;
    size_t count;
    int64_t words[];
} known_program;

static tw_status find_program(tw_context *context, const XLA_FFI_Array *words,
                              const fused_program **program) {
    static _Atomic(known_program *) first;
    const size_t bytes = words->size * sizeof(int64_t);
    known_program *known = first;
    while (known && (known->count != words->size || memcmp(known->words, words->data, bytes) != 0))
        known = known->next;
    if (!known) {
        known = malloc(sizeof *known + bytes);
        const tw_status status =
            known ? decode_program(context, words->data, words->size, &known->program)
                  : TW_ERROR_MEMORY;
        if (status != TW_OK) {
            free(known);
            return status;
        }
        known->count = words->size;
        memcpy(known->words, words->data, bytes);
        for (known->next = first; !atomic_compare_exchange_weak(&first, &known->next, known);)
            ;
    }
    *program = known->program;
    return TW_OK;
}

static tw_status run_program(tw_context *context, const request *r,
                             const XLA_FFI_CallFrame *frame) {
    const fused_program *program;
    tw_status status = find_program(context, r->program, &program);
    tw_view *views = status == TW_OK ? calloc((size_t)program->operands, sizeof *views) : NULL;
    if (!views)
        return status == TW_OK ? TW_ERROR_MEMORY : status;
    const int64_t inputs = frame->args.size;
    for (int i = 0; i < program->operands; ++i)
        views[i] = view_of(i < inputs ? frame->args.args[i] : frame->rets.rets[i - inputs],
                           i < 63 && r->by_columns >> i & 1);
    add_item_axes(program, views);
    const XLA_FFI_Buffer *info = r->absent ? NULL : frame->rets.rets[program->operands - inputs];
    status = tw_program_run(context, program->program, views, info ? info->data : NULL);
    free(views);
    return status;
}

static tw_status run_call(tw_context *context, const request *r, const XLA_FFI_CallFrame *frame) {
    const tw_operation *operation = r->call.operation;
    const int inputs = operation ? operation->input_count : 2;
    const int operands = operation ? operation->operand_count : 3;
    tw_view views[TW_MAX_OPERANDS] = {0};
    int64_t next = 0;
    for (int i = 0; i < operands; ++i)
        if (!(r->absent >> i & 1))
            views[i] = view_of(i < inputs ? frame->args.args[i] : frame->rets.rets[next++],
                               r->by_columns >> i & 1);
    return run_table_call(context, &r->call, views, NULL);
}

static tw_status run(tw_context *context, const request *r, const XLA_FFI_CallFrame *frame) {
    const XLA_FFI_Buffer *last = frame->rets.size ? frame->rets.rets[frame->rets.size - 1] : NULL;
    const XLA_FFI_Buffer *workspace = last && last->dtype == XLA_FFI_DataType_U8 ? last : NULL;
    tw_status status = tw_context_set_threads(context, thread_count);
    if (status == TW_OK && workspace)
        status = tw_context_set_workspace(context, workspace->data, (size_t)workspace->dims[0]);
    if (status == TW_OK)
        status = (r->program ? run_program : run_call)(context, r, frame);
    if (workspace)
        tw_context_set_workspace(context, NULL, 0);
    return status;
}

static XLA_FFI_Error *handle(XLA_FFI_CallFrame *frame) {
    if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
        XLA_FFI_Metadata *about = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
        about->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL,
                                                   XLA_FFI_API_MAJOR, OLDEST_MINOR_VERSION};
        about->traits = XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE;
        return NULL;
    }
    const request r = request_of(&frame->attrs);
    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, NULL, frame->ctx, NULL};
    XLA_FFI_DeviceOrdinal_Get_Args device = {XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, NULL,
                                             frame->ctx, TW_CPU};
    XLA_FFI_Error *error = r.on_gpu ? frame->api->XLA_FFI_Stream_Get(&stream) : NULL;
    if (r.on_gpu && !error)
        error = frame->api->XLA_FFI_DeviceOrdinal_Get(&device);
    if (error)
        return error;
    tw_context *context = context_for(device.device_ordinal);
    if (!context)
        return error_of(frame, TW_ERROR_NO_DEVICE, "this build of tilework cannot use the device");
    tw_context_set_stream(context, stream.stream);
    /* XLA's threads flush subnormals to zero. */
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    const tw_status status = run(context, &r, frame);
    fesetenv(&saved);
    return status == TW_OK ? NULL : error_of(frame, status, tw_context_message(context));
}

PyObject *xla_handler(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyCapsule_New((void *)handle, NULL, NULL);
}

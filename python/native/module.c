#include "call.h"

#include "core/host_memory.h"
#include "io/formats/graphs/names.h"

static PyObject *version(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyUnicode_FromString(tw_version());
}

static PyObject *gpu_count(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyLong_FromLong(tw_gpu_count(NULL));
}

static PyObject *host_can_hold(PyObject *module, PyObject *size) {
    (void)module;
    const double bytes = PyFloat_AsDouble(size);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(twi_host_can_hold(bytes));
}

static PyObject *describe_type(PyObject *module, PyObject *number) {
    (void)module;
    const tw_dtype_info *type = tw_dtype_describe((tw_dtype)PyLong_AsLong(number));
    return type->bytes ? PyUnicode_FromFormat("%c%zu", type->kind, type->bytes)
                       : Py_NewRef(Py_None);
}

static PyObject *kernel_at(PyObject *module, PyObject *arguments) {
    (void)module;
    int device, index;
    if (!PyArg_ParseTuple(arguments, "ii", &device, &index))
        return NULL;
    const tw_kernel found = tw_kernel_at(device, index);
    return found.name ? Py_BuildValue("ss", found.family, found.name) : Py_NewRef(Py_None);
}

static PyObject *describe_device(PyObject *module, PyObject *arguments) {
    (void)module;
    int device;
    tw_device_info info = {.size = sizeof info};
    if (!PyArg_ParseTuple(arguments, "i", &device))
        return NULL;
    const tw_status status = tw_device_describe(device, &info);
    if (status != TW_OK)
        return PyErr_Format(PyExc_RuntimeError, "device %d: %s", device, tw_status_name(status));
    return Py_BuildValue("ssLLL", info.name, info.architecture, (long long)info.processors,
                         (long long)info.memory_bytes, (long long)info.shared_memory_bytes);
}

/* The module's attribute keeps the type alive. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
    const bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added ? (PyTypeObject *)type : NULL;
}

static int add_members(PyObject *module) {
    if (!prepare_calls() || PyModule_AddIntConstant(module, "LONGEST_NAME", TWI_LONGEST_NAME) != 0)
        return -1;
    PyTypeObject *file_data = add_type(module, &FILE_DATA_SPEC);
    *(PyTypeObject **)PyModule_GetState(module) = file_data;
    return file_data && add_type(module, &CONTEXT_SPEC) && add_type(module, &DEVICE_ARRAY_SPEC)
               ? 0
               : -1;
}

static PyMethodDef functions[] = {{"version", version, METH_NOARGS, NULL},
                                  {"gpu_count", gpu_count, METH_NOARGS, NULL},
                                  {"kernel_at", kernel_at, METH_VARARGS, NULL},
                                  {"operations", list_operations, METH_NOARGS, NULL},
                                  {"describe_type", describe_type, METH_O, NULL},
                                  {"host_can_hold", host_can_hold, METH_O, NULL},
                                  {"describe_device", describe_device, METH_VARARGS, NULL},
                                  {"can_exchange", can_exchange, METH_O, NULL},
                                  {"has_whole_strides", has_whole_strides, METH_O, NULL},
                                  {"has_passed", has_passed, METH_VARARGS, NULL},
                                  {"sparse_patterns", sparse_patterns, METH_VARARGS, NULL},
                                  {"check_product", check_product, METH_VARARGS, NULL},
                                  {"by_signature", by_signature, METH_O, NULL},
                                  {"suggest_nvrtc", suggest_nvrtc, METH_O, NULL},
                                  {"xla_handler", xla_handler, METH_NOARGS, NULL},
                                  {"xla_workspace", xla_workspace, METH_VARARGS, NULL},
                                  {"set_xla_threads", set_xla_threads, METH_O, NULL},
                                  {"load", load_file, METH_VARARGS, NULL},
                                  {"save", save_file, METH_VARARGS, NULL},
                                  {"load_graph", load_graph, METH_VARARGS, NULL},
                                  {"save_edges", save_edges, METH_VARARGS, NULL},
                                  {0}};

static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)add_members}, {0}};

static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                 .m_name = "tilework._native",
                                 .m_size = sizeof(PyTypeObject *),
                                 .m_methods = functions,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }

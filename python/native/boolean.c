/* The methods of Context for Boolean matrices. They release the GIL. */
#include "native.h"

int to_bits(PyObject *source, void *bits) {
    uint64_t *words;
    long long rows, cols;
    if (!PyArg_ParseTuple(source, "O&LL", to_pointer, &words, &rows, &cols))
        return 0;
    *(tw_bits *)bits = tw_bit_rows(words, rows, cols);
    return 1;
}

PyObject *bits_convert(PyObject *self, PyObject *arguments) {
    tw_view dense;
    tw_bits bits;
    int packs;
    if (!PyArg_ParseTuple(arguments, "O&O&p", to_view, &dense, to_bits, &bits, &packs))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved,
                             packs ? tw_bits_pack(context_of(self), dense, bits)
                                   : tw_bits_unpack(context_of(self), bits, dense));
}

PyObject *bits_multiply(PyObject *self, PyObject *arguments) {
    tw_bits a, b, c;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_bits, &a, to_bits, &b, to_bits, &c))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved, tw_bits_multiply(context_of(self), a, b, c));
}

PyObject *boolean_workspace(PyObject *self, PyObject *arguments) {
    long long m, n, k;
    size_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "LLL", &m, &n, &k) ||
        !check_status(context_of(self), tw_boolean_workspace(context_of(self), m, n, k, &bytes)))
        return NULL;
    return PyLong_FromSize_t(bytes);
}

/* Checks on views that every family shares. */
#ifndef TW_CORE_VIEW_H
#define TW_CORE_VIEW_H

#include "core/context.h"

typedef struct twi_shape_text {
    char text[TW_MAX_RANK * 22 + 4];
} twi_shape_text;

/* The shape as NumPy prints it. */
twi_shape_text twi_shape_of(const tw_view *view);
const char *twi_dtype_name(tw_dtype dtype);

static inline bool twi_is_float(tw_dtype dtype) { return dtype == TW_F32 || dtype == TW_F64; }

bool twi_view_is_empty(const tw_view *view);

/* Checks that a view of matrices is well formed and that the context's device can reach it. */
tw_status twi_view_check(tw_context *context, const tw_view *view, const char *name);

/* These take checked views. In doubt, which needs contrived strides, they report an overlap. */
bool twi_views_overlap(const tw_view *a, const tw_view *b);
bool twi_view_overlaps_itself(const tw_view *view);

/* Whether two views of one shape put every element at the same address. */
bool twi_views_coincide(const tw_view *a, const tw_view *b);

#endif

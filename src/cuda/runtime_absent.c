/* The GPU of a build without CUDA. There is none, so no GPU context can exist. */
#include "core/backend.h"
#include "core/internal.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int count_devices(const char **reason) {
    *reason = "this build is CPU only: it was made without nvcc, or for a machine without a GPU";
    return 0;
}

const twi_backend TWI_GPU_BACKEND = {.count = count_devices};

tw_status tw_internal_record_event(tw_context *context, void **event) {
    *event = NULL;
    return TW_OK;
}

void tw_internal_suggest_nvrtc(const char *path) {}
int tw_internal_has_passed(void *event, int waits) { return true; }
void tw_internal_destroy_event(void *event) {}
tw_status tw_internal_order_stream(tw_context *context, void *stream) { return TW_ERROR_NO_DEVICE; }
tw_status tw_internal_host_statuses(tw_context *context, int32_t **info) {
    return TW_ERROR_NO_DEVICE;
}

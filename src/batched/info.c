#include "batched/info.h"

static void set_real(const twi_run *run, void *list, int64_t index, float value) {
    if (list && run->dtype == TW_F32)
        ((float *)list)[index] = value;
    else if (list)
        ((double *)list)[index] = value;
}

tw_status twi_info_clear(tw_context *context, const twi_run *run) {
    const twi_lists *lists = &run->lists;
    if (!lists->info && !lists->determinants)
        return TW_OK;
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return twi_info_clear_gpu(context, run);
#endif
    (void)context;
    for (int64_t m = 0, index = 0; m < run->count; ++m, index += run->info_stride) {
        if (lists->info)
            lists->info[index] = 0;
        set_real(run, lists->determinants, index, lists->signs ? 0 : 1);
        set_real(run, lists->signs, index, 1);
    }
    return TW_OK;
}

tw_status tw_count_failures(tw_context *context, const int32_t *info, int64_t count,
                            int64_t *failures) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (count < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "count is negative");
    if (!failures || (!info && count > 0))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is NULL", failures ? "info" : "failures");
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context) && count > 0)
        return twi_info_count_gpu(context, info, count, failures);
#endif
    int64_t found = 0;
    for (int64_t m = 0; m < count; ++m)
        found += info[m] != 0;
    *failures = found;
    return tw_context_synchronize(context);
}

/* Makes the plan, by a counting sort. */
#include "pointers/sizes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/numbers.h"
#include "core/view.h"

tw_status twi_refuse_gpu(tw_context *context) {
    return !context ? TW_ERROR_ARGUMENT
           : twi_on_gpu(context)
               ? twi_fail(context, TW_ERROR_ARGUMENT,
                          "mixed sizes and arrays of pointers run on the CPU, not on a GPU")
               : TW_OK;
}

static int64_t checked(int32_t size) { return size < 0 || size > TWI_LARGEST_MIXED ? -1 : size; }

/* Returns the largest size. The sums stop at TWI_MOST_ENTRIES. */
static int64_t sum_sizes(const int32_t *sizes, tw_sizes *plan) {
    int64_t largest = 0;
    twi_sums sums = plan->before[0] = (twi_sums){0};
    for (int64_t i = 0; i < plan->count; ++i) {
        const int64_t n = twi_max(checked(sizes[i]), 0);
        sums = (twi_sums){sums.sizes + n, twi_min(sums.squares + n * n, TWI_MOST_ENTRIES)};
        plan->before[i + 1] = sums;
        largest = twi_max(largest, n);
    }
    return largest;
}

/* places[n] starts as 0, for n from -1 to `largest`. */
static void sort_by_size(const int32_t *sizes, int64_t largest, int64_t *places, tw_sizes *plan) {
    for (int64_t i = 0; i < plan->count; ++i)
        ++places[checked(sizes[i])];
    for (int64_t n = -1, first = 0; n <= largest; ++n) {
        const int64_t count = places[n];
        if (count > 0)
            plan->groups[plan->group_count++] = (twi_size_group){n, count, plan->members + first};
        places[n] = first;
        first += count;
    }
    for (int64_t i = 0; i < plan->count; ++i)
        plan->members[places[checked(sizes[i])]++] = (int32_t)i;
}

static tw_status fill(const int32_t *sizes, int64_t count, tw_sizes *plan) {
    plan->count = count;
    plan->before = malloc((size_t)(count + 1) * sizeof *plan->before);
    plan->members = malloc((size_t)(count + 1) * sizeof *plan->members);
    if (!plan->before || !plan->members)
        return TW_ERROR_MEMORY;
    const int64_t largest = sum_sizes(sizes, plan);
    if (plan->before[count].squares == TWI_MOST_ENTRIES)
        return TW_ERROR_ARGUMENT;
    plan->groups = malloc((size_t)(twi_min(largest, count) + 2) * sizeof *plan->groups);
    int64_t *places = plan->groups ? calloc((size_t)largest + 2, sizeof *places) : NULL;
    if (!places)
        return TW_ERROR_MEMORY;
    sort_by_size(sizes, largest, places + 1, plan);
    free(places);
    return TW_OK;
}

tw_status tw_sizes_create(tw_context *context, const int32_t *sizes, int64_t count,
                          tw_sizes **plan) {
    if (plan)
        *plan = NULL;
    TWI_TRY(twi_refuse_gpu(context));
    if (!plan)
        return twi_fail(context, TW_ERROR_ARGUMENT, "plan is NULL");
    if (count < 0 || count > INT32_MAX)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "count is %" PRId64 ", but must be from 0 to 2^31 - 1", count);
    TWI_TRY(twi_check_array(context, sizes, count, sizeof *sizes, "sizes"));
    tw_sizes *made = calloc(1, sizeof *made);
    const tw_status status = made ? fill(sizes, count, made) : TW_ERROR_MEMORY;
    if (status == TW_OK) {
        *plan = made;
        return TW_OK;
    }
    tw_sizes_destroy(made);
    return twi_fail(context, status,
                    status == TW_ERROR_MEMORY
                        ? "not enough memory to sort the sizes"
                        : "the sizes make more entries than any memory holds");
}

void tw_sizes_destroy(tw_sizes *plan) {
    if (!plan)
        return;
    free(plan->groups);
    free(plan->members);
    free(plan->before);
    free(plan);
}

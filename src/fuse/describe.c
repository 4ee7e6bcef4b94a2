/* A plan in words: a line for each fused stage, and for each series of ordinary calls. */
#include <stdio.h>

#include "fuse/plan.h"

static void list_steps(FILE *text, const twi_plan *plan, int first, int last) {
    enum { MOST_NAMED = 16 };
    fprintf(text, "%d step%s (", last - first, last - first == 1 ? "" : "s");
    for (int at = first; at < last && at < first + MOST_NAMED; ++at)
        fprintf(text, "%s%s", at > first ? ", " : "", twi_step_name(twi_step_at(plan, at)));
    fputs(last - first > MOST_NAMED ? ", ...)" : ")", text);
}

static void describe_fused(FILE *text, const twi_plan *plan, const twi_stage *stage) {
    fputs(stage->code ? "fused in vector lanes: " : "fused in one kernel: ", text);
    list_steps(text, plan, stage->first, stage->last);
    if (stage->kernel.registers)
        fprintf(text, ", with %d registers and %d bytes of local memory for each thread",
                stage->kernel.registers, stage->kernel.local_bytes);
    if (!stage->code)
        fputs(stage->kernel.is_from_disk ? "; from the disk cache" : "; compiled by NVRTC", text);
}

bool twi_describe_plan(twi_plan *plan) {
    size_t length;
    FILE *text = open_memstream(&plan->text, &length);
    if (!text)
        return false;
    for (int i = 0; i < plan->stage_count; ++i) {
        const twi_stage *stage = &plan->stages[i];
        fprintf(text, "%s%s", i ? "\n" : "", i < plan->shared_stages ? "once for all items, " : "");
        if (stage->is_fused) {
            describe_fused(text, plan, stage);
            continue;
        }
        while (i + 1 < plan->stage_count && i + 1 != plan->shared_stages &&
               plan->stages[i + 1].reason == stage->reason)
            ++i;
        fputs("ordinary calls: ", text);
        list_steps(text, plan, stage->first, plan->stages[i].last);
        fprintf(text, ", since %s", stage->reason);
    }
    const bool has_failed = ferror(text);
    return fclose(text) == 0 && !has_failed && plan->text;
}

// Copies an operand's lines to shared memory, a stage of terms at a time, for any strides. There
// the lines are side by side: term t of line i is at t * PITCH + i. What is past an end is zero.
#ifndef TW_GEMM_LINE_LOADER_CUH
#define TW_GEMM_LINE_LOADER_CUH

#include "gemm/parts.cuh"

#define TWI_COPY_OR_ZERO(cache)                                                                    \
    asm volatile("{\n.reg .pred absent;\nsetp.eq.s32 absent, %3, 0;\ncp.async." cache              \
                 ".shared.global.L2::128B [%0], [%1], %2, absent;\n}"                              \
                 :                                                                                 \
                 : "r"(shared), "l"(global), "n"(BYTES), "r"(int(is_present))                      \
                 : "memory")

template <int BYTES>
TWI_DEVICE void copy_or_zero(unsigned shared, const void *global, bool is_present) {
    if constexpr (BYTES == 16)
        TWI_COPY_OR_ZERO("cg");
    else
        TWI_COPY_OR_ZERO("ca");
}

#undef TWI_COPY_OR_ZERO

// Whether 16 bytes of neighbouring lines can be copied at once.
template <typename T> bool suits_wide_copies(const Lines<T> &lines) {
    return lines.line_stride == 1 && is_wide_aligned(lines.data) &&
           (lines.count | lines.term_stride | lines.matrix_stride) % Wide<T>::SIZE == 0;
}

template <typename T, int LINES, int TERMS, int THREADS, bool IS_WIDE> class LineLoader {
    // The block copies TERM_LANES terms of LINE_LANES * RUN lines at a time.
    static constexpr int RUN = IS_WIDE ? Wide<T>::SIZE : 1,
                         LINE_LANES = IS_WIDE ? LINES / RUN : THREADS / 8,
                         TERM_LANES = THREADS / LINE_LANES;
    static_assert(TERMS % TERM_LANES == 0 && LINES % (LINE_LANES * RUN) == 0);

    const Lines<T> &lines;
    const T *from;
    unsigned offset;
    int terms_left, lines_left;

  public:
    // The padding spreads 8 terms of 4 lines over all banks.
    static constexpr int PITCH = LINES + 4, SIZE = PITCH * TERMS;

    TWI_DEVICE LineLoader(const Parts<T> &parts, const Lines<T> &lines, unsigned part, int tile)
        : lines(lines) {
        const bool along_terms = !IS_WIDE && lines.runs_along_terms();
        const int thread = int(threadIdx.x),
                  term = along_terms ? thread % TERM_LANES : thread / LINE_LANES,
                  line = (along_terms ? thread / TERM_LANES : thread % LINE_LANES) * RUN;
        from = parts.line_of(lines, part, int64_t(tile) * LINES + line) + term * lines.term_stride;
        offset = (term * PITCH + line) * sizeof(T);
        terms_left = parts.terms_of(part) - term;
        lines_left = int(min(lines.count - int64_t(tile) * LINES, int64_t(LINES))) - line;
    }

    TWI_DEVICE void fetch(unsigned stage) {
#pragma unroll
        for (int term = 0; term < TERMS; term += TERM_LANES) {
            const int present = term < terms_left ? lines_left : 0;
            const T *entry = from;
#pragma unroll
            for (int line = 0; line < LINES; line += LINE_LANES * RUN) {
                copy_or_zero<RUN * sizeof(T)>(stage + offset + (term * PITCH + line) * sizeof(T),
                                              entry, line < present);
                entry = stepped(entry, LINE_LANES * lines.line_stride);
            }
            from = stepped(from, TERM_LANES * lines.term_stride);
        }
        terms_left -= TERMS;
    }
};

#endif

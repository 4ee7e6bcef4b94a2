/* One item of any step. */
#ifndef TW_BATCHED_SPECTRAL_STEPS_H
#define TW_BATCHED_SPECTRAL_STEPS_H

#include "batched/spectral/qr_steps.h"
#include "batched/spectral/reduction.h"
#include "batched/spectral/reflectors.h"

/* Of any step but those that run once for each reflector. */
TWI_STEP void run_other_item(twi_spectral_step step, problem p, int j) {
    switch (step) {
    case TWI_FIND_MAXIMA:
        find_maximum(p, j);
        break;
    case TWI_JOIN_MAXIMA:
        join_maxima(p);
        break;
    case TWI_LOAD_SCALED:
        load_scaled(p, j);
        break;
    case TWI_START_LEAVES:
        start_leaf(p, j);
        break;
    case TWI_SORT_POLES:
        sort_pole(p, j);
        break;
    case TWI_DEFLATE:
        deflate(p, j);
        break;
    case TWI_FIND_ROOTS:
        find_root(p, halves_around(p.job, j), j);
        break;
    case TWI_FIND_WEIGHTS:
        find_weight(p, halves_around(p.job, j), j);
        break;
    case TWI_FIND_VECTORS:
        find_vector(p, j);
        break;
    case TWI_MAKE_COMPLEX:
        make_complex(p, j);
        break;
    case TWI_EXTEND_VECTORS:
        extend_vector(p, j);
        break;
    case TWI_COPY_REFLECTORS:
        copy_reflector(p, j);
        break;
    case TWI_SOLVE_REFLECTORS:
        solve_reflectors(p, j);
        break;
    case TWI_SCALE_VECTORS:
        scale_vector(p, j);
        break;
    case TWI_START_Q:
        start_q(p, j);
        break;
    case TWI_STORE_QR:
        store_qr(p, j);
        break;
    default:
        store_result(p, j);
        break;
    }
}

TWI_STEP void run_item(twi_spectral_step step, problem p, int64_t item) {
    if (step == TWI_MULTIPLY_TILES)
        multiply_tiles(p, item);
    else if (step == TWI_REFLECT)
        reflect(p, item);
    else if (step == TWI_REFLECT_PANEL)
        reflect_panel(p, (int)item);
    else
        run_other_item(step, p, (int)item);
}

#endif

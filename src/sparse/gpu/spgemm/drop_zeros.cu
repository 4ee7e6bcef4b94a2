// Leaves out the integer blocks that came out all zero. A bit marks each block that stays, and a
// scan of the bits gives its place. Blocks then move down through a small buffer, a range at a
// time, so that the result is never held twice.
#include "core/memory.h"
#include "cuda/reduce.cuh"
#include "cuda/scan.h"
#include "sparse/phases.h"

namespace {

constexpr int THREADS = 256;
constexpr int64_t BUFFER_BYTES = 1 << 25;

struct Job {
    tw_bsr c;
    int64_t rows;
    unsigned *kept;
    int64_t *places; // of each word's first block
    // Words to move: `count` of them, `width` to a block, which were at block `first` of `to`.
    const uint32_t *buffer;
    uint32_t *to;
    int64_t first;
    int count, width;
};

TWI_DEVICE int64_t thread_index() { return int64_t(blockIdx.x) * THREADS + threadIdx.x; }

TWI_DEVICE int64_t place_of(const Job &job, int64_t block) {
    return job.places[block / WARP] + __popc(job.kept[block / WARP] & lanes_before(block % WARP));
}

// One bit more than there are blocks, for the end of the last row.
__global__ void mark_kept(Job job) {
    const int64_t block = thread_index();
    const int width = job.c.block_size * job.c.block_size;
    const uint32_t *values = static_cast<const uint32_t *>(job.c.values) + block * width;
    bool stays = false;
    for (int at = 0; block < job.c.blocks && at < width && !stays; ++at)
        stays = values[at] != 0;
    const unsigned word = __ballot_sync(ALL_LANES, stays);
    if (block % WARP == 0 && block <= job.c.blocks) {
        job.kept[block / WARP] = word;
        job.places[block / WARP] = __popc(word);
    }
}

__global__ void move_rows(Job job) {
    if (thread_index() <= job.rows)
        job.c.indptr[thread_index()] = place_of(job, job.c.indptr[thread_index()]);
}

__global__ void move_words(Job job) {
    const int at = int(thread_index());
    const int64_t block = job.first + at / job.width;
    if (at < job.count && job.kept[block / WARP] >> block % WARP & 1)
        job.to[place_of(job, block) * job.width + at % job.width] = job.buffer[at];
}

tw_status launch_over(tw_context *context, void (*kernel)(Job), int64_t threads, const Job &job) {
    return launch(context, kernel, {twi_divide_up(threads, THREADS), 1}, THREADS, 0, job);
}

tw_status move_array(tw_context *context, Job job, void *array, int width, void *buffer) {
    const int64_t range_blocks = BUFFER_BYTES / sizeof(uint32_t) / width;
    job.buffer = static_cast<uint32_t *>(buffer);
    job.to = static_cast<uint32_t *>(array);
    job.width = width;
    for (job.first = 0; job.first < job.c.blocks; job.first += range_blocks) {
        job.count = int(twi_min(range_blocks, job.c.blocks - job.first) * width);
        TWI_TRY(twi_cuda_copy(context, buffer, job.to + job.first * width,
                              job.count * sizeof(uint32_t)));
        TWI_TRY(launch_over(context, move_words, job.count, job));
    }
    return TW_OK;
}

tw_status drop_zeros(tw_context *context, tw_bsr *c, int64_t words, void *memory) {
    auto *scratch = static_cast<int64_t *>(memory);
    Job job = {*c, twi_block_rows(c)};
    job.places = scratch + TWI_SCAN_SCRATCH;
    job.kept = reinterpret_cast<unsigned *>(job.places + words + 1);
    void *buffer = job.kept + words;
    int64_t *mailbox;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    TWI_TRY(launch_over(context, mark_kept, c->blocks + 1, job));
    TWI_TRY(twi_cuda_scan(context, job.places, words, scratch, mailbox));
    TWI_TRY(twi_cuda_synchronize(context));
    if (*mailbox == c->blocks)
        return TW_OK;
    c->blocks = *mailbox;
    TWI_TRY(launch_over(context, move_rows, job.rows + 1, job));
    TWI_TRY(move_array(context, job, c->indices, 1, buffer));
    return move_array(context, job, c->values, c->block_size * c->block_size, buffer);
}

} // namespace

tw_status twi_drop_zeros_on_gpu(tw_context *context, tw_bsr *c) {
    const int64_t words = c->blocks / WARP + 1;
    const int64_t bytes =
        int64_t((TWI_SCAN_SCRATCH + words + 1) * sizeof(int64_t) + words * sizeof(unsigned)) +
        twi_min(twi_value_bytes(c), BUFFER_BYTES);
    void *memory;
    TWI_TRY(twi_allocate_on(context, context->device, bytes, &memory));
    const tw_status status = drop_zeros(context, c, words, memory);
    twi_free_async(context, context->device, memory);
    const tw_status waited = twi_cuda_synchronize(context);
    return status == TW_OK ? waited : status;
}

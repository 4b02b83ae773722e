/* Reads one buffer and writes another, once each and in step, computing next to nothing. */
#include <stddef.h>
#include <stdint.h>

#ifdef __AVX2__
typedef uint64_t vector __attribute__((vector_size(32)));
#else
typedef uint64_t vector __attribute__((vector_size(16)));
#endif

typedef struct {
    const vector *source;
    vector *target;
    size_t read_bytes, write_bytes, threads;
} traffic;

enum { BLOCK_BYTES = 16384 }; /* of the larger buffer, between turns from reading to writing */

void move_bytes(const traffic *t) {
    /* The source is read as two halves side by side: one stream alone doesn't fill the memory bus. */
    const size_t half = t->read_bytes / sizeof(vector) / 2, writes = t->write_bytes / sizeof(vector);
    const size_t blocks = (t->read_bytes > t->write_bytes ? t->read_bytes : t->write_bytes) / BLOCK_BYTES + 1;
    const vector *const low = t->source, *const high = low + half;
    vector *const target = t->target;
#pragma omp parallel for schedule(static) num_threads(t->threads)
    for (size_t block = 0; block < blocks; block++) {
        vector a = {0}, b = {0};
        for (size_t i = half * block / blocks, end = half * (block + 1) / blocks; i < end; i++) {
            a ^= low[i];
            b ^= high[i];
        }
        volatile vector kept = a + b; /* so that a block with nothing to write still reads */
        const vector value = kept;
        for (size_t i = writes * block / blocks, end = writes * (block + 1) / blocks; i < end; i++) target[i] = value;
    }
}

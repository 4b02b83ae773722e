/* Each thread's scratch: a chain of blocks that is used as a stack. */
#include <stdatomic.h>
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "engine/worker.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
#define MIN_BYTES 0 /* a block for every request, so that the sanitizer sees each one's bounds */
#else
#define MIN_BYTES (2 << 20) /* more than nearly any tile needs; untouched pages cost nothing */
#endif

/* A larger block's pages are touched here, where a signal is seen: their faults would hold up a kernel for long. */
#define SLOW_BYTES (64 << 20)
#define PAGE 4096
#define HUGE_BYTES (4 << 20) /* from which a block asks for huge pages, as NumPy's arrays do */

#ifdef _WIN32
#include <malloc.h>
#define aligned_alloc(alignment, bytes) _aligned_malloc(bytes, alignment)
#define free _aligned_free
#endif

struct block {
    block *next;
    size_t bytes;
    _Alignas(64) char data[];
};

/* First blocks are kept between calls: malloc would hand their pages back, and each call would fault them in again. */
#define SPARES 64
static struct {
    _Alignas(128) _Atomic(block *) block;
} spares[SPARES];

void ask_for_huge_pages(char *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_BYTES) madvise(memory + -(uintptr_t)memory % PAGE, bytes - PAGE, MADV_HUGEPAGE);
#else
    (void)memory;
    (void)bytes;
#endif
}

static block *new_block(worker *w, size_t bytes) {
    block *b = aligned_alloc(64, sizeof(block) + bytes);
    if (!b) fail(w, FP_NO_MEMORY, 0);
    ask_for_huge_pages(b->data, bytes);
    b->next = NULL;
    b->bytes = bytes;
    return b;
}

static void free_chain(block *b) {
    for (block *next; b; b = next) {
        next = b->next;
        free(b);
    }
}

static void enter_block(worker *w, block *b) {
    w->scratch = (scratch_mark){b, b->data, b->data + b->bytes, w->scratch.held};
}

void open_scratch(worker *w, int share) {
    w->first_block = atomic_exchange(&spares[share % SPARES].block, NULL);
    if (!w->first_block) w->first_block = new_block(w, MIN_BYTES);
    enter_block(w, w->first_block);
}

void close_scratch(worker *w, int share) {
    if (!w->first_block) return;
    free_chain(w->first_block->next), free_chain(w->second_block);
    w->first_block->next = NULL;
    free(atomic_exchange(&spares[share % SPARES].block, w->first_block));
}

/* The foot of a stack that is apart from the first. */
scratch_mark second_stack(worker *w) {
    block *const b = w->second_block ? w->second_block : (w->second_block = new_block(w, MIN_BYTES));
    return (scratch_mark){b, b->data, b->data + b->bytes, w->scratch.held};
}

void grow_scratch(worker *w, size_t bytes) {
    block *const current = w->scratch.block;
    if (!current->next || current->next->bytes < bytes || MIN_BYTES == 0) {
        free_chain(current->next);
        current->next = NULL;
        current->next = new_block(w, max(bytes, MIN_BYTES));
        for (size_t at = 0; bytes > SLOW_BYTES && at < bytes; at += PAGE)
            current->next->data[at] = 0, spend(w, PAGE / 32);
    }
    enter_block(w, current->next);
}

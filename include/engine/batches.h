/* Loops over items that say where to store. */
#pragma once

#include "at_once.h"
#include "engine/worker.h"

/* Runs the statement for each `batch` of items from the i-th on, which are all loaded first: see AT_ONCE. */
#define IN_BATCHES(from, count, ...)                                                                                   \
    for (int64_t i = 0; i < count;) {                                                                                  \
        uint64_t batch[AT_ONCE];                                                                                       \
        if (count - i >= AT_ONCE) {                                                                                    \
            enum { size = AT_ONCE };                                                                                   \
            FOR_BATCH batch[j] = from[i + j];                                                                          \
            __VA_ARGS__;                                                                                               \
            i += size;                                                                                                 \
            spend(w, size / 2);                                                                                        \
        } else {                                                                                                       \
            enum { size = 1 };                                                                                         \
            batch[0] = from[i];                                                                                        \
            __VA_ARGS__;                                                                                               \
            i++;                                                                                                       \
        }                                                                                                              \
    }
#define FOR_BATCH _Pragma("GCC unroll 8") for (int j = 0; j < size; j++)

/* Lists of types, from which the tables make their kernels. Each calls F once for each of its entries. */
#pragma once

// clang-format off
#define NARROW_INTEGERS(F, ...) F(__VA_ARGS__, U8) F(__VA_ARGS__, I8) F(__VA_ARGS__, U16) F(__VA_ARGS__, I16)
#define WIDE_INTEGERS(F, ...) F(__VA_ARGS__, U32) F(__VA_ARGS__, I32) F(__VA_ARGS__, U64) F(__VA_ARGS__, I64)
#define UNSIGNED(F, ...) F(__VA_ARGS__, U8) F(__VA_ARGS__, U16) F(__VA_ARGS__, U32) F(__VA_ARGS__, U64)
#define HALVES(F, ...) F(__VA_ARGS__, F16) F(__VA_ARGS__, BF16)
#define HALF_BITS(F, ...) F(__VA_ARGS__, F16_BITS) F(__VA_ARGS__, BF16_BITS)
#define FULL_FLOATS(F, ...) F(__VA_ARGS__, F32) F(__VA_ARGS__, F64)
#define LOADED_AS(F, way) F(F32, F32_##way) F(F64, F64_##way)
#define INTEGER_TYPES(F, ...) NARROW_INTEGERS(F, __VA_ARGS__) WIDE_INTEGERS(F, __VA_ARGS__)
#define NUMBERS(F, ...) INTEGER_TYPES(F, __VA_ARGS__) HALVES(F, __VA_ARGS__) FULL_FLOATS(F, __VA_ARGS__)

/* op, accumulator */
#define REDUCERS(F) NUMBERS(F, MAX) NUMBERS(F, MIN) F(SUM, I16) F(SUM, I32) F(SUM, I64) FULL_FLOATS(F, SUM)
#define ARGMAXES(F) F(I32) F(I64) F(F32) F(F64)
// clang-format on

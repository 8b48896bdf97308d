// The innermost loop of every product. It is all that differs between instruction sets.
#pragma once

#include <cstdint>
#include <cstring>

#include "matrix.h"
#include "numbers.h"

#ifdef __AVX512BF16__
#include <immintrin.h>
#endif

namespace revsum {

// A tile's sums fill three quarters of the vector registers.
#if defined(__AVX512F__) || defined(REVSUM_AVX512_SHAPES)
constexpr Index kLanes = 16, kTileVectors = 4;
#elif defined(__AVX2__)
constexpr Index kLanes = 8, kTileVectors = 2;
#elif defined(__aarch64__)
constexpr Index kLanes = 4, kTileVectors = 4;
#else
constexpr Index kLanes = 4, kTileVectors = 2;
#endif
constexpr Index kTileRows = 6;
constexpr Index kTileColumns = kTileVectors * kLanes;

// Operands come in words of 32 bits: one float, or two bfloat16s that are neighbours in the sum.
template <class T>
constexpr Index kPerWord = sizeof(std::uint32_t) / sizeof(T);

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Words = std::uint32_t __attribute__((vector_size(kLanes * sizeof(float))));

template <class Value>
inline Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline Floats add_products(Floats sums, Words left, Words right) {
  if constexpr (std::is_same_v<T, float>) {
    return sums + Floats(left) * Floats(right);
  } else {
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sums, __m512bh(left), __m512bh(right));
#else
    sums += Floats(left & 0xFFFF0000U) * Floats(right & 0xFFFF0000U);
    return sums + Floats(left << 16U) * Floats(right << 16U);
#endif
  }
}

// sums += left * panel, for kRows rows. Each sum takes its terms in order, whatever its neighbours.
template <Index kRows, class T>
void add_tile(const T* left, Index row_stride, Index word_stride, const T* panel, Index words,
              float* sums, Index sums_stride) {
  Floats tile[kRows][kTileVectors] = {};
  for (Index row = 0; row < kRows; ++row) {
    for (Index column = 0; column < kTileColumns; column += 16) {
      __builtin_prefetch(sums + row * sums_stride + column);
    }
  }
#pragma GCC unroll 4
  for (Index word = 0; word < words; ++word) {
#pragma GCC unroll 6
    for (Index row = 0; row < kRows; ++row) {
      const Words repeated = Words{} + load<std::uint32_t>(left + row * row_stride);
#pragma GCC unroll 4
      for (Index vector = 0; vector < kTileVectors; ++vector) {
        const auto right = load<Words>(panel + vector * kLanes * kPerWord<T>);
        tile[row][vector] = add_products<T>(tile[row][vector], repeated, right);
      }
    }
    left += word_stride;
    panel += kTileColumns * kPerWord<T>;
  }
#pragma GCC unroll 6
  for (Index row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (Index vector = 0; vector < kTileVectors; ++vector) {
      float* place = sums + row * sums_stride + vector * kLanes;
      const Floats total = load<Floats>(place) + tile[row][vector];
      std::memcpy(place, &total, sizeof total);
    }
  }
}

}  // namespace revsum

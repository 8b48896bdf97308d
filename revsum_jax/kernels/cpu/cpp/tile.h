// The innermost loop of a product, on vector registers.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "matrix.h"
#include "numbers.h"

#ifdef __AVX2__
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

// Operands come in words of 32 bits: one float, or two 16-bit numbers that are neighbours in the
// sum.
template <class T>
constexpr Index kPerWord = sizeof(std::uint32_t) / sizeof(T);

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Words = std::uint32_t __attribute__((vector_size(kLanes * sizeof(float))));

using Integers = std::int32_t __attribute__((vector_size(kLanes * sizeof(float))));

template <class T>
using Sums = std::conditional_t<std::is_integral_v<T>, Integers, Floats>;

template <class Value>
inline Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline Sums<T> add_products(Sums<T> sums, Words left, Words right) {
  if constexpr (std::is_same_v<T, float>) {
    return sums + Floats(left) * Floats(right);
  } else if constexpr (std::is_integral_v<T>) {
#ifdef __AVX512VNNI__
    return Integers(_mm512_dpwssd_epi32(__m512i(sums), __m512i(left), __m512i(right)));
#elif defined(__AVX512F__)
    return sums + Integers(_mm512_madd_epi16(__m512i(left), __m512i(right)));
#elif defined(__AVX2__)
    return sums + Integers(_mm256_madd_epi16(__m256i(left), __m256i(right)));
#else
    sums += (Integers(left) >> 16) * (Integers(right) >> 16);
    return sums + (Integers(left << 16U) >> 16) * (Integers(right << 16U) >> 16);
#endif
  } else {
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sums, __m512bh(left), __m512bh(right));
#else
    sums += Floats(left & 0xFFFF0000U) * Floats(right & 0xFFFF0000U);
    return sums + Floats(left << 16U) * Floats(right << 16U);
#endif
  }
}

// Where the words of a product's left operand are. Strides count Ts.
template <class T>
struct Left {
  const T* data;
  Index tile_stride;
  Index row_stride;  // Within a tile.
  Index word_stride;
};

template <class T>
class Tile {
 public:
  static constexpr Index kRows = 6, kColumns = kTileVectors * kLanes;
  static constexpr Index kDepth = kPerWord<T>;  // The terms of a sum that are taken at once.

  // sums += left * panel. Each sum takes its terms in order, whatever its neighbours.
  void add(Left<T> left, const T* panel, Index words, Matrix<float> sums) const {
    static constexpr std::array kByRows{add_rows<1>, add_rows<2>, add_rows<3>,
                                        add_rows<4>, add_rows<5>, add_rows<kRows>};
    kByRows[sums.rows - 1](left, panel, words, sums);
  }

  // Turns a strip of kRows columns into a left operand, which here it already is.
  static void transpose(T* /*strip*/, Index /*words*/) {}

 private:
  template <Index kHeight>
  static void add_rows(Left<T> left, const T* panel, Index words, Matrix<float> sums) {
    Sums<T> tile[kHeight][kTileVectors] = {};
    prefetch(sums);
#pragma GCC unroll 4
    for (Index word = 0; word < words; ++word) {
#pragma GCC unroll 6
      for (Index row = 0; row < kHeight; ++row) {
        const Words repeated = Words{} + load<std::uint32_t>(left.data + row * left.row_stride);
#pragma GCC unroll 4
        for (Index vector = 0; vector < kTileVectors; ++vector) {
          const auto right = load<Words>(panel + vector * kLanes * kPerWord<T>);
          tile[row][vector] = add_products<T>(tile[row][vector], repeated, right);
        }
      }
      left.data += left.word_stride;
      panel += kColumns * kPerWord<T>;
    }
#pragma GCC unroll 6
    for (Index row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
      for (Index vector = 0; vector < kTileVectors; ++vector) {
        float* place = sums[row] + vector * kLanes;
        const Floats total =
            load<Floats>(place) + __builtin_convertvector(tile[row][vector], Floats);
        std::memcpy(place, &total, sizeof total);
      }
    }
  }
};

}  // namespace revsum

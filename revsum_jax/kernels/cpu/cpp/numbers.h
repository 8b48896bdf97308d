// bfloat16 and the activations, as branch-free scalar code that compilers vectorise.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "matrix.h"

namespace revsum {

// The top half of a float's bits.
enum class BFloat16 : std::uint16_t {};

// Rounds to the nearest, and ties to even.
template <class To, class From>
inline To as(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<To, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16U);
  } else if constexpr (std::is_integral_v<To>) {
    // The sum's low bits hold the whole number. Unlike a cast, this is defined for NaN.
    return static_cast<To>(std::bit_cast<std::uint32_t>(value + 0x1.8p23F));
  } else {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
    return static_cast<BFloat16>(std::isnan(value) ? 0x7FC0U : rounded);  // A carry can unmake NaN.
  }
}

template <class From, class To>
inline void convert(const From* from, Index count, To* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) to[i] = as<To>(from[i]);
}

template <class T>
inline void add_scaled(float scale, const T* from, Index count, float* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) to[i] += scale * as<float>(from[i]);
}

template <class Term>
inline float sum(Index count, const Term& term) {
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (Index i = 0; i < count; ++i) total += term(i);
  return total;
}

inline float dot(const float* left, const float* right, Index count) {
  return sum(count, [=](Index i) { return left[i] * right[i]; });
}

// e^x = 2^n e^r, with n whole and r so small that seven terms of Taylor's series give e^r.
// It levels off past +-80. NaN fails both comparisons, and so comes out as NaN.
inline float bounded_exp(float x) {
  x = x > 80 ? 80 : x;
  x = x < -80 ? -80 : x;
  constexpr float kRounder =
      0x1.8p23F + 127;  // Leaves n, with the exponent's bias, in the low bits.
  const float rounded = x * std::numbers::log2e_v<float> + kRounder;
  const float r = x - (rounded - kRounder) * std::numbers::ln2_v<float>;
  const float high_terms = 1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F)));
  const float series = 1 + r * (1 + r * (1 / 2.F + r * high_terms));
  return series * std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) << 23U);
}

inline float sigmoid(float x) { return 1 / (1 + bounded_exp(-x)); }
inline float tanh(float x) { return 2 * sigmoid(2 * x) - 1; }

// x times the normal distribution's share below x, to 1e-7 (Abramowitz and Stegun, 26.2.17).
inline float gelu(float x) {
  const float t = 1 / (1 + 0.2316419F * std::abs(x));
  const float high_terms = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
  const float series = t * (0.319381530F + t * (-0.356563782F + t * high_terms));
  constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const float tail = kPeak * bounded_exp(-x * x / 2) * series;
  return x * (x > 0 ? 1 - tail : tail);
}

}  // namespace revsum

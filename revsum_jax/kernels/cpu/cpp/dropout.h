// The same masks as `kernels/dropout.py` draws.
#pragma once

#include <cstdint>

#include "call.h"
#include "matrix.h"
#include "texts.h"

namespace revsum {

class Dropout {
 public:
  // Takes the call's next three arguments.
  Dropout(Call& call, const Texts& texts)
      : seeds_(call.argument<std::uint32_t>("seeds", {texts.count()}).data),
        threshold_(*call.argument<std::uint32_t>("threshold", {}).data),
        scale_(*call.argument<float>("scale", {}).data) {}

  // What each of a token's features is multiplied by.
  void fill_factors(Index text, Index position, Index features, float* factors) const {
    const std::uint32_t token_seed = hash(seeds_[text], position), threshold = threshold_;
    const float scale = scale_;
#pragma omp simd
    for (Index i = 0; i < features; ++i) factors[i] = hash(token_seed, i) >= threshold ? scale : 0;
  }

  bool drops_nothing() const { return threshold_ == 0 && scale_ == 1; }

 private:
  static std::uint32_t hash(std::uint32_t seed, Index counter) {
    std::uint32_t bits = seed + static_cast<std::uint32_t>(counter) * 0x9E3779B9U;
    bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU;
    bits = (bits ^ (bits >> 13U)) * 0xC2B2AE35U;
    return bits ^ (bits >> 16U);
  }

  const std::uint32_t* seeds_;
  std::uint32_t threshold_;
  float scale_;
};

}  // namespace revsum

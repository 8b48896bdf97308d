#include "dropout.h"

#include <vector>

#include "kernels.h"

namespace revsum {

// It is its own gradient. The result may be the argument's buffer.
void drop_out(Call& call) {
  const Texts texts(call);
  const auto states = texts.checked(call.argument<float>("states", {kAny, kAny}));
  const Dropout dropout(call, texts);
  const auto dropped = call.result<float>("dropped", {states.rows, states.columns});

  call.threads().for_each(texts.count(), [&](Index text) {
    std::vector<float> factors(states.columns);
    const auto from = texts.of(text, states);
    const auto to = texts.of(text, dropped);
    for (Index t = 0; t < from.rows; ++t) {
      dropout.fill_factors(text, t, from.columns, factors.data());
#pragma omp simd
      for (Index i = 0; i < from.columns; ++i) to[t][i] = from[t][i] * factors[i];
    }
  });
}

}  // namespace revsum

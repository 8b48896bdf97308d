// Into and out of the packed layout. The kernels come in pairs, each the other's gradient.
#include <algorithm>

#include "kernels.h"
#include "numbers.h"
#include "texts.h"

namespace revsum {

void pack_texts(Call& call) {
  const Texts texts(call);
  const auto padded = texts.checked(call.argument<float>("padded", {kAny, texts.count(), kAny}));
  const auto packed = call.result<float>("packed", {padded.rows, padded.columns});

  call.threads().for_each(texts.count(), [&](Index text) {
    const auto own = texts.of(text, packed);
    for (Index t = 0; t < own.rows; ++t) {
      std::copy_n(padded[t * texts.count() + text], own.columns, own[t]);
    }
  });
}

void pad_texts(Call& call) {
  const Texts texts(call);
  const auto packed = call.argument<float>("packed", {kAny, kAny});
  const Index width = texts.width_of(packed.rows);
  const auto padded = call.result<float>("padded", {width, texts.count(), packed.columns});

  call.threads().for_each(width, [&](Index t) {
    for (Index text = 0; text < texts.count(); ++text) {
      float* to = padded[t * texts.count() + text];
      if (t < texts.length(text)) {
        std::copy_n(packed[texts.start(text) + t], packed.columns, to);
      } else {
        std::fill_n(to, packed.columns, 0.F);
      }
    }
  });
}

void sum_texts(Call& call) {
  const Texts texts(call);
  const auto packed = texts.checked(call.argument<float>("packed", {kAny, kAny}));
  const auto sums = call.result<float>("sums", {texts.count(), packed.columns});

  sums.clear();
  call.threads().for_each(texts.count(), [&](Index text) {
    const auto own = texts.of(text, packed);
    for (Index t = 0; t < own.rows; ++t) add_scaled(1, own[t], own.columns, sums[text]);
  });
}

void spread_over_texts(Call& call) {
  const Texts texts(call);
  const auto vectors = call.argument<float>("vectors", {texts.count(), kAny});
  const auto packed = texts.checked(call.result<float>("packed", {kAny, vectors.columns}));

  call.threads().for_each(texts.count(), [&](Index text) {
    const auto own = texts.of(text, packed);
    for (Index t = 0; t < own.rows; ++t) std::copy_n(vectors[text], own.columns, own[t]);
  });
}

}  // namespace revsum

// Equations 3 and 4 over the tokens: scores, softmax, dropout, the residual and LayerNorm.
// A task takes one text, whose states stay in cache between its two passes.
#include <algorithm>
#include <cmath>
#include <vector>

#include "dropout.h"
#include "kernels.h"
#include "numbers.h"
#include "texts.h"

namespace revsum {
namespace {

// The arguments that both passes start with.
struct Sublayer {
  explicit Sublayer(Call& call)
      : texts(call),
        states(texts.checked(call.argument<float>("states", {kAny, kAny}))),
        features(states.columns),
        probes(call.argument<float>("probes", {texts.count(), kAny, features})),
        heads(texts.count() == 0 ? 1 : probes.rows / texts.count()),
        values(call.argument<float>("values", {texts.count(), features})),
        scale(call.argument<float>("scale", {features}).data),
        bias(call.argument<float>("bias", {features}).data),
        epsilon(*call.argument<float>("epsilon", {}).data),
        dropout(call, texts) {
    require(heads > 0 && features % heads == 0, "the heads must divide the features");
  }

  Index head_size() const { return features / heads; }
  const float* probe(Index text, Index head) const { return probes[text * heads + head]; }

  Texts texts;
  Matrix<const float> states;
  Index features;
  Matrix<const float> probes;
  Index heads;
  Matrix<const float> values;
  const float* scale;
  const float* bias;
  float epsilon;
  Dropout dropout;
};

// Equation 4 for one text, a token at a time, up to LayerNorm's scale and bias.
struct Normalizer {
  Normalizer(const Sublayer& sublayer, Index text_index)
      : layer(sublayer), text(text_index), factors(layer.features, 1), normalized(layer.features) {}

  // Fills `factors` and `normalized`, and returns the inverse of the deviation.
  float advance_to(Index t, const float* attention) {
    const Index features = layer.features, head_size = layer.head_size();
    const float *state = layer.states[layer.texts.start(text) + t], *value = layer.values[text];
    float *x = normalized.data(), *factor = factors.data();
    if (!layer.dropout.drops_nothing()) layer.dropout.fill_factors(text, t, features, factor);
    for (Index head = 0; head < layer.heads; ++head) {
      const float weight = attention[head];
#pragma omp simd
      for (Index i = head * head_size; i < (head + 1) * head_size; ++i) {
        x[i] = state[i] + weight * value[i] * factor[i];
      }
    }
    const auto count = static_cast<float>(features);
    const float mean = sum(features, [=](Index i) { return x[i]; }) / count;
    const float variance =
        sum(features, [=](Index i) { return (x[i] - mean) * (x[i] - mean); }) / count;
    const float inverse_deviation = 1 / std::sqrt(variance + layer.epsilon);
#pragma omp simd
    for (Index i = 0; i < features; ++i) x[i] = (x[i] - mean) * inverse_deviation;
    return inverse_deviation;
  }

  const Sublayer& layer;
  Index text;
  std::vector<float> factors;  // Dropout's.
  std::vector<float> normalized;
};

void softmax_down_columns(Matrix<float> scores) {
  for (Index head = 0; head < scores.columns; ++head) {
    float highest = -INFINITY, total = 0;
    for (Index t = 0; t < scores.rows; ++t) highest = std::max(highest, scores[t][head]);
    for (Index t = 0; t < scores.rows; ++t) {
      scores[t][head] = std::exp(scores[t][head] - highest);
      total += scores[t][head];
    }
    for (Index t = 0; t < scores.rows; ++t) scores[t][head] /= total;
  }
}

// From the gradient of a token's result to that of the sum that LayerNorm was given.
void layer_norm_backward(const Sublayer& layer, const float* normalized, float inverse_deviation,
                         const float* d_refined, float* d_sum, float* d_scale, float* d_bias) {
  const Index features = layer.features;
  const float* scale = layer.scale;
#pragma omp simd
  for (Index i = 0; i < features; ++i) {
    d_scale[i] += d_refined[i] * normalized[i];
    d_bias[i] += d_refined[i];
    d_sum[i] = d_refined[i] * scale[i];
  }
  const auto count = static_cast<float>(features);
  const float mean = sum(features, [=](Index i) { return d_sum[i]; }) / count;
  const float slope = dot(d_sum, normalized, features) / count;
#pragma omp simd
  for (Index i = 0; i < features; ++i) {
    d_sum[i] = (d_sum[i] - mean - normalized[i] * slope) * inverse_deviation;
  }
}

}  // namespace

void attention_forward(Call& call) {
  const Sublayer layer(call);
  const Index capacity = layer.states.rows, features = layer.features;
  const auto all_refined = call.result<float>("refined", {capacity, features});
  const auto all_attention = call.result<float>("attention", {capacity, layer.heads});

  call.threads().for_each(layer.texts.count(), [&](Index text) {
    const auto states = layer.texts.of(text, layer.states);
    const auto refined = layer.texts.of(text, all_refined);
    const auto attention = layer.texts.of(text, all_attention);
    for (Index t = 0; t < states.rows; ++t) {
      for (Index head = 0; head < layer.heads; ++head) {
        attention[t][head] = dot(states[t], layer.probe(text, head), features);
      }
    }
    softmax_down_columns(attention);

    Normalizer token(layer, text);
    for (Index t = 0; t < states.rows; ++t) {
      token.advance_to(t, attention[t]);
#pragma omp simd
      for (Index i = 0; i < features; ++i) {
        refined[t][i] = token.normalized[i] * layer.scale[i] + layer.bias[i];
      }
    }
  });
}

void attention_backward(Call& call) {
  const Sublayer layer(call);
  const Texts& texts = layer.texts;
  const Index capacity = layer.states.rows, features = layer.features, heads = layer.heads;
  const auto all_attention = call.argument<float>("attention", {capacity, heads});
  const auto all_d_refined = call.argument<float>("d_refined", {capacity, features});
  const auto all_d_attention = call.argument<float>("d_attention", {capacity, heads});
  const auto all_d_states = call.result<float>("d_states", {capacity, features});
  const auto d_probes = call.result<float>("d_probes", {texts.count(), heads, features});
  const auto d_values = call.result<float>("d_values", {texts.count(), features});
  const auto d_scale = call.result<float>("d_scale", {features});
  const auto d_bias = call.result<float>("d_bias", {features});

  const Scratch<float> d_scales(texts.count(), features), d_biases(texts.count(), features);
  for (const Matrix<float> sums : std::initializer_list<Matrix<float>>{
           d_probes, d_values, d_scale, d_bias, d_scales, d_biases}) {
    sums.clear();
  }
  call.threads().for_each(texts.count(), [&](Index text) {
    const auto states = texts.of(text, layer.states), attention = texts.of(text, all_attention);
    const auto d_refined = texts.of(text, all_d_refined);
    const auto d_states = texts.of(text, all_d_states);
    const Index head_size = layer.head_size();

    const Scratch<float> d_weights(heads, states.rows);
    Normalizer token(layer, text);
    for (Index t = 0; t < states.rows; ++t) {
      const float inverse_deviation = token.advance_to(t, attention[t]);
      layer_norm_backward(layer, token.normalized.data(), inverse_deviation, d_refined[t],
                          d_states[t], d_scales[text], d_biases[text]);
      float* d_heads = token.normalized.data();
#pragma omp simd
      for (Index i = 0; i < features; ++i) d_heads[i] = d_states[t][i] * token.factors[i];
      for (Index head = 0; head < heads; ++head) {
        const Index first = head * head_size;
        add_scaled(attention[t][head], d_heads + first, head_size, d_values[text] + first);
        d_weights[head][t] = all_d_attention[texts.start(text) + t][head] +
                             dot(d_heads + first, layer.values[text] + first, head_size);
      }
    }

    for (Index head = 0; head < heads; ++head) {
      const float* d_weight = d_weights[head];
      const float mean =
          sum(states.rows, [&](Index t) { return attention[t][head] * d_weight[t]; });
      for (Index t = 0; t < states.rows; ++t) {
        const float d_score = attention[t][head] * (d_weight[t] - mean);
        add_scaled(d_score, layer.probe(text, head), features, d_states[t]);
        add_scaled(d_score, states[t], features, d_probes[text * heads + head]);
      }
    }
  });
  for (Index text = 0; text < texts.count(); ++text) {
    add_scaled(1, d_scales[text], features, d_scale.data);
    add_scaled(1, d_biases[text], features, d_bias.data);
  }
}

}  // namespace revsum

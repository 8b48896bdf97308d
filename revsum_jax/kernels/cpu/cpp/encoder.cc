// The forward pass of a BERT or a RoBERTa over packed texts, as in `layers/transformer.py`.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "dense.h"
#include "kernels.h"
#include "texts.h"

namespace revsum {
namespace {

// A task takes at most this many tokens through the dense layers. It pays for fetching the weights.
constexpr Index kChunkTokens = 288;

// Attention's products are too small to pay for scaling to integers.
using Attended = std::conditional_t<std::is_integral_v<Operand>, float, Operand>;

class LayerNorm {
 public:
  LayerNorm(Call& call, const std::string& name, Index layers, Index features, float epsilon)
      : scale_(call.argument<float>(name + " scale", {layers, features})),
        bias_(call.argument<float>(name + " bias", {scale_.rows, features})),
        epsilon_(epsilon) {}

  Index layers() const { return scale_.rows; }

  void apply(Index layer, Matrix<float> states) const {
    const Index features = states.columns;
    const auto count = static_cast<float>(features);
    const float *scale = scale_[layer], *bias = bias_[layer];
    for (Index row = 0; row < states.rows; ++row) {
      float* x = states[row];
      const float mean = sum(features, [=](Index i) { return x[i]; }) / count;
      const float squares = sum(features, [=](Index i) { return (x[i] - mean) * (x[i] - mean); });
      const float inverse_deviation = 1 / std::sqrt(squares / count + epsilon_);
#pragma omp simd
      for (Index i = 0; i < features; ++i) {
        x[i] = (x[i] - mean) * inverse_deviation * scale[i] + bias[i];
      }
    }
  }

 private:
  Matrix<const float> scale_;
  Matrix<const float> bias_;
  float epsilon_;
};

// One head over one text. The result takes the queries' place.
void attend(Matrix<float> queries, Matrix<const float> keys, Matrix<const float> values) {
  constexpr Index kColumns = Tile<Attended>::kColumns;
  const Index length = queries.rows, size = queries.columns;
  const auto left = room_for_rows<Attended>(length, size);
  for (Index t = 0; t < length; ++t) convert(queries[t], size, left[t]);
  const auto scores = room_for_sums<Attended>(length, length);
  add_product<Attended>(left, transposed_panels<Attended>(keys), scores);

  const auto weights = room_for_rows<Attended>(length, length);
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  std::vector<float> totals(length);
  for (Index t = 0; t < length; ++t) {
    float *score = scores[t], top = score[0];
#pragma omp simd reduction(max : top)
    for (Index i = 0; i < length; ++i) top = score[i] > top ? score[i] : top;
    // In whole vectors, which the room has.
#pragma omp simd
    for (Index i = 0; i < round_up(length, kLanes); ++i) {
      score[i] = bounded_exp((score[i] - top) * scale);
    }
    totals[t] = sum(length, [=](Index i) { return score[i]; });
    convert(score, length, weights[t]);
  }

  const auto panels = room_for_strips<kColumns, Attended>(length, size);
  cut_into_strips<kColumns, Attended>(length, size, [&](Index t) { return values[t]; }, panels);
  const auto results = room_for_sums<Attended>(length, size);
  add_product<Attended>(weights, panels, results);
  for (Index t = 0; t < length; ++t) {
    std::fill_n(queries[t], size, 0.F);
    add_scaled(1 / totals[t], results[t], size, queries[t]);
  }
}

class Encoder {
 public:
  explicit Encoder(Call& call)
      : texts_(call),
        first_lengths_(call.argument<std::int32_t>("first_lengths", {texts_.count()}).data),
        ids_(call.argument<std::int32_t>("ids", {texts_.count(), kAny})),
        table_(call.argument<float>("table", {kAny, kAny})),
        features_(table_.columns),
        positions_(call.argument<float>("positions", {kAny, features_})),
        token_types_(call.argument<float>("token_types", {kAny, features_})),
        heads_(*call.argument<std::int32_t>("heads", {}).data),
        epsilon_(*call.argument<float>("epsilon", {}).data),
        input_norm_(call, "input_norm", 1, features_, epsilon_),
        attention_norm_(call, "attention_norm", kAny, features_, epsilon_),
        layers_(attention_norm_.layers()),
        output_norm_(call, "output_norm", layers_, features_, epsilon_),
        project_(call, "project", layers_, features_, 3 * features_),
        merge_(call, "merge", layers_, features_, features_),
        widen_(call, "widen", layers_, features_),
        narrow_(call, "narrow", layers_, widen_.outputs(), features_),
        states_(
            texts_.checked(call.result<float>("states", {ids_.rows * ids_.columns, features_}))),
        projected_(texts_.tokens(), 3 * features_) {
    require(heads_ > 0 && features_ % heads_ == 0, "the heads must divide the features");
    require(token_types_.rows > 0, "there must be a token type");
  }

  void run(const Threads& threads) const {
    threads.for_each(texts_.count(), [&](Index text) { embed(text); });
    for (Index layer = 0; layer < layers_; ++layer) {
      for_each_chunk(threads, [&](Index first, Index count) { project(layer, first, count); });
      threads.for_each(texts_.count() * heads_, [&](Index task) {
        const Index size = features_ / heads_, start = task % heads_ * size;
        const auto own = texts_.of<float>(task / heads_, projected_);
        if (own.rows == 0) return;
        attend(own.column_range(start, size), own.column_range(features_ + start, size),
               own.column_range(2 * features_ + start, size));
      });
      for_each_chunk(threads, [&](Index first, Index count) { feed_forward(layer, first, count); });
    }
  }

 private:
  // A token's results are the same in any chunk.
  void for_each_chunk(const Threads& threads, const std::function<void(Index, Index)>& task) const {
    const Index tokens = texts_.tokens();
    if (tokens == 0) return;
    const Index wanted = round_up(ceil_div(tokens, kChunkTokens), threads.count());
    const Index size = round_up(ceil_div(tokens, wanted), Tile<Operand>::kRows);
    threads.for_each(ceil_div(tokens, size), [&](Index chunk) {
      task(chunk * size, std::min(size, tokens - chunk * size));
    });
  }

  void embed(Index text) const {
    const auto own = texts_.of(text, states_);
    require(own.rows <= positions_.rows, "a text has more tokens than there are positions");
    for (Index t = 0; t < own.rows; ++t) {
      const Index id = ids_[text][t];
      require(id >= 0 && id < table_.rows, "an id is outside the table");
      const bool second = t >= first_lengths_[text] && token_types_.rows > 1;
      std::copy_n(table_[id], features_, own[t]);
      add_scaled(1, positions_[t], features_, own[t]);
      add_scaled(1, token_types_[second ? 1 : 0], features_, own[t]);
    }
    input_norm_.apply(0, own);
  }

  void project(Index layer, Index first, Index count) const {
    const auto projected = projected_.row_range(first, count);
    project_.apply(layer, states_.row_range(first, count),
                   [=](Index row, Index i, float value) { projected[row][i] = value; });
  }

  void feed_forward(Index layer, Index first, Index count) const {
    const auto states = states_.row_range(first, count);
    const auto add = [=](Index row, Index i, float value) { states[row][i] += value; };
    merge_.apply(layer, projected_.row_range(first, count).column_range(0, features_), add);
    attention_norm_.apply(layer, states);
    const Scratch<float> room(count, widen_.outputs());
    const Matrix<float> inner = room;
    widen_.apply(layer, states,
                 [=](Index row, Index i, float value) { inner[row][i] = gelu(value); });
    narrow_.apply(layer, inner, add);
    output_norm_.apply(layer, states);
  }

  Texts texts_;
  const std::int32_t* first_lengths_;  // Where each row's second text starts.
  Matrix<const std::int32_t> ids_;
  Matrix<const float> table_;
  Index features_;
  Matrix<const float> positions_;
  Matrix<const float> token_types_;
  Index heads_;
  float epsilon_;
  LayerNorm input_norm_;
  LayerNorm attention_norm_;
  Index layers_;
  LayerNorm output_norm_;
  Dense project_;  // Queries, keys and values, side by side.
  Dense merge_;
  Dense widen_;
  Dense narrow_;
  Matrix<float> states_;
  Scratch<float> projected_;
};

}  // namespace

void dense_panels(Call& call) {
  const auto bias = call.argument<float>("bias", {kAny, kAny});
  const Index layers = bias.rows, outputs = bias.columns;
  const auto weights = call.argument<float>("weights", {layers, kAny, outputs});
  const Index depth = weights.rows / std::max<Index>(layers, 1);
  const auto units = call.result<float>("units", {layers, outputs});
  const auto panels =
      call.result<Operand>("panels", {layers, panel_depth(depth), panel_columns(outputs)});

  call.threads().for_each(layers, [&](Index layer) {
    struct ScaledRow {
      const float* values;
      const float* units;
      float operator[](Index i) const { return values[i] / units[i]; }
    };
    const auto own = weights.row_range(layer * depth, depth);
    float* unit = units[layer];
    std::fill_n(unit, outputs, 0.F);
    for (Index k = 0; k < depth; ++k) {
      const float* row = own[k];
#pragma omp simd
      for (Index i = 0; i < outputs; ++i) unit[i] += row[i] * row[i];
    }
    std::transform(unit, unit + outputs, unit, unit_for);
    cut_into_strips<Tile<Operand>::kColumns>(
        depth, outputs, [&](Index k) { return ScaledRow{own[k], unit}; },
        panels_of_layer(layer, depth, panels));
  });
}

void encoder_forward(Call& call) { Encoder(call).run(call.threads()); }

}  // namespace revsum

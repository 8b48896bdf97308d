// The gradients of equation 1. The time loop finds those of the gates' sums, and the rest are
// products over all tokens.
#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "cell.h"
#include "convoy.h"
#include "kernels.h"
#include "lstm_inputs.h"
#include "product.h"
#include "texts.h"

namespace revsum {
namespace {

// Tokens in one product of the weights' gradient. It decides the rounding, so it is fixed.
constexpr Index kOuterTokens = 256;
// Tokens in one product of the inputs' gradient.
constexpr Index kChunkTokens = 24 * kTileRows;

// result = the sum of the outer products of `left_at(i)` and `right_at(i)`, for i below `count`.
template <class T, class LeftAt, class RightAt>
void sum_outer_products(Index count, const LeftAt& left_at, const RightAt& right_at,
                        Matrix<float> result) {
  const auto strips = room_for_strips<kTileRows, T>(kOuterTokens, result.rows);
  const auto panels = room_for_strips<kTileColumns, T>(kOuterTokens, result.columns);
  const auto sums = room_for_sums(result.rows, result.columns);
  for (Index first = 0; first < count; first += kOuterTokens) {
    const Index depth = std::min(kOuterTokens, count - first);
    cut_into_strips<kTileRows, T>(
        depth, result.rows, [&](Index k) { return left_at(first + k); }, strips);
    cut_into_strips<kTileColumns, T>(
        depth, result.columns, [&](Index k) { return right_at(first + k); }, panels);
    add_transposed_product<T>(strips, depth, panels, sums);
  }
  for (Index row = 0; row < result.rows; ++row) convert(sums[row], result.columns, result[row]);
}

template <class T>
class Backward {
 public:
  explicit Backward(Call& call)
      : texts_(call),
        vectors_(call.argument<float>("inputs", {kAny, kAny})),
        features_(vectors_.columns),
        input_weights_(call.argument<float>("input_weights", {kDirections, features_, kAny})),
        units_(input_weights_.columns / 4),
        gates_(4 * units_),
        recurrent_weights_(
            call.argument<float>("recurrent_weights", {kDirections, units_, gates_})),
        states_(texts_.checked(call.argument<float>("states", {kAny, kDirections * units_}))),
        saved_gates_(call.argument<T>("gates", {states_.rows, kDirections * gates_})),
        saved_cells_(call.argument<float>("cells", {states_.rows, kDirections * units_})),
        d_states_(call.argument<float>("d_states", {states_.rows, kDirections * units_})),
        inputs_(call, texts_, vectors_),
        d_sums_(call.result<T>("d_sums", {states_.rows, kDirections * gates_})),
        d_input_weights_(call.result<float>("d_input_weights", {kDirections, features_, gates_})),
        d_recurrent_weights_(
            call.result<float>("d_recurrent_weights", {kDirections, units_, gates_})),
        d_bias_(call.result<float>("d_bias", {kDirections, gates_})),
        d_projected_(inputs_.looked_up() ? inputs_.count() : 0, kDirections * gates_) {
    require(input_weights_.columns == gates_, "input_weights must have four columns a unit");
    if (call.has_result()) d_vectors_ = call.result<float>("d_inputs", {vectors_.rows, features_});
  }

  void run(const Threads& threads) const {
    const Panels recurrent = transposed(recurrent_weights_, threads);
    for_each_convoy(texts_, threads, [&](const Convoy& convoy) {
      recur(convoy, *recurrent.at(convoy.direction()));
    });

    const Index parts = ceil_div(threads.count(), kDirections);
    const Index part_size = round_up(ceil_div(std::max<Index>(gates_, 1), parts), kTileColumns);
    threads.for_each(ceil_div(gates_, part_size) * kDirections, [&](Index task) {
      const Index first = task / kDirections * part_size;
      weight_gradients(task % kDirections, first, std::min(part_size, gates_ - first));
    });

    if (!d_vectors_) return;
    if (inputs_.looked_up()) d_vectors_->clear();
    const Panels input = transposed(input_weights_, threads);
    threads.for_each(ceil_div(inputs_.count(), kChunkTokens),
                     [&](Index task) { input_gradients(task * kChunkTokens, input, *d_vectors_); });
  }

 private:
  using Panels = std::array<std::optional<Scratch<T>>, kDirections>;

  static Panels transposed(Matrix<const float> both, const Threads& threads) {
    Panels panels;
    const Index rows = both.rows / kDirections;
    threads.for_each(kDirections, [&](Index direction) {
      panels.at(direction) = transposed_panels<T>(both.row_range(direction * rows, rows));
    });
    return panels;
  }

  void recur(const Convoy& convoy, Matrix<const T> recurrent) const {
    const Index at_unit = convoy.direction() * units_, at_gate = convoy.direction() * gates_;
    const auto left = room_for_rows<T>(convoy.size(), gates_);
    const auto d_hidden = room_for_sums(convoy.size(), units_);
    const auto d_cells = room_for_sums(convoy.size(), units_);
    for (Index step = convoy.steps() - 1; step >= 0; --step) {
      for (Index member = 0; member < convoy.running(step); ++member) {
        const Index token = convoy.token(member, step);
        add_scaled(1, d_states_[token] + at_unit, units_, d_hidden[member]);
        cell_backward(units_, saved_gates_[token] + at_gate, saved_cells_[token] + at_unit,
                      d_hidden[member], d_cells[member], left[member]);
        convert(left[member], gates_, d_sums_[token] + at_gate);
      }
      if (step == 0) break;
      const auto d_previous = d_hidden.row_range(0, convoy.running(step));
      d_previous.clear();
      add_product<T>(left, recurrent, d_previous);
    }
  }

  // For `count` of one direction's gates.
  void weight_gradients(Index direction, Index first, Index count) const {
    const Index at_gate = direction * gates_ + first;
    const auto d_sums = d_sums_.column_range(at_gate, count);
    const auto own = [&](Matrix<float> both) {
      const Index rows = both.rows / kDirections;
      return both.row_range(direction * rows, rows).column_range(first, count);
    };

    // Each pair of neighbouring tokens: one's state went into the other's sums.
    std::vector<Index> earlier;
    for (Index text = 0; text < texts_.count(); ++text) {
      for (Index t = 0; t + 1 < texts_.length(text); ++t) earlier.push_back(texts_.start(text) + t);
    }
    sum_outer_products<T>(
        std::ssize(earlier),
        [&](Index i) { return states_[earlier[i] + direction] + direction * units_; },
        [&](Index i) { return d_sums[earlier[i] + 1 - direction]; }, own(d_recurrent_weights_));

    const auto d_bias = own(d_bias_);
    d_bias.clear();
    const auto with_inputs = [&](auto d_projected) {
      const auto summed_into_bias = [&](Index i) { return d_projected[i]; };
      for (Index i = 0; i < inputs_.count(); ++i) add_scaled(1, d_projected[i], count, d_bias.data);
      sum_outer_products<T>(
          inputs_.count(), [&](Index i) { return inputs_[i]; }, summed_into_bias,
          own(d_input_weights_));
    };
    if (!inputs_.looked_up()) return with_inputs(d_sums);
    const auto d_projected = d_projected_.column_range(at_gate, count);
    d_projected.clear();
    for (Index token = 0; token < texts_.tokens(); ++token) {
      add_scaled(1, d_sums[token], count, d_projected[inputs_.place(token)]);
    }
    with_inputs(d_projected);
  }

  void input_gradients(Index first, const Panels& input, Matrix<float> d_vectors) const {
    const Index count = std::min(kChunkTokens, inputs_.count() - first);
    const auto left = room_for_rows<T>(count, gates_);
    const auto sums = room_for_sums(count, features_);
    for (Index direction = 0; direction < kDirections; ++direction) {
      for (Index row = 0; row < count; ++row) {
        if (inputs_.looked_up()) {
          convert(d_projected_[first + row] + direction * gates_, gates_, left[row]);
        } else {
          convert(d_sums_[first + row] + direction * gates_, gates_, left[row]);
        }
      }
      add_product<T>(left, *input.at(direction), sums);
    }
    for (Index row = 0; row < count; ++row) {
      convert(sums[row], features_, d_vectors[inputs_.row(first + row)]);
    }
  }

  // In the order of the call's arguments and results.
  Texts texts_;
  Matrix<const float> vectors_;
  Index features_;
  Matrix<const float> input_weights_;
  Index units_;
  Index gates_;
  Matrix<const float> recurrent_weights_;
  Matrix<const float> states_;
  Matrix<const T> saved_gates_;
  Matrix<const float> saved_cells_;
  Matrix<const float> d_states_;
  LstmInputs inputs_;
  Matrix<T> d_sums_;  // May be the buffer of `saved_gates_`.
  Matrix<float> d_input_weights_;
  Matrix<float> d_recurrent_weights_;
  Matrix<float> d_bias_;
  std::optional<Matrix<float>> d_vectors_;  // A frozen table has none.

  Scratch<float> d_projected_;  // `d_sums_`, summed for each distinct token.
};

}  // namespace

void lstm_backward(Call& call) {
  call.has_bfloat16() ? Backward<BFloat16>(call).run(call.threads())
                      : Backward<float>(call).run(call.threads());
}

}  // namespace revsum

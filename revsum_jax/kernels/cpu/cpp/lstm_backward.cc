// The gradients of equation 1. The time loop finds those of the gates' sums, and the rest are
// products over all tokens.
#include <algorithm>
#include <array>
#include <vector>

#include "cell.h"
#include "convoy.h"
#include "kernels.h"
#include "lstm_inputs.h"
#include "outer_sum.h"
#include "product.h"
#include "texts.h"

namespace revsum {
namespace {

// Tokens in one product of the inputs' gradient.
constexpr Index kChunkTokens = 192;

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
    require(units_ > 0 && input_weights_.columns == gates_,
            "input_weights must have four columns a unit");
    if (call.has_result()) d_vectors_ = call.result<float>("d_inputs", {vectors_.rows, features_});
  }

  void run(const Threads& threads) const {
    const Panels recurrent = transposed(recurrent_weights_, threads);
    for_each_convoy(texts_, threads,
                    [&](const Convoy& convoy) { recur(convoy, recurrent.at(convoy.direction())); });

    const Index parts = ceil_div(threads.count(), kDirections);
    const Index part_size = round_up(ceil_div(gates_, parts), Tile<T>::kColumns);
    threads.for_each(ceil_div(gates_, part_size) * kDirections, [&](Index task) {
      const Index first = task / kDirections * part_size;
      weight_gradients(task % kDirections, first, std::min(part_size, gates_ - first));
    });

    if (d_vectors_.rows == 0) return;
    if (inputs_.looked_up()) d_vectors_.clear();
    const Panels input = transposed(input_weights_, threads);
    threads.for_each(ceil_div(inputs_.count(), kChunkTokens),
                     [&](Index task) { input_gradients(task * kChunkTokens, input); });
  }

 private:
  using Panels = std::array<Scratch<T>, kDirections>;

  static Panels transposed(Matrix<const float> both, const Threads& threads) {
    Panels panels;
    threads.for_each(kDirections, [&](Index direction) {
      panels.at(direction) = transposed_panels<T>(half(direction, both));
    });
    return panels;
  }

  void recur(const Convoy& convoy, Matrix<const T> recurrent) const {
    const Index at_unit = convoy.direction() * units_, at_gate = convoy.direction() * gates_;
    const auto left = room_for_rows<T>(convoy.size(), gates_);
    const auto d_hidden = room_for_sums<T>(convoy.size(), units_);
    const auto d_cells = room_for_sums<T>(convoy.size(), units_);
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
    const auto d_sums = d_sums_.row_range(0, texts_.tokens()).column_range(at_gate, count);
    const auto d_projected = d_projected_.column_range(at_gate, count);
    const auto own = [&](Matrix<float> both) {
      return half(direction, both).column_range(first, count);
    };
    const OuterSum<T> d_input(own(d_input_weights_)), d_recurrent(own(d_recurrent_weights_));
    const auto d_bias = own(d_bias_);
    d_bias.clear();
    d_projected.clear();

    const std::vector<float> zeros(units_);
    const auto previous = previous_states(direction, zeros.data());
    OuterChunk<T> chunk(count);
    for (Index top = 0; top < d_sums.rows; top += kOuterChunk) {
      chunk.take(d_sums, top);
      for (Index token = top; token < top + chunk.size(); ++token) {
        add_scaled(1, d_sums[token], count, d_bias.data);
        if (inputs_.looked_up())
          add_scaled(1, d_sums[token], count, d_projected[inputs_.place(token)]);
      }
      d_recurrent.add([&](Index k) { return previous[top + k]; }, chunk);
      if (!inputs_.looked_up()) d_input.add([&](Index k) { return inputs_[top + k]; }, chunk);
    }
    for (Index top = 0; top < d_projected.rows; top += kOuterChunk) {
      chunk.take(d_projected, top);
      d_input.add([&](Index k) { return inputs_[top + k]; }, chunk);
    }
    d_input.finish();
    d_recurrent.finish();
  }

  // For each token, the state that went into its sums.
  std::vector<const float*> previous_states(Index direction, const float* at_start) const {
    std::vector<const float*> previous(texts_.tokens(), at_start);
    for (Index text = 0; text < texts_.count(); ++text) {
      for (Index token = texts_.start(text); token + 1 < texts_.start(text + 1); ++token) {
        previous[token + 1 - direction] = states_[token + direction] + direction * units_;
      }
    }
    return previous;
  }

  void input_gradients(Index first, const Panels& input) const {
    const Index count = std::min(kChunkTokens, inputs_.count() - first);
    const auto left = room_for_rows<T>(count, gates_);
    const auto sums = room_for_sums<T>(count, features_);
    for (Index direction = 0; direction < kDirections; ++direction) {
      for (Index row = 0; row < count; ++row) {
        if (inputs_.looked_up()) {
          convert(d_projected_[first + row] + direction * gates_, gates_, left[row]);
        } else {
          convert(d_sums_[first + row] + direction * gates_, gates_, left[row]);
        }
      }
      add_product<T>(left, input.at(direction), sums);
    }
    for (Index row = 0; row < count; ++row) {
      convert(sums[row], features_, d_vectors_[inputs_.row(first + row)]);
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
  Matrix<float> d_vectors_;  // Empty for a frozen table.

  Scratch<float> d_projected_;  // `d_sums_`, summed for each distinct token.
};

}  // namespace

void lstm_backward(Call& call) {
  call.has_bfloat16() ? Backward<BFloat16>(call).run(call.threads())
                      : Backward<float>(call).run(call.threads());
}

}  // namespace revsum

// Equation 1, in both directions.
#include <algorithm>
#include <numeric>
#include <vector>

#include "cell.h"
#include "convoy.h"
#include "kernels.h"
#include "lstm_inputs.h"
#include "product.h"
#include "texts.h"

namespace revsum {
namespace {

// Inputs are multiplied about this many at a time, which pays for fetching the weights.
constexpr Index kChunkTokens = 96;

template <class T>
Matrix<T> panels_of(Index direction, Matrix<T> both) {
  constexpr Index kColumns = Tile<std::remove_const_t<T>>::kColumns;
  const auto own = half(direction, both);
  return {own.data, own.columns / kColumns, own.rows * kColumns};
}

template <class T>
void make_panels(Call& call) {
  const auto weights = call.argument<float>("weights", {kDirections, kAny, kAny});
  const Index depth = weights.rows / kDirections, gates = weights.columns;
  const auto panels =
      call.result<T>("panels", {kDirections, panel_depth(depth), panel_columns(gates)});

  call.threads().for_each(kDirections, [&](Index direction) {
    const auto row_at = [&](Index k) { return half(direction, weights)[k]; };
    cut_into_strips<Tile<T>::kColumns>(depth, gates, row_at, panels_of(direction, panels));
  });
}

template <class T>
class Forward {
 public:
  explicit Forward(Call& call)
      : texts_(call),
        vectors_(call.argument<float>("inputs", {kAny, kAny})),
        bias_(call.argument<float>("bias", {kDirections, kAny})),
        gates_(bias_.columns),
        units_(gates_ / 4),
        input_panels_(take_panels(call, "input_panels", vectors_.columns)),
        recurrent_panels_(take_panels(call, "recurrent_panels", units_)),
        inputs_(call, texts_, vectors_),
        states_(texts_.checked(call.result<float>("states", {kAny, kDirections * units_}))),
        saving_(call.has_result()),
        projected_(inputs_.looked_up() ? inputs_.count() : 0, kDirections * sum_columns()) {
    require(units_ > 0 && gates_ % 4 == 0, "bias must have four values for each unit");
    if (saving_) {
      saved_gates_ = call.result<T>("gates", {states_.rows, kDirections * gates_});
      saved_cells_ = call.result<float>("cells", {states_.rows, kDirections * units_});
    }
  }

  void run(const Threads& threads) const {
    threads.for_each(ceil_div(projected_.rows, kChunkTokens) * kDirections, [&](Index task) {
      project_distinct(task % kDirections, task / kDirections * kChunkTokens);
    });
    for_each_convoy(texts_, threads, [&](const Convoy& convoy) { recur(convoy); });
  }

 private:
  Index sum_columns() const { return round_up(gates_, Tile<T>::kColumns); }

  Matrix<const T> take_panels(Call& call, const char* name, Index depth) const {
    return call.argument<T>(name, {kDirections, panel_depth(depth), panel_columns(gates_)});
  }

  // sums = bias + inputs * weights, for the inputs at `places`.
  void project(Index direction, std::span<const Index> places, Matrix<T> left,
               Matrix<float> sums) const {
    for (Index row = 0; row < sums.rows; ++row) {
      convert(inputs_[places[row]], inputs_.features(), left[row]);
      std::fill(std::copy_n(bias_[direction], gates_, sums[row]), sums[row] + sums.columns, 0.F);
    }
    add_product(left, panels_of(direction, input_panels_), sums);
  }

  void project_distinct(Index direction, Index first) const {
    std::vector<Index> places(std::min(kChunkTokens, inputs_.count() - first));
    std::iota(places.begin(), places.end(), first);
    project(direction, places, room_for_rows<T>(kChunkTokens, inputs_.features()),
            projected_.row_range(first, std::ssize(places))
                .column_range(direction * sum_columns(), sum_columns()));
  }

  void recur(const Convoy& convoy) const {
    const Index direction = convoy.direction(), most = std::max(kChunkTokens, convoy.size());
    const auto left = room_for_rows<T>(most, inputs_.features());
    const auto hidden = room_for_rows<T>(convoy.size(), units_);
    const Scratch<float> cells(convoy.size(), units_), chunk(most, sum_columns());
    hidden.clear();
    cells.clear();

    std::vector<Index> places;
    for (Index step = 0; step < convoy.steps();) {
      // The inputs' share of the sums, for as many steps as the chunk holds.
      Index end = step;
      places.clear();
      for (; end < convoy.steps() && std::ssize(places) + convoy.running(end) <= most; ++end) {
        for (Index member = 0; member < convoy.running(end); ++member) {
          places.push_back(inputs_.place(convoy.token(member, end)));
        }
      }
      if (inputs_.looked_up()) {
        for (Index row = 0; row < std::ssize(places); ++row) {
          convert(projected_[places[row]] + direction * chunk.columns, chunk.columns, chunk[row]);
        }
      } else {
        project(direction, places, left, chunk.row_range(0, std::ssize(places)));
      }

      for (Index row = 0; step < end; row += convoy.running(step++)) {
        const auto sums = chunk.row_range(row, convoy.running(step));
        add_product<T>(hidden, panels_of(direction, recurrent_panels_), sums);
        const Index continuing = step + 1 < convoy.steps() ? convoy.running(step + 1) : 0;
        for (Index member = 0; member < sums.rows; ++member) {
          if (member < continuing) prefetch_token(direction, convoy.token(member, step + 1));
          finish_token(direction, convoy.token(member, step), sums[member], cells[member],
                       hidden[member]);
        }
      }
    }
  }

  // A convoy moves through more texts at once than the CPU's own prefetcher follows.
  [[gnu::always_inline]] void prefetch_token(Index direction, Index token) const {
    if (inputs_.looked_up()) {
      prefetch(projected_[inputs_.place(token)] + direction * sum_columns(), sum_columns());
    } else {
      prefetch(inputs_[token], inputs_.features());
    }
    prefetch(states_[token] + direction * units_, units_);
  }

  void finish_token(Index direction, Index token, float* sums, float* cell, T* hidden) const {
    float* state = states_[token] + direction * units_;
    if (saving_) convert(cell, units_, saved_cells_[token] + direction * units_);
    cell_forward(units_, sums, cell, state);
    if (saving_) convert(sums, gates_, saved_gates_[token] + direction * gates_);
    convert(state, units_, hidden);
  }

  // In the order of the call's arguments and results.
  Texts texts_;
  Matrix<const float> vectors_;
  Matrix<const float> bias_;
  Index gates_;
  Index units_;
  Matrix<const T> input_panels_;
  Matrix<const T> recurrent_panels_;
  LstmInputs inputs_;
  Matrix<float> states_;
  bool saving_;
  Matrix<T> saved_gates_;
  Matrix<float> saved_cells_;  // Each token's previous cell.

  Scratch<float> projected_;  // The distinct tokens' share of the sums.
};

}  // namespace

// Lays both directions' weights out for `lstm_forward`.
void lstm_panels(Call& call) {
  call.has_bfloat16() ? make_panels<BFloat16>(call) : make_panels<float>(call);
}

void lstm_forward(Call& call) {
  call.has_bfloat16() ? Forward<BFloat16>(call).run(call.threads())
                      : Forward<float>(call).run(call.threads());
}

}  // namespace revsum

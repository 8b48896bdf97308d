// A dense layer for prediction, on the quickest operands that the instruction set has.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "call.h"
#include "product.h"

namespace revsum {

// As `_operand_type` in `encoder.py`.
#ifdef REVSUM_AMX
using Operand = BFloat16;
#elif defined(__AVX2__) || defined(REVSUM_AVX512_SHAPES)
using Operand = std::int16_t;
#else
using Operand = float;
#endif

// What 1 stands for in a vector of Operands, given the vector's squared length.
//
// Integers are scaled so that the length is just under 2^15. Each value then fits 16 bits, and by
// the Cauchy-Schwarz inequality no sum of two vectors' products outgrows 32.
inline float unit_for(float squared_length) {
  if constexpr (std::is_integral_v<Operand>) return (std::sqrt(squared_length) + 1e-20F) / 32700;
  return 1;
}

// A layer's inputs, each row in a unit of its own.
struct Operands {
  explicit Operands(Matrix<const float> inputs)
      : values(room_for_rows<Operand>(inputs.rows, inputs.columns)), units(inputs.rows) {
    for (Index row = 0; row < inputs.rows; ++row) {
      const float* from = inputs[row];
      Operand* to = values[row];
      units[row] = unit_for(dot(from, from, inputs.columns));
      const float scale = 1 / units[row];
#pragma omp simd
      for (Index i = 0; i < inputs.columns; ++i) to[i] = as<Operand>(from[i] * scale);
    }
  }

  Scratch<Operand> values;
  std::vector<float> units;
};

// One layer's panels, from the room that holds every layer's.
template <class T>
Matrix<T> panels_of_layer(Index layer, Index depth, Matrix<T> all) {
  constexpr Index kColumns = Tile<Operand>::kColumns;
  return {all[layer * panel_depth(depth)], all.columns / kColumns, panel_depth(depth) * kColumns};
}

// The same dense layer of every block. It takes the call's next three arguments.
class Dense {
 public:
  Dense(Call& call, const std::string& name, Index layers, Index inputs, Index outputs = kAny)
      : bias_(call.argument<float>(name + " bias", {layers, outputs})),
        units_(call.argument<float>(name + " units", {layers, bias_.columns})),
        panels_(call.argument<Operand>(
            name + " panels", {layers, panel_depth(inputs), panel_columns(bias_.columns)})) {}

  Index outputs() const { return bias_.columns; }

  // Calls `put(row, column, value)` with each of `inputs * weights + bias`. `put` may write over
  // `inputs`.
  template <class Put>
  void apply(Index layer, Matrix<const float> inputs, const Put& put) const {
    constexpr Index kStrip = 256;  // Columns, so that their sums stay in the second cache.
    const Operands left(inputs);
    const auto panels = panels_of_layer(layer, inputs.columns, panels_);
    const Scratch<float> room(inputs.rows, kStrip);
    for (Index first = 0; first < outputs(); first += kStrip) {
      const Index count = std::min(kStrip, outputs() - first);
      const auto sums = room.column_range(0, round_up(count, Tile<Operand>::kColumns));
      sums.clear();
      add_product<Operand>(
          left.values,
          panels.row_range(first / Tile<Operand>::kColumns, sums.columns / Tile<Operand>::kColumns),
          sums);
      const float *units = units_[layer] + first, *bias = bias_[layer] + first;
      for (Index row = 0; row < inputs.rows; ++row) {
        const float unit = left.units[row], *sum = sums[row];
#pragma omp simd
        for (Index i = 0; i < count; ++i) put(row, first + i, sum[i] * unit * units[i] + bias[i]);
      }
    }
  }

 private:
  Matrix<const float> bias_;
  Matrix<const float> units_;  // Of each column of the weights.
  Matrix<const Operand> panels_;
};

}  // namespace revsum

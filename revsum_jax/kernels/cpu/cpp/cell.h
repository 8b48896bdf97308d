// One token's step of the LSTM, and its derivative, as in `kernels/cell.py`.
// The gates lie side by side: input, forget, candidate, output.
#pragma once

#include "matrix.h"
#include "numbers.h"

namespace revsum {

// Turns the gates' sums into the gates, moves `cell` on, and writes the hidden state.
inline void cell_forward(Index units, float* gates, float* cell, float* hidden) {
  float *input = gates, *forget = input + units, *candidate = forget + units,
        *output = candidate + units;
  // Short loops, so that the CPU overlaps many of each one's long chains.
#pragma omp simd
  for (Index i = 0; i < 2 * units; ++i) gates[i] = sigmoid(gates[i]);
#pragma omp simd
  for (Index i = 0; i < units; ++i) candidate[i] = tanh(candidate[i]);
#pragma omp simd
  for (Index i = 0; i < units; ++i) output[i] = sigmoid(output[i]);
#pragma omp simd
  for (Index i = 0; i < units; ++i) {
    cell[i] = forget[i] * cell[i] + input[i] * candidate[i];
    hidden[i] = output[i] * tanh(cell[i]);
  }
}

// Writes the gradient of the gates' sums, and moves `d_cell` back to `previous_cell`.
template <class T>
inline void cell_backward(Index units, const T* gates, const float* previous_cell,
                          const float* d_hidden, float* d_cell, T* d_sums) {
#pragma omp simd
  for (Index i = 0; i < units; ++i) {
    const auto input = as<float>(gates[i]), forget = as<float>(gates[units + i]);
    const auto candidate = as<float>(gates[2 * units + i]);
    const auto output = as<float>(gates[3 * units + i]);
    const float squashed = tanh(forget * previous_cell[i] + input * candidate);
    const float d_next = d_cell[i] + d_hidden[i] * output * (1 - squashed * squashed);
    d_sums[i] = as<T>(d_next * candidate * input * (1 - input));
    d_sums[units + i] = as<T>(d_next * previous_cell[i] * forget * (1 - forget));
    d_sums[2 * units + i] = as<T>(d_next * input * (1 - candidate * candidate));
    d_sums[3 * units + i] = as<T>(d_hidden[i] * squashed * output * (1 - output));
    d_cell[i] = d_next * forget;
  }
}

}  // namespace revsum

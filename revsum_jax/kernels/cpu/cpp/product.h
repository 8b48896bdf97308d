// Matrix products, with operands of type T and sums in float.
#pragma once

#include <algorithm>
#include <array>

#include "matrix.h"
#include "numbers.h"
#include "tile.h"

namespace revsum {

// Cuts the [depth, columns] matrix of `row_at(k)[column]` into strips of kWidth columns. Each
// becomes a row of `strips`, with its words in the order that a tile reads them, and zero edges.
template <Index kWidth, class T, class RowAt>
void cut_into_strips(Index depth, Index columns, const RowAt& row_at, Matrix<T> strips) {
  constexpr Index kWord = kPerWord<T>;
  for (Index k = 0; k < depth; k += kWord) {
    const bool paired = k + 1 < depth;
    const auto row = row_at(k), next_row = row_at(paired ? k + 1 : k);
    const auto put = [&](Index first, Index count) {
      T* to = strips[first / kWidth] + k * kWidth;
#pragma omp simd
      for (Index i = 0; i < count; ++i) {
        to[i * kWord] = as<T>(row[first + i]);
        if constexpr (kWord == 2) to[i * 2 + 1] = paired ? as<T>(next_row[first + i]) : T{};
      }
      std::fill(to + count * kWord, to + kWidth * kWord, T{});
    };
    Index first = 0;
    for (; first + kWidth <= columns; first += kWidth) put(first, kWidth);
    if (first < columns) put(first, columns - first);
  }
}

template <Index kWidth, class T>
Scratch<T> room_for_strips(Index depth, Index columns) {
  return {ceil_div(columns, kWidth), round_up(depth, kPerWord<T>) * kWidth};
}

// The panels of a matrix's transpose. Panels are the strips of a product's right operand.
template <class T>
Scratch<T> transposed_panels(Matrix<const float> matrix) {
  struct Column {
    const float* top;
    Index stride;
    float operator[](Index row) const { return top[row * stride]; }
  };
  auto panels = room_for_strips<kTileColumns, T>(matrix.columns, matrix.rows);
  for (Index first = 0; first < matrix.rows; first += kTileColumns) {
    cut_into_strips<kTileColumns, T>(
        matrix.columns, std::min(kTileColumns, matrix.rows - first),
        [&](Index k) { return Column{matrix[first] + k, matrix.stride}; },
        panels.row_range(first / kTileColumns, 1));
  }
  return panels;
}

// Room for a product's result, in whole tiles.
inline Scratch<float> room_for_sums(Index rows, Index columns) {
  Scratch<float> sums(rows, round_up(columns, kTileColumns));
  sums.clear();
  return sums;
}

// Room for a left operand, in whole words.
template <class T>
Scratch<T> room_for_rows(Index rows, Index depth) {
  Scratch<T> left(rows, round_up(depth, kPerWord<T>));
  left.column_range(depth, left.columns - depth).clear();
  return left;
}

// Where the words of a product's left operand are. Strides count Ts.
template <class T>
struct Left {
  const T* data;
  Index tile_stride;
  Index row_stride;  // Within a tile.
  Index word_stride;
};

// sums += left * panels. A panel's block of words stays in the first cache, and the left
// operand's in the second.
template <class T>
void add_product(Left<T> left, Index depth, Matrix<const T> panels, Matrix<float> sums) {
  constexpr Index kBlockWords = 256, kBlockRows = 24 * kTileRows;
  constexpr std::array kAddTile{add_tile<1, T>, add_tile<2, T>, add_tile<3, T>,
                                add_tile<4, T>, add_tile<5, T>, add_tile<kTileRows, T>};
  const Index words = ceil_div(depth, kPerWord<T>);
  for (Index word = 0; word < words; word += kBlockWords) {
    const Index block_words = std::min(kBlockWords, words - word);
    for (Index top = 0; top < sums.rows; top += kBlockRows) {
      for (Index column = 0; column < sums.columns; column += kTileColumns) {
        const T* panel = panels[column / kTileColumns] + word * kTileColumns * kPerWord<T>;
        for (Index row = top; row < std::min(top + kBlockRows, sums.rows); row += kTileRows) {
          const T* rows = left.data + row / kTileRows * left.tile_stride + word * left.word_stride;
          kAddTile[std::min(kTileRows, sums.rows - row) - 1](rows, left.row_stride,
                                                             left.word_stride, panel, block_words,
                                                             sums[row] + column, sums.stride);
        }
      }
    }
  }
}

// For a left operand in `room_for_rows`.
template <class T>
void add_product(Matrix<T> left, Matrix<const T> panels, Matrix<float> sums) {
  add_product<T>({left.data, kTileRows * left.stride, left.stride, kPerWord<T>}, left.columns,
                 panels, sums);
}

// For a left operand whose transpose was cut into strips of kTileRows.
template <class T>
void add_transposed_product(Matrix<T> strips, Index depth, Matrix<const T> panels,
                            Matrix<float> sums) {
  add_product<T>({strips.data, strips.stride, kPerWord<T>, kTileRows * kPerWord<T>}, depth, panels,
                 sums);
}

}  // namespace revsum

// Matrix products, with operands of type T and sums in float.
#pragma once

#include <algorithm>

#include "matrix.h"
#include "numbers.h"
#include "tile.h"

#ifdef REVSUM_AMX
#include "amx_tile.h"
#endif

namespace revsum {

// Python allots the same room for panels under every instruction set: whole tiles of the
// largest kind.
constexpr Index panel_depth(Index depth) { return round_up(depth, 32); }
constexpr Index panel_columns(Index columns) { return round_up(columns, 64); }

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
  const Index filled = round_up(depth, kWord), padding = round_up(depth, Tile<T>::kDepth) - filled;
  strips.row_range(0, ceil_div(columns, kWidth))
      .column_range(filled * kWidth, padding * kWidth)
      .clear();
}

template <Index kWidth, class T>
Scratch<T> room_for_strips(Index depth, Index columns) {
  return {ceil_div(columns, kWidth), round_up(depth, Tile<T>::kDepth) * kWidth};
}

// The panels of a matrix's transpose. Panels are the strips of a product's right operand.
template <class T>
Scratch<T> transposed_panels(Matrix<const float> matrix) {
  struct Column {
    const float* top;
    Index stride;
    float operator[](Index row) const { return top[row * stride]; }
  };
  auto panels = room_for_strips<Tile<T>::kColumns, T>(matrix.columns, matrix.rows);
  for (Index first = 0; first < matrix.rows; first += Tile<T>::kColumns) {
    cut_into_strips<Tile<T>::kColumns, T>(
        matrix.columns, std::min(Tile<T>::kColumns, matrix.rows - first),
        [&](Index k) { return Column{matrix[first] + k, matrix.stride}; },
        panels.row_range(first / Tile<T>::kColumns, 1));
  }
  return panels;
}

// Room for a product's result, in whole tiles.
template <class T>
Scratch<float> room_for_sums(Index rows, Index columns) {
  Scratch<float> sums(rows, round_up(columns, Tile<T>::kColumns));
  sums.clear();
  return sums;
}

// Room for a left operand, in whole tiles.
template <class T>
Scratch<T> room_for_rows(Index rows, Index depth) {
  Scratch<T> left(round_up(rows, Tile<T>::kRows), round_up(depth, Tile<T>::kDepth));
  left.column_range(depth, left.columns - depth).clear();
  return left;
}

// sums += left * panels. A panel's block of words stays in the first cache, and the left
// operand's in the second.
template <class T>
void add_product(Left<T> left, Index depth, Matrix<const T> panels, Matrix<float> sums) {
  constexpr Index kRows = Tile<T>::kRows, kColumns = Tile<T>::kColumns;
  constexpr Index kBlockWords = 256, kBlockRows = round_up(144, kRows);
  const Index words = round_up(depth, Tile<T>::kDepth) / kPerWord<T>;
  const Tile<T> tile;
  for (Index word = 0; word < words; word += kBlockWords) {
    const Index block_words = std::min(kBlockWords, words - word);
    for (Index top = 0; top < sums.rows; top += kBlockRows) {
      for (Index column = 0; column < sums.columns; column += kColumns) {
        const T* panel = panels[column / kColumns] + word * kColumns * kPerWord<T>;
        for (Index row = top; row < std::min(top + kBlockRows, sums.rows); row += kRows) {
          Left<T> rows = left;
          rows.data += row / kRows * left.tile_stride + word * left.word_stride;
          tile.add(
              rows, panel, block_words,
              sums.row_range(row, std::min(kRows, sums.rows - row)).column_range(column, kColumns));
        }
      }
    }
  }
}

// For a left operand in `room_for_rows`.
template <class T>
void add_product(Matrix<T> left, Matrix<const T> panels, Matrix<float> sums) {
  add_product<T>({left.data, Tile<T>::kRows * left.stride, left.stride, kPerWord<T>}, left.columns,
                 panels, sums);
}

// For a left operand whose transpose was cut into strips of a tile's rows. It uses them up.
template <class T>
void add_transposed_product(Matrix<T> strips, Index depth, Matrix<const T> panels,
                            Matrix<float> sums) {
  for (Index strip = 0; strip < strips.rows; ++strip) {
    Tile<T>::transpose(strips[strip], ceil_div(depth, kPerWord<T>));
  }
  add_product<T>({strips.data, strips.stride, Tile<T>::kDepth, Tile<T>::kRows * kPerWord<T>}, depth,
                 panels, sums);
}

}  // namespace revsum

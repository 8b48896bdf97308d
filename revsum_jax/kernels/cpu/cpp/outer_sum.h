// A weight's gradient is a sum of outer products, one for each token.
#pragma once

#include "matrix.h"
#include "product.h"

namespace revsum {

// How many are taken in one matrix product. It decides the rounding, so it is fixed.
constexpr Index kOuterChunk = 256;

// The right-hand vectors of a chunk, which several sums can share.
template <class T>
class OuterChunk {
 public:
  explicit OuterChunk(Index columns)
      : panels_(room_for_strips<Tile<T>::kColumns, T>(kOuterChunk, columns)) {}

  // Takes as many of the rows from `first` on as it holds.
  template <class Value>
  void take(Matrix<Value> vectors, Index first) {
    size_ = std::min(kOuterChunk, vectors.rows - first);
    const auto row_at = [&](Index k) { return vectors[first + k]; };
    cut_into_strips<Tile<T>::kColumns, T>(size_, vectors.columns, row_at, panels_);
  }

  Index size() const { return size_; }
  Matrix<const T> panels() const { return panels_; }

 private:
  Scratch<T> panels_;
  Index size_ = 0;
};

template <class T>
class OuterSum {
 public:
  explicit OuterSum(Matrix<float> result)
      : result_(result),
        strips_(room_for_strips<Tile<T>::kRows, T>(kOuterChunk, result.rows)),
        sums_(room_for_sums<T>(result.rows, result.columns)) {}

  // Adds the products of `left_at(k)` with the chunk's k-th vector.
  template <class LeftAt>
  void add(const LeftAt& left_at, const OuterChunk<T>& right) const {
    cut_into_strips<Tile<T>::kRows, T>(right.size(), result_.rows, left_at, strips_);
    add_transposed_product<T>(strips_, right.size(), right.panels(), sums_);
  }

  void finish() const {
    for (Index row = 0; row < result_.rows; ++row)
      convert(sums_[row], result_.columns, result_[row]);
  }

 private:
  Matrix<float> result_;
  Scratch<T> strips_;
  Scratch<float> sums_;
};

}  // namespace revsum

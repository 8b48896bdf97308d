// Row-major matrices: views of XLA's buffers, and scratch memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

namespace revsum {

using Index = std::int64_t;

constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return ceil_div(count, size) * size; }

// Doesn't own its values. `matrix[row][column]` is one of them.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = columns;

  T* operator[](Index row) const { return data + row * stride; }
  // NOLINTNEXTLINE(misc-explicit-constructor): as a pointer converts to a pointer to const.
  operator Matrix<const T>() const { return {data, rows, columns, stride}; }
  Matrix row_range(Index first, Index count) const {
    return {(*this)[first], count, columns, stride};
  }
  Matrix column_range(Index first, Index count) const {
    return {data + first, rows, count, stride};
  }
  void clear() const {
    for (Index row = 0; row < rows; ++row) std::fill_n((*this)[row], columns, T{});
  }
};

constexpr Index kCacheLine = 64;

// GCC drops a call to a function that only prefetches, unless it has inlined it first.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* values, Index count) {
  for (Index i = 0; i < count; i += kCacheLine / sizeof(T)) __builtin_prefetch(values + i);
}

template <class T>
[[gnu::always_inline]] inline void prefetch(Matrix<T> matrix) {
  for (Index row = 0; row < matrix.rows; ++row) prefetch(matrix[row], matrix.columns);
}

// Owns its values, which start undefined.
template <class T>
class Scratch : public Matrix<T> {
 public:
  Scratch() = default;
  Scratch(Index rows, Index columns)
      : Matrix<T>{nullptr, rows, columns, stride_for(columns)},
        memory_(static_cast<T*>(::operator new(rows* this->stride * sizeof(T), kAlignment))) {
    this->data = memory_.get();
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  // An odd number of cache lines, since rows a power of two apart compete for the same cache sets.
  static Index stride_for(Index columns) {
    constexpr Index per_line = kCacheLine / sizeof(T);
    return (ceil_div(columns, per_line) / 2 * 2 + 1) * per_line;
  }

  struct Free {
    void operator()(T* memory) const { ::operator delete(memory, kAlignment); }
  };
  std::unique_ptr<T, Free> memory_;
};

}  // namespace revsum

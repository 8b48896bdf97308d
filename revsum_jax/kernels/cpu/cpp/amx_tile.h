// The innermost loop of a bfloat16 product, on Intel's matrix registers (AMX). Each of the eight
// holds 16 rows of 16 words: four are sums, two the left operand and two the right.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "matrix.h"
#include "numbers.h"
#include "tile.h"

namespace revsum {

template <>
class Tile<BFloat16> {
  static constexpr Index kSide = 16;

 public:
  static constexpr Index kRows = 2 * kSide, kColumns = 2 * kSide, kDepth = 2 * kSide;

  // Other libraries share the thread, and may have given the registers other shapes.
  Tile() { _tile_loadconfig(kShapes.data()); }
  ~Tile() { _tile_release(); }
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;

  // sums += left * panel. It reads `left` in whole registers, and drops the rows that are over.
  void add(Left<BFloat16> left, const BFloat16* panel, Index words, Matrix<float> sums) const {
    const Index left_bytes = left.row_stride * 2, row_bytes = kColumns * 4;
    const bool tall = sums.rows > kSide;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // GCC doesn't see that the loads read.
    prefetch(sums);
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (Index word = 0; word < words; word += kSide) {
      _tile_loadd(4, left.data, left_bytes);
      _tile_loadd(6, panel, row_bytes);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, panel + 2 * kSide, row_bytes);
      _tile_dpbf16ps(1, 4, 7);
      if (tall) {
        _tile_loadd(5, left.data + kSide * left.row_stride, left_bytes);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
      }
      left.data += kSide * left.word_stride;
      panel += kDepth * kColumns;
    }
    alignas(kCacheLine) float tile[kRows][kColumns];
    _tile_stored(0, &tile[0][0], row_bytes);
    _tile_stored(1, &tile[0][kSide], row_bytes);
    if (tall) {
      _tile_stored(2, &tile[kSide][0], row_bytes);
      _tile_stored(3, &tile[kSide][kSide], row_bytes);
    }
    for (Index row = 0; row < sums.rows; ++row) add_scaled(1, tile[row], kColumns, sums[row]);
  }

  // Turns a strip of kRows columns into a left operand, a block of 16 words at a time.
  static void transpose(BFloat16* strip, Index words) {
    for (Index word = 0; word < words; word += kSide, strip += kDepth * kRows) {
      const Square top = transposed(strip), bottom = transposed(strip + 2 * kSide);
      std::memcpy(strip, &top, sizeof top);
      std::memcpy(strip + kSide * kDepth, &bottom, sizeof bottom);
    }
  }

 private:
  using Square = std::array<Words, kSide>;

  // As LDTILECFG takes them: palette 1, then each register's bytes to a row, and its rows.
  alignas(kCacheLine) static constexpr auto kShapes = [] {
    std::array<std::uint8_t, 64> bytes{1};
    for (Index tile = 0; tile < 8; ++tile) {
      bytes.at(16 + 2 * tile) = 4 * kSide;
      bytes.at(48 + tile) = kSide;
    }
    return bytes;
  }();

  // Four perfect shuffles of a square's two halves transpose it.
  static Square transposed(const BFloat16* corner) {
    Square square;
    for (Index row = 0; row < kSide; ++row) square[row] = load<Words>(corner + row * 2 * kRows);
#pragma GCC unroll 4
    for (Index round = 0; round < 4; ++round) {
      const Square last = square;
#pragma GCC unroll 8
      for (Index row = 0; row < kSide / 2; ++row) {
        const Words a = last[row], b = last[row + kSide / 2];
        square[2 * row] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        square[2 * row + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                      13, 29, 14, 30, 15, 31);
      }
    }
    return square;
  }
};

}  // namespace revsum

// AMX's instructions in plain C++, after Intel's manual. With these the checked build runs the AMX
// kernels on any CPU, and AddressSanitizer sees what they read and write.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace amx_stand_in {

inline thread_local std::uint32_t tiles[8][16][16];
inline thread_local bool configured = false;

inline auto& tile(int number) {
  if (!configured) std::abort();  // The CPU would fault.
  return tiles[number];
}

__attribute__((no_sanitize("address", "undefined"))) inline void multiply(
    std::uint32_t (&sums)[16][16], const std::uint32_t (&left)[16][16],
    const std::uint32_t (&right)[16][16]) {
  for (int row = 0; row < 16; ++row) {
    for (int column = 0; column < 16; ++column) {
      auto sum = __builtin_bit_cast(float, sums[row][column]);
      for (int word = 0; word < 16; ++word) {
        const std::uint32_t a = left[row][word], b = right[word][column];
        sum += __builtin_bit_cast(float, a << 16) * __builtin_bit_cast(float, b << 16);
        sum += __builtin_bit_cast(float, a >> 16 << 16) * __builtin_bit_cast(float, b >> 16 << 16);
      }
      sums[row][column] = __builtin_bit_cast(std::uint32_t, sum);
    }
  }
}

}  // namespace amx_stand_in

inline void _tile_loadconfig(const void*) { amx_stand_in::configured = true; }
inline void _tile_release() { amx_stand_in::configured = false; }
inline void _tile_zero(int tile) { std::memset(amx_stand_in::tile(tile), 0, 16 * 64); }

inline void _tile_loadd(int tile, const void* from, long stride) {
  for (int row = 0; row < 16; ++row) {
    std::memcpy(amx_stand_in::tile(tile)[row], static_cast<const char*>(from) + row * stride, 64);
  }
}

inline void _tile_stored(int tile, void* to, long stride) {
  for (int row = 0; row < 16; ++row) {
    std::memcpy(static_cast<char*>(to) + row * stride, amx_stand_in::tile(tile)[row], 64);
  }
}

inline void _tile_dpbf16ps(int sums, int left, int right) {
  using amx_stand_in::tile;
  amx_stand_in::multiply(tile(sums), tile(left), tile(right));
}

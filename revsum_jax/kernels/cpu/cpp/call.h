// A kernel's arguments and results. It gets each one by stating the type and shape that it must
// have, so nothing is read unchecked.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "matrix.h"
#include "numbers.h"
#include "threads.h"

namespace revsum {

enum class Type : std::uint8_t { kOther, kFloat, kBFloat16, kInt16, kInt32, kUint32 };

template <class T>
constexpr Type type_of() {
  if (std::is_same_v<T, float>) return Type::kFloat;
  if (std::is_same_v<T, BFloat16>) return Type::kBFloat16;
  if (std::is_same_v<T, std::int16_t>) return Type::kInt16;
  if (std::is_same_v<T, std::int32_t>) return Type::kInt32;
  return std::is_same_v<T, std::uint32_t> ? Type::kUint32 : Type::kOther;
}

struct Buffer {
  Type type;
  std::span<const Index> shape;
  void* data;
};

// Stands in a shape for an axis of any size.
constexpr Index kAny = -1;

using Shape = std::initializer_list<Index>;

class Call {
 public:
  Call(std::vector<Buffer> arguments, std::vector<Buffer> results, Threads threads)
      : arguments_{std::move(arguments)},
        results_{std::move(results)},
        threads_(std::move(threads)) {}

  // The next argument. Its last axis makes the columns, and the others the rows.
  template <class T>
  Matrix<const T> argument(std::string_view name, Shape shape) {
    return as_matrix<const T>(arguments_.take(name, type_of<T>(), shape));
  }

  template <class T>
  Matrix<T> result(std::string_view name, Shape shape) {
    return as_matrix<T>(results_.take(name, type_of<T>(), shape));
  }

  bool has_argument() const { return arguments_.next < arguments_.all.size(); }
  bool has_result() const { return results_.next < results_.all.size(); }

  // bfloat16 kernels are those that are handed a bfloat16 buffer.
  bool has_bfloat16() const;

  const Threads& threads() const { return threads_; }

 private:
  struct Buffers {
    std::vector<Buffer> all;
    std::size_t next = 0;

    const Buffer& take(std::string_view name, Type type, Shape shape);
  };

  template <class T>
  static Matrix<T> as_matrix(const Buffer& buffer) {
    Index rows = 1, columns = 1;
    for (const Index size : buffer.shape) rows *= std::exchange(columns, size);
    return {static_cast<T*>(buffer.data), rows, columns};
  }

  Buffers arguments_;
  Buffers results_;
  Threads threads_;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace revsum

// A packed batch: its texts' tokens lie end to end, a matrix row each, and the rows after them are
// neither read nor written.
#pragma once

#include <cstdint>
#include <vector>

#include "call.h"
#include "matrix.h"

namespace revsum {

class Texts {
 public:
  // Takes the call's next argument as the lengths.
  explicit Texts(Call& call) : starts_{0} {
    const auto lengths = call.argument<std::int32_t>("lengths", {kAny});
    for (const Index length : std::span(lengths.data, lengths.columns)) {
      require(length >= 0, "a length is negative");
      starts_.push_back(starts_.back() + length);
      longest_ = std::max(longest_, length);
    }
  }

  Index count() const { return std::ssize(starts_) - 1; }
  Index tokens() const { return starts_.back(); }
  Index start(Index text) const { return starts_[text]; }
  Index length(Index text) const { return starts_[text + 1] - starts_[text]; }

  template <class T>
  Matrix<T> of(Index text, Matrix<T> packed) const {
    return packed.row_range(start(text), length(text));
  }

  // The width of a padded batch that has `capacity` places, if every text fits it.
  Index width_of(Index capacity) const {
    const Index width = count() == 0 ? 0 : capacity / count();
    require(longest_ <= width, "a length exceeds the batch's width");
    return width;
  }

  // `packed` itself, if every text fits it.
  template <class T>
  Matrix<T> checked(Matrix<T> packed) const {
    width_of(packed.rows);
    return packed;
  }

 private:
  std::vector<Index> starts_;
  Index longest_ = 0;
};

}  // namespace revsum

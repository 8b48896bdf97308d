// What an LSTM multiplies by its input weights: a vector for each token or, where the tokens are
// looked up in a table, one for each distinct token. About one in five is distinct.
#pragma once

#include <cstdint>
#include <vector>

#include "call.h"
#include "matrix.h"
#include "texts.h"

namespace revsum {

class LstmInputs {
 public:
  // `vectors` are packed, unless the call has one more argument: the ids that look them up.
  LstmInputs(Call& call, const Texts& texts, Matrix<const float> vectors)
      : vectors_(vectors), looked_up_(call.has_argument()), count_(texts.tokens()) {
    if (!looked_up_) {
      texts.checked(vectors);
      return;
    }
    const auto ids = call.argument<std::int32_t>("ids", {texts.count(), kAny});
    texts.width_of(ids.rows * ids.columns);
    constexpr std::int32_t kUnseen = -1;
    std::vector<std::int32_t> place_of(vectors.rows, kUnseen);
    places_.reserve(texts.tokens());
    for (Index text = 0; text < texts.count(); ++text) {
      for (const std::int32_t id : std::span(ids[text], texts.length(text))) {
        require(id >= 0 && id < vectors.rows, "an id is outside the table");
        if (place_of[id] == kUnseen) {
          place_of[id] = static_cast<std::int32_t>(distinct_.size());
          distinct_.push_back(id);
        }
        places_.push_back(place_of[id]);
      }
    }
    count_ = std::ssize(distinct_);
  }

  bool looked_up() const { return looked_up_; }
  Index features() const { return vectors_.columns; }

  // The vectors to multiply have places from 0 to `count()`.
  Index count() const { return count_; }
  Index place(Index token) const { return looked_up_ ? places_[token] : token; }
  Index row(Index place) const { return looked_up_ ? distinct_[place] : place; }
  const float* operator[](Index place) const { return vectors_[row(place)]; }

 private:
  Matrix<const float> vectors_;
  bool looked_up_;
  Index count_;
  std::vector<std::int32_t> distinct_;
  std::vector<Index> places_;
};

}  // namespace revsum

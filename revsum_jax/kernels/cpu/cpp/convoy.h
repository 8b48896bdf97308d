// Texts that go through the time loop together, in one direction. Threads never meet inside that
// loop, and a text's results are the same in any convoy.
#pragma once

#include <algorithm>
#include <vector>

#include "matrix.h"
#include "texts.h"
#include "threads.h"

namespace revsum {

constexpr Index kDirections = 2;

// One direction's weights, from both's.
template <class T>
Matrix<T> half(Index direction, Matrix<T> both) {
  const Index rows = both.rows / kDirections;
  return both.row_range(direction * rows, rows);
}

class Convoy {
 public:
  // `members` are not empty, and the longest come first.
  Convoy(const Texts& texts, std::span<const Index> members, Index direction)
      : direction_(direction), running_(texts.length(members.front())) {
    for (const Index text : members) {
      first_tokens_.push_back(texts.start(text) + (direction == 0 ? 0 : texts.length(text) - 1));
      for (Index step = 0; step < texts.length(text); ++step) ++running_[step];
    }
  }

  Index direction() const { return direction_; }
  Index size() const { return std::ssize(first_tokens_); }
  Index steps() const { return std::ssize(running_); }

  // How many texts reach a step. They are the first ones, so no padding is computed.
  Index running(Index step) const { return running_[step]; }
  Index token(Index member, Index step) const {
    return first_tokens_[member] + (direction_ == 0 ? step : -step);
  }

 private:
  Index direction_;
  std::vector<Index> running_;
  std::vector<Index> first_tokens_;
};

// Takes every text through `task` once in each direction.
template <class Task>
void for_each_convoy(const Texts& texts, const Threads& threads, const Task& task) {
  constexpr Index kMostTexts = 64;  // With more, a step's sums would outgrow the cache.
  std::vector<Index> order;
  for (Index text = 0; text < texts.count(); ++text) {
    if (texts.length(text) > 0) order.push_back(text);
  }
  std::ranges::sort(order, [&](Index a, Index b) { return texts.length(a) > texts.length(b); });

  const Index size = std::ssize(order), least = ceil_div(threads.count(), kDirections);
  const Index count = std::min(size, round_up(ceil_div(size, kMostTexts), least));
  threads.for_each(count * kDirections, [&](Index index) {
    std::vector<Index> members;  // Dealt in turn, so that the convoys take equally long.
    for (Index rank = index / kDirections; rank < size; rank += count) {
      members.push_back(order[rank]);
    }
    task(Convoy(texts, members, index % kDirections));
  });
}

}  // namespace revsum

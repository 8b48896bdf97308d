// Shares independent tasks among XLA's threads.
#pragma once

#include <functional>
#include <utility>

#include "matrix.h"

namespace revsum {

// No result may depend on `count()`. The kernels therefore give each sum to a single task, which
// adds its terms in a fixed order.
class Threads {
 public:
  using Schedule = std::function<void(std::function<void()>)>;

  Threads(Index count, Schedule schedule) : count_(count), schedule_(std::move(schedule)) {}

  Index count() const { return count_; }

  // Runs `task(0)` to `task(tasks - 1)`, and throws what any of them throws.
  void for_each(Index tasks, const std::function<void(Index)>& task) const;

 private:
  Index count_;
  Schedule schedule_;
};

}  // namespace revsum

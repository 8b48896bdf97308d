#include "threads.h"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

namespace revsum {
namespace {

// Shared, since a helper may start after the caller has returned. It then finds no task left.
class Queue {
 public:
  Queue(Index tasks, const std::function<void(Index)>& task) : tasks_(tasks), task_(&task) {}

  void drain() {
    for (Index index = next_++; index < tasks_; index = next_++) {
      std::exception_ptr failure;
      try {
        (*task_)(index);
      } catch (...) {
        failure = std::current_exception();
      }
      const std::scoped_lock lock(mutex_);
      if (failure) failure_ = failure;
      if (++done_ == tasks_) all_done_.notify_one();
    }
  }

  void wait() {
    std::unique_lock lock(mutex_);
    all_done_.wait(lock, [this] { return done_ == tasks_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  Index tasks_;
  const std::function<void(Index)>* task_;
  std::atomic<Index> next_ = 0;
  std::mutex mutex_;
  std::condition_variable all_done_;
  Index done_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void Threads::for_each(Index tasks, const std::function<void(Index)>& task) const {
  const auto queue = std::make_shared<Queue>(tasks, task);
  for (Index helper = 1; helper < std::min(count_, tasks); ++helper) {
    schedule_([queue] { queue->drain(); });
  }
  // The caller works too, and waits only for tasks that are under way. So a pool whose every
  // thread is in a kernel, one for each CPU device, can't deadlock.
  queue->drain();
  queue->wait();
}

}  // namespace revsum

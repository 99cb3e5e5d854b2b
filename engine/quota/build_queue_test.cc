#include "engine/quota/build_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <list>

namespace profd {
namespace {

BuildQueue::Client User(char name) { return name; }

class BuildQueueTest : public ::testing::Test {
 protected:
  // Returns once it stands in line.
  void Enqueue(char name, const std::atomic<bool>* cancelled = nullptr) {
    const auto asked = std::make_shared<std::atomic<bool>>(false);
    clients_.push_back(std::async(std::launch::async, [=, this] {
      const auto slot = queue_.Await(User(name), [&] {
        *asked = true;
        asked->notify_one();
        return cancelled != nullptr && *cancelled;
      });
      if (slot.ok()) order_ += name;
    }));
    asked->wait(false);
  }

  BuildQueue queue_;
  std::string order_;
  std::list<std::future<void>> clients_;
  BuildQueue::Slot first_ = *queue_.Await(User('a'), [] { return false; });
};

TEST_F(BuildQueueTest, ClientsTakeTurns) {
  for (const char name : std::string("aaabbc")) Enqueue(name);
  first_.reset();
  clients_.clear();
  EXPECT_EQ(order_, "bcabaa");
}

TEST_F(BuildQueueTest, ACancelledFetchLeavesTheLineAndIsNotBuilt) {
  std::atomic<bool> cancelled = false;
  Enqueue('b', &cancelled);
  Enqueue('c');
  cancelled = true;
  clients_.pop_front();
  first_.reset();
  clients_.clear();
  EXPECT_EQ(order_, "c");
  EXPECT_TRUE(absl::IsCancelled(queue_.Await(User('d'), [] { return true; }).status()));
}

}  // namespace
}  // namespace profd

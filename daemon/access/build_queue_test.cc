#include "daemon/access/build_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <list>

namespace profd {
namespace {

ClientId User(char name) { return {ClientId::Kind::kUser, static_cast<uint64_t>(name)}; }

class BuildQueueTest : public ::testing::Test {
 protected:
  // Returns once it stands in line.
  void Enqueue(char name, const std::atomic<bool>* cancelled = nullptr) {
    const auto asked = std::make_shared<std::atomic<bool>>(false);
    clients_.push_back(std::async(std::launch::async, [=, this] {
      const auto turn = queue_.Await(User(name), [&] {
        *asked = true;
        asked->notify_one();
        return cancelled != nullptr && *cancelled;
      });
      if (turn.ok()) order_ += name;
    }));
    asked->wait(false);
  }

  BuildQueue queue_;
  std::string order_;
  std::list<std::future<void>> clients_;
  BuildQueue::Turn first_ = *queue_.Await(User('a'), [] { return false; });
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

TEST(ClientQuotaTest, UsersTogetherCannotUseUpWhatOperatorsHave) {
  ClientQuota quota({"things", /*each_user=*/2, /*all_users=*/3, /*operators=*/1, "Drop one"});
  std::vector<ClientQuota::Place> held;
  for (const char name : {'a', 'a', 'b'}) held.push_back(quota.Take(User(name)).value());
  EXPECT_EQ(quota.Take(User('a')).status().message(),
            "too many things: the limit is 2 for each user. Drop one");
  EXPECT_TRUE(absl::IsResourceExhausted(quota.Take(User('c')).status()));
  held.push_back(quota.Take({}).value());
  EXPECT_TRUE(absl::IsResourceExhausted(quota.Take({}).status()));
  held.erase(held.begin());
  EXPECT_TRUE(quota.Take(User('c')).ok());
}

}  // namespace
}  // namespace profd

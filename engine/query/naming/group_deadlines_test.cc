#include "engine/query/naming/group_deadlines.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "engine/quota/quota.h"

namespace profd {
namespace {

// Quotas are numbered by attaches, and groups by programs, so forks put the two out of step.
TEST(GroupDeadlinesTest, AStalledQuotaDoesNotStopTheGroupThatHasItsNumber) {
  QuotaTable quotas(LimitsFor(1024), SystemClock());
  const std::shared_ptr<Quota> stalled = quotas.Create();
  std::promise<void> release;
  ASSERT_FALSE(stalled->NewDeadline().Run([ends = release.get_future().share()] { ends.wait(); }));
  EXPECT_FALSE(stalled->NewDeadline().Run([] {}));

  const GroupKey same_number{static_cast<uint64_t>(stalled->id())};
  const TargetFacts healthy{.group =
                                std::make_shared<const ProcessGroup>(ProcessGroup{same_number})};
  EXPECT_TRUE(GroupDeadlines().With(healthy).Run([] {}));

  release.set_value();
  while (IoDeadline::CallsLeftBehind() > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace
}  // namespace profd

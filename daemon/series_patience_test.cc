#include "daemon/series_patience.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

namespace profd {
namespace {

// Shares are numbered by attaches, and series by programs, so forks put the two out of step.
TEST(SeriesPatienceTest, AStalledShareDoesNotStopTheSeriesThatHasItsNumber) {
  Shares shares(LimitsFor(1024));
  const std::shared_ptr<Share> stalled = shares.Create();
  std::promise<void> release;
  ASSERT_FALSE(stalled->NewPatience().Run([ends = release.get_future().share()] { ends.wait(); }));
  EXPECT_FALSE(stalled->NewPatience().Run([] {}));

  const SeriesKey same_number{static_cast<uint64_t>(stalled->id())};
  const TargetFacts healthy{.series = std::make_shared<const Series>(Series{same_number})};
  EXPECT_TRUE(SeriesPatience().With(healthy).Run([] {}));

  release.set_value();
  while (Patience::CallsLeftBehind() > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace
}  // namespace profd

#include "profile/query/thread_match.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace profd {
namespace {

using enum ThreadMatch;

// Against a thread that gave itself this name, of which the kernel keeps 15 bytes.
ThreadMatch Match(const std::string& wanted, const std::string& given) {
  v1::Thread thread;
  thread.set_tid(4711);
  thread.set_name(ValidUtf8(given.substr(0, 15)));
  return MatchThread(wanted, thread);
}

TEST(ThreadMatch, TakesAnIdANameOrAPattern) {
  for (const char* wanted : {"4711", "worker-12", "worker-*", "*-1?", "worker-[0-9][0-9]", "*"}) {
    EXPECT_EQ(Match(wanted, "worker-12"), kWhole) << wanted;
  }
  for (const char* wanted : {"471", "47*", "worker", "worker-?", "Worker-12", "", "["}) {
    EXPECT_EQ(Match(wanted, "worker-12"), kNone) << wanted;
  }
}

TEST(ThreadMatch, ANameThatLooksLikeAPatternMatchesItself) {
  EXPECT_EQ(Match("[ET_NET 0]", "[ET_NET 0]"), kWhole);
  EXPECT_EQ(Match("a\\b", "a\\b"), kWhole);
}

TEST(ThreadMatch, ALongNameMatchesWhatTheKernelKeptOfIt) {
  for (const char* wanted : {"tokio-runtime-worker", "tokio-runtime-worker*",
                             "toki?-runtime-worker", "[a-z]okio-runtime-work*r"}) {
    EXPECT_EQ(Match(wanted, "tokio-runtime-worker"), kUpToTheCut) << wanted;
  }
  EXPECT_EQ(Match("tokio-runtime-w", "tokio-runtime-worker"), kWhole);
  EXPECT_EQ(Match("tokio-runtime-blocker", "tokio-runtime-worker"), kNone);
  EXPECT_EQ(Match("*-reader", "tokio-runtime-worker"), kNone);
  EXPECT_EQ(Match("tokio-runtime-worker", "tokio-runtime"), kNone);
}

TEST(ThreadMatch, TheCutMayFallInsideACharacter) {
  EXPECT_EQ(Match("обработчик-сети", "обработчик-сети"), kUpToTheCut);
  EXPECT_EQ(Match("отправитель-сети", "обработчик-сети"), kNone);
}

}  // namespace
}  // namespace profd

#include "tests/runtimes/runtime_test.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace profd::testing {
namespace {

bool HoldsInOrder(const Folded::Frames& frames, const Folded::Frames& wanted) {
  auto next = frames.begin();
  return std::ranges::all_of(wanted, [&](const std::string& name) {
    next = std::find_if(next, frames.end(), [&](const std::string& frame) {
      return name.ends_with('*') ? frame.starts_with(name.substr(0, name.size() - 1))
                                 : frame == name;
    });
    return next != frames.end();
  });
}

}  // namespace

Subprocess& RuntimeTest::Profile(const Argv& command, const Argv& daemon_arguments) {
  Subprocess& program = StartReady(command);
  AttachTo(program, daemon_arguments);
  program.Tell();
  return program;
}

Folded RuntimeTest::FetchFresh(uint64_t count, const Argv& arguments) {
  Ctl({"clear"});
  AwaitSamples(count);
  return Fetch(arguments);
}

void RuntimeTest::AwaitChain(const std::string& chain, const Argv& arguments) {
  WaitUntil(chain, [&] { return Fetch(arguments).With(chain).total() > 0; });
}

std::string RuntimeTest::Advice() { return absl::StrJoin(Status().targets(0).advice(), " "); }

std::string RuntimeTest::Prose(const Argv& arguments) {
  const std::string text = Ctl(arguments);
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

std::string TestRuntimes() {
  const char* path = getenv("PROFD_TEST_RUNTIMES");
  return path != nullptr ? path : "";
}

double PercentWhole(const Folded& profile, const Folded::Frames& context,
                    const Folded::Frames& chain) {
  uint64_t in_chain = 0;
  uint64_t whole = 0;
  Folded rest = profile;
  for (Folded::Frames part = chain; !part.empty(); part.pop_back()) {
    const Folded innermost = rest.With(part.back());
    rest = rest.Without(part.back());
    in_chain += innermost.total();
    whole += innermost.Complete()
                 .Where([&](const auto& frames) { return HoldsInOrder(frames, context + part); })
                 .total();
  }
  // A chain that was not named at all must not pass.
  if (2 * in_chain < profile.total()) return 0;
  return 100.0 * whole / in_chain;
}

const v1::Function* FunctionNamed(const v1::Profile& profile, const std::string& name) {
  const auto found = std::ranges::find(profile.functions(), name, &v1::Function::name);
  return found == profile.functions().end() ? nullptr : &*found;
}

}  // namespace profd::testing

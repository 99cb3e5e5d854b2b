// Times BuildView and SplitProfileForWire. Usage: view_bench [FILE]
// FILE is a serialized profile message. Without it, the profile is made up to be harder than a
// compiler's: 100,000 deep stacks, of which no two are alike.

#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <random>
#include <vector>

#include "base/io/file.h"
#include "profile/chunks.h"
#include "profile/view/view.h"

namespace profd {
namespace {

constexpr int kFunctions = 10'000;
constexpr int kLocationsPerFunction = 8;

void AddNames(v1::Profile& profile) {
  profile.add_processes();
  profile.add_threads();
  v1::Context& context = *profile.add_contexts();
  context.set_vm_tag("Native");
  context.set_user_tag("Default");
  context.set_period_ns(1'000'000);
  for (int function = 0; function < kFunctions; ++function) {
    profile.add_functions()->set_name("function_" + std::to_string(function));
    profile.add_codes()->set_function(function);
    for (int offset = 0; offset < kLocationsPerFunction; ++offset) {
      v1::Location& location = *profile.add_locations();
      location.set_code(function);
      location.set_address(offset);
      location.add_frames()->set_function(function);
    }
  }
}

// Each sample returns from some of the last one's frames, and makes new calls. A call site always
// calls the same function.
v1::Profile MakeProfile(int samples) {
  v1::Profile profile;
  AddNames(profile);
  std::mt19937 random(1);
  v1::Stacks& stacks = *profile.mutable_stacks();
  std::vector<uint32_t> frames = {0};
  for (int time = 0; time < samples; ++time) {
    const size_t depth = random() % 100 == 0 ? 100 + random() % 413 : 15 + random() % 46;
    frames.resize(std::min(frames.size(), depth - random() % 12));
    while (frames.size() <= depth) {
      const uint32_t site = frames.back() == 0 ? 0 : stacks.location(frames.back() - 1);
      const uint32_t function = site * 2654435761U % kFunctions;
      stacks.add_location(function * kLocationsPerFunction + random() % kLocationsPerFunction);
      stacks.add_callers(frames.back());
      frames.push_back(stacks.callers_size());
    }
    profile.mutable_samples()->add_time_ns(time);
    profile.mutable_samples()->add_stack(frames.back());
    profile.mutable_samples()->add_context(0);
    profile.mutable_samples()->add_walk_end(v1::WALK_END_COMPLETE);
  }
  return profile;
}

double CpuSeconds() { return static_cast<double>(clock()) / CLOCKS_PER_SEC; }

void Measure(const char* title, v1::Profile base, const v1::Shape& shape) {
  const double start = CpuSeconds();
  const v1::Profile view = BuildView(std::move(base), {}, shape).value();
  const double built = CpuSeconds();
  SplitProfileForWire(view, 1 << 20, [](v1::Profile&&) { return true; });
  const double split = CpuSeconds();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  printf("%-22s build %.3f s, split %.3f s, %d + %d nodes, %zu MB sent, peak %ld MB\n", title,
         built - start, split - built, view.inclusive_function_trie().index_size(),
         view.exclusive_function_trie().index_size(), view.ByteSizeLong() >> 20,
         usage.ru_maxrss >> 10);
}

}  // namespace
}  // namespace profd

int main(int argc, char** argv) {
  profd::v1::Profile base;
  if (argc == 1) {
    base = profd::MakeProfile(100'000);
  } else if (const auto file = profd::ReadFile(argv[1]);
             !file.ok() || !base.ParseFromString(*file)) {
    fprintf(stderr, "cannot read a profile message from %s\n", argv[1]);
    return 1;
  }
  printf("%d samples, %d rows of stacks\n", base.samples().stack_size(),
         base.stacks().callers_size());
  profd::v1::Shape one_trie;
  one_trie.add_tries(profd::v1::Shape::INCLUSIVE_FUNCTION);
  profd::Measure("inclusive by function", base, one_trie);
  profd::Measure("all four tries", base, {});
}

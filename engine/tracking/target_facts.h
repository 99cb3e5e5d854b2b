#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "engine/process_group.h"
#include "proto/profile.pb.h"

namespace profd {

// What a fetch or a status needs to know of a target, apart from its code.
struct TargetFacts {
  enum class State { kRunning, kExited, kReplacedByExec, kDetached };

  ProcessKey key{};
  pid_t pid = 0;
  // The attached process that it descends from, or its own pid.
  pid_t root_pid = 0;
  // As in profd.v1.Process.
  std::vector<pid_t> ancestors;
  // Whether it was asked for by its own id, and not only taken as a descendant.
  bool is_picked = false;
  bool follows_children = true;
  std::shared_ptr<const ProcessGroup> group;
  std::string name;
  std::string command_line;
  State state = State::kRunning;
  // While it was sampled.
  TimeRange watched;
  // CPU samples, since the attach or the last clear.
  uint64_t samples = 0;
  uint64_t complete_stacks = 0;
  uint64_t continued_stacks = 0;
  // Of any kind. The clock's zero if there has been none.
  MonoTime last_sample;
  // Set in a view.
  v1::TagSource tag_source = v1::TAG_SOURCE_STACK;
  // Set in a capture: CPU time without samples or, if it is negative, samples without CPU time.
  Duration cpu_gap{};
  // Sentences for the user.
  std::vector<std::string> advice;

  bool is_running() const { return state == State::kRunning; }

  void Advise(std::string sentence) {
    constexpr size_t kMaxAdvice = 16;
    if (advice.size() < kMaxAdvice && std::ranges::count(advice, sentence) == 0) {
      advice.push_back(std::move(sentence));
    }
  }
};

}  // namespace profd

#pragma once

#include <string>

#include "proto/profile.pb.h"

namespace profd {

enum class ThreadMatch {
  kNone,
  kWhole,
  // The kernel may have cut the thread's name, and what it kept is how `wanted` starts.
  kUpToTheCut,
};

// `wanted` is a thread's id, its name, or a shell pattern for its name.
ThreadMatch MatchThread(const std::string& wanted, const v1::Thread& thread);

}  // namespace profd

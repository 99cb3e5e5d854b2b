#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/io/scoped_fd.h"

namespace profd::testing {

using Argv = std::vector<std::string>;

Argv operator+(Argv first, const Argv& second);

// Polls until the condition holds. After a minute it throws, naming `what` was awaited.
void WaitUntil(const std::string& what, const std::function<bool()>& condition);

struct SpawnOptions {
  // Needs root. The group gets the same number.
  std::optional<uid_t> user;
  // "NAME=value".
  std::vector<std::string> environment;
  std::string directory;
  // Runs in the child, before it changes user: for limits and seccomp filters.
  std::function<void()> prepare;
};

// For SpawnOptions::prepare. Sets both the soft and the hard limit.
void LimitResource(int resource, rlim_t value);

struct Outcome {
  // As a shell gives it: 128 + N for signal N.
  int status = 0;
  std::string out;
  std::string err;
  // Its own and that of the children that it waited for.
  double cpu_seconds = 0;
};

// A child in a process group of its own, which is killed at the end. Its output is kept in memory.
class Subprocess {
 public:
  explicit Subprocess(const Argv& argv, const SpawnOptions& options = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  std::string out() const;
  std::string err() const;

  // Sends a line to its stdin.
  void Tell(const std::string& line = "go") const;
  void Signal(int number) const;
  // Waits for `text` on stdout or stderr, and returns the rest of that line. It throws if the child
  // exits without printing it.
  std::string Await(const std::string& text) const;

  bool running() const;
  Outcome Wait();

 private:
  pid_t pid_;
  ScopedFd in_;
  ScopedFd out_;
  ScopedFd err_;
  std::optional<Outcome> outcome_;
};

// For a command line or a path.
inline std::string PidOf(const Subprocess& process) { return std::to_string(process.pid()); }

// Of all its threads so far, and none of its children.
double CpuSecondsOf(pid_t pid);

// Runs a program to its end.
Outcome RunToEnd(const Argv& argv, const SpawnOptions& options = {});

// The same, but it throws unless the program succeeds. Returns its stdout.
std::string OutputOf(const Argv& argv, const SpawnOptions& options = {});

}  // namespace profd::testing

#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/scoped_fd.h"
#include "base/status.h"
#include "collector/dart/thread_words.h"

struct bpf_object;  // NOLINT(readability-identifier-naming)

namespace profd {

// The BPF program that confines host-wide events to a set of processes. The kernel adds their
// children to the set and removes processes that exit. All of it goes when profd does.
class TargetFilter {
 public:
  static absl::StatusOr<TargetFilter> Load(bool follow_children);

  // If false, errno says why.
  bool ApplyTo(const ScopedFd& event) const;

  absl::Status Add(pid_t pid);
  void Remove(pid_t pid);

  // How many samples it has let through.
  std::optional<uint64_t> CountKept() const;

  // From now on, a record of DartThreadWords precedes each sample of the process.
  absl::Status AddDartProbe(pid_t pid, const DartProbe& probe);
  void RemoveDartProbe(pid_t pid);
  // The event that writes those records on a CPU. If false, errno says why.
  bool SetOutput(int cpu, const ScopedFd& event);

 private:
  struct ObjectDeleter {
    void operator()(bpf_object* object) const;
  };

  TargetFilter() = default;

  std::unique_ptr<bpf_object, ObjectDeleter> object_;
  std::vector<ScopedFd> tracepoints_;
  int program_ = -1;
  int targets_ = -1;
  int dart_probes_ = -1;
  int outputs_ = -1;
  int kept_ = -1;
};

}  // namespace profd

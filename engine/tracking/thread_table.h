#pragma once

#include <absl/container/node_hash_map.h>

#include "engine/tracking/target_facts.h"
#include "runtimes/instance.h"

namespace profd {

// One program's threads, each with the context of its last sample. Owned by the ingest thread.
class ThreadTable {
 public:
  // Both must outlive it. The name in `facts` follows that of the first thread.
  ThreadTable(ProgramAccess& program, TargetFacts& facts) : program_(program), facts_(facts) {}

  void SetName(pid_t tid, std::string_view name) {
    // Past this all are forgotten, and their names are read again as they are needed.
    constexpr size_t kMaxThreads = 65536;
    if (contexts_.size() >= kMaxThreads) Clear();
    contexts_[tid] = NewContext(tid, std::string(name));
    if (tid == facts_.pid) facts_.name = name;
  }

  // The caller brings it up to date. A new thread's name is read from /proc.
  SampleContext& FindOrRead(pid_t tid) {
    if (const auto known = contexts_.find(tid); known != contexts_.end()) return known->second;
    const Process* process = program_.OpenAccess().process.get();
    const std::string name = process != nullptr ? process->ThreadName(tid) : "";
    SetName(tid, name.empty() ? std::string(facts_.name) : name);
    return contexts_.at(tid);
  }

  SampleContext NewContext(pid_t tid, std::string name) const {
    return {.process = facts_.key,
            .group = facts_.group->key,
            .tid = tid,
            .thread_name = std::move(name)};
  }

  void Forget(pid_t tid) { contexts_.erase(tid); }
  void Clear() { contexts_ = {}; }

 private:
  ProgramAccess& program_;
  TargetFacts& facts_;
  absl::node_hash_map<pid_t, SampleContext> contexts_;
};

}  // namespace profd

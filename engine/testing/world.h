#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/testing/scripted_host.h"

namespace profd::testing {

// The functions of a stack below `start`, outermost first: 1 to 3, for those of code.S.
using Calls = std::vector<int>;
// Samples by their stack, as "start;red_one". One that is not whole starts with "[Truncated]".
using Counts = std::map<std::string, uint64_t>;

// The real engine on a scripted host. Each step is what a process does, and tells the engine as the
// kernel would. Libraries are named "red", "blue" and "toy", and are all mapped at one address.
class World {
 public:
  explicit World(const EngineOptions& options = {}, size_t max_descriptors = 1 << 16);

  Engine& engine() { return *engine_; }
  ScriptedClock& clock() { return host_.clock(); }
  MonoTime Now() { return clock().Now(); }
  void Pass(Duration duration) { clock().Advance(duration); }

  // A process that is not attached, with that library mapped and that name. Its id is higher than
  // any that Linux gives.
  pid_t Start(const std::string& library);
  pid_t StartAttached(const std::string& library);
  // `child` may be an id that has been used before.
  pid_t Fork(pid_t parent, pid_t child = 0);
  void Exec(pid_t pid, const std::string& library);
  void Map(pid_t pid, const std::string& library);
  void Exit(pid_t pid);
  pid_t StartThread(pid_t pid);
  void NameThread(pid_t pid, pid_t tid, const std::string& name);

  // It runs for that many sampling periods. `probed` is the first word that a tick probe reads.
  struct Running {
    pid_t tid = 0;
    uint64_t probed = 0;
  };
  void Run(pid_t pid, const Calls& calls, int periods, Running how);
  void Run(pid_t pid, const Calls& calls, int periods) { Run(pid, calls, periods, {}); }
  // One sample of a named event, which stands for `count` of them.
  void Event(pid_t pid, const std::string& name, const Calls& calls, uint64_t count);

  // While these are on, the rings drop and count samples, or the other records.
  void set_loses_samples(bool loses) { loses_samples_ = loses; }
  void set_loses_records(bool loses) { loses_records_ = loses; }
  // Changes what /proc shows, or the kernel's state, with no record.
  void Change(pid_t pid, absl::FunctionRef<void(ProcessState&)> change);
  void Change(absl::FunctionRef<void(Kernel&)> change);

  // With all the samples. It throws if the fetch fails.
  v1::Profile Fetch(v1::FetchRequest request = {}, const Caller& caller = {});
  // Of that process alone.
  v1::Profile Fetch(pid_t pid, TimeRange window = {});

 private:
  void Announce(std::function<void(MonoTime, EventSink&)> record);

  ScriptedHost host_;
  Kernel& kernel_ = host_.kernel();
  std::unique_ptr<Engine> engine_;
  pid_t last_id_ = 1 << 23;
  bool loses_samples_ = false;
  bool loses_records_ = false;
};

Counts CountsOf(const v1::Profile& profile);
// The same, with the sum of the weights.
Counts WeightsOf(const v1::Profile& profile);
std::string NotesOf(const v1::Profile& profile);

}  // namespace profd::testing

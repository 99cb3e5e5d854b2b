#pragma once

#include <optional>
#include <string>

#include "collector/jvm/attach.h"
#include "daemon/targets/perf_map_source.h"

namespace profd {

// Decides when a JVM is asked for its map. It must be asked in good time, since it may exit before
// anyone fetches. But it compiles nothing while it writes, so it is asked only if its code has run,
// less often as it ages, and for a small share of the time.
class JvmMapSchedule {
 public:
  explicit JvmMapSchedule(std::shared_ptr<const ProcDir> process) : attach_(std::move(process)) {}

  // `code_ran` is the time of the last sample in generated code. A request is `urgent` if someone
  // waits for it. Returns when to call again, which is never if there is nothing to do.
  MonoTime Advance(const ProcessAccess& access, PerfMapSource& map, MonoTime code_ran, bool urgent);

  bool is_underway() const { return underway_; }
  // The file is not to be read during this time.
  bool is_writing() const { return attach_.awaits_reply(); }
  // Why the last request failed. Empty if it did not.
  const std::string& refusal() const { return refusal_; }

 private:
  MonoTime NextRequest(bool urgent) const;
  std::optional<jvm::VmFlags> Flags(const ProcessAccess& access);

  jvm::Attach attach_;
  const MonoTime first_request_ = Now();
  bool underway_ = false;
  std::optional<jvm::VmFlags> flags_;
  // When the command was sent for the last map that was got, and for the one under way.
  MonoTime listed_at_;
  MonoTime sent_at_;
  // When the last request ended, and how long the JVM worked on the last map.
  MonoTime ended_at_;
  Duration cost_{};
  std::string refusal_;
};

}  // namespace profd

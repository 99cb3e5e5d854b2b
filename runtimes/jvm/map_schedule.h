#pragma once

#include <optional>
#include <string>

#include "runtimes/jvm/attach.h"
#include "runtimes/map_writer.h"

namespace profd {

// Decides when a JVM is asked for its map. It must be asked in good time, since it may exit before
// anyone fetches. But it compiles nothing while it writes, so it is asked only if its code has run,
// less often as it ages, and for a small share of the time.
class JvmMapSchedule final : public MapWriter {
 public:
  MonoTime Advance(const ProcessAccess& access, MapListener& map, MonoTime code_ran,
                   bool urgent) override;

  bool is_underway() const override { return underway_; }
  bool is_writing() const override { return attach_ && attach_->awaits_reply(); }
  const std::string& refusal() const override { return refusal_; }

 private:
  MonoTime NextRequest(bool urgent) const;
  std::optional<jvm::VmFlags> Flags(const ProcessAccess& access);

  std::optional<jvm::Attach> attach_;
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

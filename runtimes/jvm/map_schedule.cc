#include "runtimes/jvm/map_schedule.h"

#include <algorithm>

#include "collector/proc/process_memory.h"
#include "runtimes/library_exports.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr Duration kWhileUnderway = milliseconds(2);
constexpr Duration kShortestInterval = milliseconds(100);
constexpr Duration kLongestInterval = milliseconds(10'000);
// The pause after a map, as a multiple of the time that it took to write.
constexpr int kPauseFactor = 50;
constexpr int kUrgentPauseFactor = 4;
// A map that is this quick to write is asked for whenever someone waits for it.
constexpr Duration kNegligibleCost = milliseconds(100);

}  // namespace

MonoTime JvmMapSchedule::NextRequest(bool urgent) const {
  if (urgent) return cost_ < kNegligibleCost ? MonoTime() : ended_at_ + kUrgentPauseFactor * cost_;
  const Duration by_age =
      std::clamp((ended_at_ - first_request_) / 4, kShortestInterval, kLongestInterval);
  return ended_at_ + std::max(by_age, kPauseFactor * cost_);
}

// Its generated code has run, so the VM has parsed its options.
std::optional<jvm::VmFlags> JvmMapSchedule::Flags(const ProcessAccess& access) {
  if (!flags_) {
    const LibraryExports exports(access, "libjvm.so");
    flags_ = jvm::ReadVmFlags(ProcessMemory(access.process->pid()),
                              [&](std::string_view symbol) { return exports.Find(symbol); });
  }
  return flags_;
}

MonoTime JvmMapSchedule::Advance(const ProcessAccess& access, MapListener& map, MonoTime code_ran,
                                 bool urgent) {
  if (!underway_ && code_ran <= listed_at_) return MonoTime::max();
  if (!underway_ && Now() < NextRequest(urgent)) return NextRequest(/*urgent=*/false);
  if (!is_writing()) {
    sent_at_ = Now();
    map.ExpectListing();
  }
  if (!attach_) attach_.emplace(std::make_shared<const ProcDir>(*access.proc_dir()));
  const auto progress = attach_->Advance([&] { return Flags(access); });
  underway_ = progress.ok() && *progress == jvm::Attach::Progress::kUnderway;
  // A JVM that is slow to answer is looked at less often.
  if (underway_)
    return Now() + std::clamp((Now() - sent_at_) / 8, kWhileUnderway, kLongestInterval);

  ended_at_ = Now();
  refusal_ = std::string(progress.status().message());
  if (progress.ok()) {
    cost_ = std::min(ended_at_ - sent_at_, kLongestInterval / 10);
    listed_at_ = sent_at_;
    map.NoteListing();
  }
  return NextRequest(/*urgent=*/false);
}

}  // namespace profd

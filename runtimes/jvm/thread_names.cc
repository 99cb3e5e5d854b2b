#include "runtimes/jvm/thread_names.h"

#include "base/io/io_deadline.h"

namespace profd::jvm {
namespace {

using std::chrono::milliseconds;

constexpr size_t kKernelNameBytes = 15;
// Past this all are forgotten, and read again as they are needed.
constexpr size_t kMaxThreads = 16384;
// A new thread may have yet to be named, and an old one is seldom renamed.
constexpr Duration kFirstInterval = milliseconds(250);
constexpr Duration kLongestInterval = milliseconds(16000);
constexpr TimeBudget::Terms kTerms = {.rate = 0.01, .savings = milliseconds(10000)};
constexpr Duration kLongestSearch = milliseconds(20);

}  // namespace

bool ThreadNames::Fits(const std::string& whole, const std::string& name) const {
  if (whole.empty()) return false;
  return layout_.version == 8 || whole.compare(0, kKernelNameBytes, name, 0, kKernelNameBytes) == 0;
}

void ThreadNames::Complete(pid_t tid, MonoTime time, std::string& name) {
  if (layout_.version > 8 && name.size() < kKernelNameBytes) return;
  if (known_.size() >= kMaxThreads) known_.clear();
  Known& known = known_[tid];
  if (time >= known.read_again_at && Now() >= budget_.paid_until()) {
    const MonoTime start = Now();
    std::string whole = Read(tid);
    budget_.Charge(std::min(Now() - start, kLongestSearch), Now(), kTerms);
    if (Fits(whole, name)) known.name = std::move(whole);
    // A new thread starts with its creator's name, which may be one that was given here.
    const Process* process = program_.OpenAccess().process.get();
    if (layout_.version == 8 && known.name.empty() && process != nullptr) {
      known.name = process->ThreadName(tid);
      if (known.name.empty()) known.name = process->ThreadName(program_.pid());
    }
    known.interval = std::clamp(4 * known.interval, kFirstInterval, kLongestInterval);
    known.read_again_at = time + known.interval;
  }
  if (name != known.name && Fits(known.name, name)) name = known.name;
}

std::string ThreadNames::Read(pid_t tid) {
  const ProcessMemory memory = program_.memory();
  const StallWatch watch;
  if (!list_ || !list_->can_read_names()) list_.emplace(memory, layout_);
  if (watch.stalled()) list_.reset();
  if (!list_ || !list_->can_read_names()) return "";

  const ProcessAccess& access = program_.OpenAccess();
  if (access.process != nullptr && access.inner_pid != program_.pid()) {
    const absl::StatusOr<ProcStatus> status = access.process->ThreadStatus(tid);
    if (!status.ok()) return "";
    tid = status->inner_id;
  }
  const VirtualAddress thread = FindThread(memory, tid);
  if (thread == 0) return "";
  // If the collector moves the name during one read, the other differs.
  const std::string name = list_->NameOf(memory, thread);
  return name == list_->NameOf(memory, thread) ? name : "";
}

VirtualAddress ThreadNames::FindThread(const MemoryReader& memory, pid_t inner_id) {
  const auto known = addresses_.find(inner_id);
  if (known != addresses_.end() && list_->IdOf(memory, known->second) == inner_id) {
    return known->second;
  }
  if (addresses_.size() >= kMaxThreads) addresses_.clear();
  const MonoTime deadline = Now() + kLongestSearch;
  VirtualAddress found = 0;
  list_->ForEach(memory, [&](VirtualAddress thread) {
    const pid_t id = list_->IdOf(memory, thread);
    addresses_[id] = thread;
    if (id == inner_id) found = thread;
    return found == 0 && Now() < deadline;
  });
  return found;
}

}  // namespace profd::jvm

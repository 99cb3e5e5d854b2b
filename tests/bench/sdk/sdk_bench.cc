// What the SDK costs a program and its reader costs profd, beside a plain store and a read of the
// clock in the same run. Exits with 1 if a target is missed.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "agent/sdk/profd.h"
#include "collector/tags/discovery.h"
#include "collector/tags/tag_reader.h"

namespace profd {
namespace {

// The best of many short runs, since other work on the machine only ever adds time.
template <typename Operation>
double NanosEach(int count, Operation operation, int runs = 200) {
  Duration best = Duration::max();
  for (int run = 0; run < runs; ++run) {
    const MonoTime start = Now();
    for (int i = 0; i < count; ++i) {
      operation(i);
      asm volatile("" : : : "memory");
    }
    best = std::min(best, Now() - start);
  }
  return static_cast<double>(best.count()) / count;
}

class Report {
 public:
  Report() {
    volatile uint64_t word = 0;
    store_ = NanosEach(100'000, [&](int i) { word = i; });
    clock_ = NanosEach(10'000, [&](int) { word = ToNanos(Now()); });
    std::printf("%-42s %10s %9s %9s %9s\n", "", "ns", "x store", "x clock", "target");
    Add("plain store", store_);
    Add("clock_gettime", clock_);
  }

  void Add(const char* what, double nanos, double target = 0) {
    std::printf("%-42s %10.2f %9.1f %9.2f", what, nanos, nanos / store_, nanos / clock_);
    if (target > 0) std::printf(" %6.0f ns %s", target, nanos <= target ? "met" : "MISSED");
    std::puts("");
    missed_ |= target > 0 && nanos > target;
  }

  bool missed() const { return missed_; }

 private:
  double store_;
  double clock_;
  bool missed_ = false;
};

void MeasureTags(SdkSegment& segment, Report& report) {
  const auto flip = [](int i) { profd_set_vm_tag(i % 2 == 0 ? PROFD_VM_IDLE : PROFD_VM_MANAGED); };
  for (int i = 0; LoadShared(segment.header().lease) != 0; ++i) flip(i);
  report.Add("tag switch, nobody watching", NanosEach(100'000, flip), 3);

  TagReader reader(segment);
  const auto watched_flip = [&](int i) {
    if (i == 0) reader.KeepWatching();
    flip(i);
  };
  // Once through all logs first, so that their pages exist.
  NanosEach(PROFD_MAX_LOGS * PROFD_SWITCHES_PER_LOG, watched_flip, 1);
  report.Add("tag switch, watched", NanosEach(20'000, watched_flip), 40);

  const pid_t tid = gettid();
  const MonoTime start = Now();
  for (int i = 0; i < 20'000; ++i) flip(i);
  const Duration step = (Now() - start) / 1000;
  const auto look_up = [&](MonoTime time) {
    const ThreadTags tags = reader.TagsAt(tid, time);
    asm volatile("" : : "r"(tags.vm));
  };
  report.Add("lookup, tags changed since the last",
             NanosEach(1000, [&](int i) { look_up(start + step * i); }));
  const MonoTime settled = Now();
  report.Add("lookup, tags unchanged", NanosEach(1000, [&](int) { look_up(settled); }));
}

void MeasureAllocations(SdkSegment& segment, Report& report) {
  const profd_class pair = profd_make_class("Pair");
  const auto allocate = [&](int) { profd_record_allocation(pair, 32); };
  report.Add("32-byte object, nobody asking", NanosEach(100'000, allocate));
  segment.RenewAllocationLease(Now(), 512 << 10);
  report.Add("32-byte object, sampled every 512K", NanosEach(100'000, allocate));
  segment.RenewAllocationLease(Now(), 1);
  report.Add("32-byte object, every one", NanosEach(1000, allocate));
}

void MeasureCode(Report& report) {
  const auto fork_and_wait = [](int) {
    if (fork() == 0) _exit(0);
    wait(nullptr);
  };
  report.Add("fork and exit, no code", NanosEach(1, fork_and_wait, 10));
  std::vector<std::string> names(10'000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = "package.Class.method" + std::to_string(i);
  const auto publish = [&](int i) {
    profd_publish_code(&names[i], 32, names[i].c_str(), PROFD_CODE_OPTIMIZED, "file.x", i);
  };
  report.Add("publish new code", NanosEach(names.size(), publish, 1));
  report.Add("fork and exit, 10,000 functions", NanosEach(1, fork_and_wait, 10));
}

int Run() {
  profd_set_task(PROFD_TASK_MUTATOR);
  absl::StatusOr<SdkSegment> segment = FindSdkSegment(ProcDir::Open(getpid()).value());
  if (!segment.ok()) {
    std::fprintf(stderr, "%s\n", segment.status().ToString().c_str());
    return 1;
  }
  Report report;
  MeasureTags(*segment, report);
  MeasureAllocations(*segment, report);
  MeasureCode(report);
  return report.missed() ? 1 : 0;
}

}  // namespace
}  // namespace profd

int main() { return profd::Run(); }

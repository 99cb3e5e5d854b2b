#pragma once

#include <memory>
#include <string>

#include "collector/perf/breakpoint_bursts.h"
#include "daemon/targets/recorder.h"
#include "symbolizer/dart/allocation.h"
#include "symbolizer/dart/symbol_list.h"

namespace profd {

// Samples the objects that one Dart program allocates. Owned by the ingest thread.
class DartObjects {
 public:
  DartObjects(Target& target, Recorder& recorder) : target_(target), recorder_(recorder) {}

  // Starts watching, or goes on. To be called often.
  void Poll();
  // Records the last samples, and removes the breakpoints.
  void Stop();

  // Sentences on what the samples miss, or on why there are none.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  absl::Status Start();
  std::vector<std::string> DescribeBursts() const;
  std::optional<AddressRange> FindStub(const std::string& name) const;
  std::string NameAt(VirtualAddress address, MonoTime time) const;
  void Record(const SampleEvent& hit, double objects);

  Target& target_;
  Recorder& recorder_;
  // Empty for JIT code.
  dart::SymbolList snapshot_symbols_;
  dart::AllocationSite site_ = dart::AllocationSite::kStubEntry;
  std::unique_ptr<BreakpointBursts> bursts_;
  std::vector<std::string> notes_;
  MonoTime next_attempt_;
};

}  // namespace profd

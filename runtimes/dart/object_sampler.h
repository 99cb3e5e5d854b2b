#pragma once

#include <memory>
#include <string>

#include "collector/perf/breakpoint_bursts.h"
#include "runtimes/dart/image/allocation.h"
#include "runtimes/dart/image/symbol_list.h"
#include "runtimes/instance.h"

namespace profd::dart {

// Samples the objects that one program allocates, with breakpoints on its allocation stubs.
class StubSampler final : public ObjectSampler {
 public:
  // `snapshot` must outlive it, and may be filled in later.
  StubSampler(ProgramAccess& program, const Mapping& snapshot)
      : program_(program), snapshot_(snapshot) {}

  void Poll(Visitor visit) override;
  void Stop(Visitor visit) override;
  const std::vector<std::string>& notes() const override { return notes_; }

 private:
  absl::Status Start(const ProcDir& process);
  std::vector<std::string> DescribeBursts() const;
  std::optional<AddressRange> FindStub(const std::string& name) const;
  std::string NameAt(VirtualAddress address, MonoTime time) const;
  void Deliver(Visitor visit, const SampleEvent& hit, double objects) const;

  ProgramAccess& program_;
  const Mapping& snapshot_;
  // Empty for JIT code.
  SymbolList snapshot_symbols_;
  AllocationSite site_ = AllocationSite::kStubEntry;
  std::unique_ptr<BreakpointBursts> bursts_;
  std::vector<std::string> notes_;
  MonoTime next_attempt_;
};

}  // namespace profd::dart

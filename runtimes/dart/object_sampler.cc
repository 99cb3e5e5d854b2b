#include "runtimes/dart/object_sampler.h"

#include <absl/strings/str_cat.h>

#include <cmath>

#include "base/status.h"
#include "base/units.h"
#include "collector/proc/process_memory.h"
#include "collector/tags/tag_names.h"
#include "runtimes/dart/image/names.h"
#include "runtimes/dart/image/snapshot.h"

namespace profd::dart {
namespace {

// A program that is starting up has yet to load or publish its stubs.
constexpr auto kRetryInterval = std::chrono::milliseconds(250);

// A thread has four breakpoints.
constexpr std::array<const char*, BreakpointBursts::kMaxAddresses> kWatchedStubs = {
    "AllocateClosure", "AllocateArray", "AllocateObjectParameterized", "AllocateObject"};

}  // namespace

std::optional<AddressRange> StubSampler::FindStub(const std::string& name) const {
  if (snapshot_.module == nullptr) return program_.code()->FindLive(name);
  // Where the program has its own copy of a stub, it calls that.
  auto symbol = snapshot_symbols_.Named("stub _iso_stub_" + name + "Stub");
  if (!symbol) symbol = snapshot_symbols_.Named("stub " + name);
  if (!symbol) return std::nullopt;
  return AddressRange{symbol->range.start + snapshot_.address_bias,
                      symbol->range.end + snapshot_.address_bias};
}

std::string StubSampler::NameAt(VirtualAddress address, MonoTime time) const {
  if (snapshot_.module != nullptr) {
    const auto symbol = snapshot_symbols_.Covering(address - snapshot_.address_bias);
    return symbol ? ReadSnapshotName(symbol->name).function : "";
  }
  const Ownership owner = program_.code()->OwnerAt(address, time);
  return owner.kind == Ownership::Kind::kOwned ? ReadJitName(owner.code->name).function : "";
}

absl::Status StubSampler::Start(const ProcDir& process) {
  if (snapshot_.module != nullptr && snapshot_symbols_.empty()) {
    snapshot_symbols_ = SymbolList::FromTable(snapshot_.module->file(), SHT_SYMTAB);
  }
  std::vector<VirtualAddress> addresses;
  for (const char* name : kWatchedStubs) {
    const std::optional<AddressRange> stub = FindStub(name);
    if (!stub) {
      return absl::FailedPreconditionError(
          snapshot_.module != nullptr
              ? "its allocation stubs have no names. Compile it without --strip"
              : "it publishes no names. Start it as `dart --generate-perf-events-symbols run "
                "FILE`");
    }
    addresses.push_back(stub->start);
  }
  const std::optional<AddressRange> probe = FindStub("AllocationProbePoint");
  if (snapshot_.module != nullptr && probe &&
      CallsProbePoint(snapshot_.module->file().BytesAt({addresses.back() - snapshot_.address_bias},
                                                       FindStub(kWatchedStubs.back())->size()))) {
    site_ = AllocationSite::kProbePoint;
    addresses = {probe->start};
  }
  ASSIGN_OR_RETURN(bursts_, BreakpointBursts::Start(process, std::move(addresses)));
  return absl::OkStatus();
}

void StubSampler::Poll(Visitor visit) {
  const ProcDir* process = program_.OpenAccess().proc_dir();
  if (process == nullptr) return;
  if (bursts_ == nullptr && Now() >= next_attempt_) {
    if (const absl::Status refusal = Start(*process); !refusal.ok()) {
      notes_ = {absl::StrCat("Its Dart objects cannot be watched: ", refusal.message(), ".")};
      next_attempt_ = Now() + kRetryInterval;
    }
  }
  if (bursts_ == nullptr) return;
  bursts_->Poll(*process, std::bind_front(&StubSampler::Deliver, this, visit));
  notes_ = DescribeBursts();
}

void StubSampler::Stop(Visitor visit) {
  if (bursts_ != nullptr) bursts_->Finish(std::bind_front(&StubSampler::Deliver, this, visit));
  bursts_ = nullptr;
  snapshot_symbols_ = {};
}

void StubSampler::Deliver(Visitor visit, const SampleEvent& hit, double objects) const {
  AllocatedObject object =
      ReadAllocation(site_, hit.state, program_.memory(),
                     [&](VirtualAddress address) { return NameAt(address, hit.origin.time); });
  const auto bytes =
      static_cast<uint64_t>(std::llround(objects * static_cast<double>(object.bytes)));
  visit({.sample = hit,
         .class_name = std::move(object.class_name),
         .allocation = {bytes, objects},
         .allocator_frames = site_ == AllocationSite::kProbePoint ? 2U : 1U});
}

std::vector<std::string> StubSampler::DescribeBursts() const {
  std::vector<std::string> notes = {
      "Dart objects are sampled in short random bursts. Totals are lower bounds, and code that "
      "allocates more often than every " +
      FormatDuration(bursts_->hit_cost()) + " counts for less than its share."};
  if (site_ == AllocationSite::kProbePoint) {
    notes.emplace_back(
        "Not seen: strings, boxed numbers, the headers of growable lists, and what the runtime "
        "allocates itself, such as large objects.");
  } else {
    notes.emplace_back(
        "Only instances, closures and the arrays behind lists are seen, and not where their "
        "allocation was inlined. To see typed data, records and contexts too, compile with "
        "--extra-gen-snapshot-options=--generate-probe-points.");
  }
  if (!bursts_->refusal().ok()) {
    notes.push_back(absl::StrCat("A thread was left out: ", bursts_->refusal().message(), "."));
  }
  return notes;
}

}  // namespace profd::dart

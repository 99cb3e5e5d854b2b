#include "daemon/targets/dart_objects.h"

#include <absl/strings/str_cat.h>

#include <cmath>

#include "base/units.h"
#include "collector/proc/process_memory.h"
#include "collector/tags/tag_names.h"
#include "symbolizer/dart/names.h"
#include "symbolizer/dart/snapshot.h"

namespace profd {
namespace {

using dart::AllocationSite;

// A program that is starting up has yet to load or publish its stubs.
constexpr auto kRetryInterval = std::chrono::milliseconds(250);

// A thread has four breakpoints.
constexpr std::array<const char*, BreakpointBursts::kMostAddresses> kWatchedStubs = {
    "AllocateClosure", "AllocateArray", "AllocateObjectParameterized", "AllocateObject"};

}  // namespace

std::optional<AddressRange> DartObjects::FindStub(const std::string& name) const {
  const Mapping& snapshot = target_.dart().snapshot();
  if (snapshot.module == nullptr) return target_.code()->FindLive(name);
  // Where the program has its own copy of a stub, it calls that.
  auto symbol = snapshot_symbols_.Named("stub _iso_stub_" + name + "Stub");
  if (!symbol) symbol = snapshot_symbols_.Named("stub " + name);
  if (!symbol) return std::nullopt;
  return AddressRange{symbol->range.start + snapshot.address_bias,
                      symbol->range.end + snapshot.address_bias};
}

std::string DartObjects::NameAt(VirtualAddress address, MonoTime time) const {
  const Mapping& snapshot = target_.dart().snapshot();
  if (snapshot.module != nullptr) {
    const auto symbol = snapshot_symbols_.Covering(address - snapshot.address_bias);
    return symbol ? dart::ReadSnapshotName(symbol->name).function : "";
  }
  const Ownership owner = target_.code()->OwnerAt(address, time);
  return owner.kind == Ownership::Kind::kOwned ? dart::ReadJitName(owner.code->name).function : "";
}

absl::Status DartObjects::Start() {
  const Mapping& snapshot = target_.dart().snapshot();
  if (snapshot.module != nullptr && snapshot_symbols_.empty()) {
    snapshot_symbols_ = dart::SymbolList::FromTable(snapshot.module->file(), SHT_SYMTAB);
  }
  std::vector<VirtualAddress> addresses;
  for (const char* name : kWatchedStubs) {
    const std::optional<AddressRange> stub = FindStub(name);
    if (!stub) {
      return absl::FailedPreconditionError(
          snapshot.module != nullptr
              ? "its allocation stubs have no names. Compile it without --strip"
              : "it publishes no names. Start it as `dart --generate-perf-events-symbols run "
                "FILE`");
    }
    addresses.push_back(stub->start);
  }
  const std::optional<AddressRange> probe = FindStub("AllocationProbePoint");
  if (snapshot.module != nullptr && probe &&
      dart::CallsProbePoint(dart::BytesAt(snapshot.module->file(),
                                          addresses.back() - snapshot.address_bias,
                                          FindStub(kWatchedStubs.back())->size()))) {
    site_ = AllocationSite::kProbePoint;
    addresses = {probe->start};
  }
  ASSIGN_OR_RETURN(bursts_, BreakpointBursts::Start(*target_.dir(), std::move(addresses)));
  return absl::OkStatus();
}

void DartObjects::Poll() {
  if (target_.dir() == nullptr) return;
  if (bursts_ == nullptr && Now() >= next_attempt_) {
    if (const absl::Status refusal = Start(); !refusal.ok()) {
      notes_ = {absl::StrCat("Its Dart objects cannot be watched: ", refusal.message(), ".")};
      next_attempt_ = Now() + kRetryInterval;
    }
  }
  if (bursts_ == nullptr) return;
  bursts_->Poll(*target_.dir(), std::bind_front(&DartObjects::Record, this));
  notes_ = DescribeBursts();
}

void DartObjects::Stop() {
  if (bursts_ != nullptr) bursts_->Finish(std::bind_front(&DartObjects::Record, this));
  bursts_ = nullptr;
  snapshot_symbols_ = {};
}

void DartObjects::Record(const SampleEvent& hit, double objects) {
  const dart::AllocatedObject object = dart::ReadAllocation(
      site_, hit.state, ProcessMemory(hit.origin.pid),
      [&](VirtualAddress address) { return NameAt(address, hit.origin.time); });
  SampleContext context = target_.ContextOf(hit.origin.tid).OfThreadAlone();
  context.user_tag = kLostTagName;
  context.class_name = object.class_name.empty() ? "[Unknown Class]" : object.class_name;
  const auto bytes =
      static_cast<uint64_t>(std::llround(objects * static_cast<double>(object.bytes)));
  recorder_.Record(target_, {.kind = SampleKind::kClassAlloc,
                             .context = context,
                             .time = hit.origin.time,
                             .state = &hit.state,
                             .allocation = {bytes, objects},
                             .allocator_frames = site_ == AllocationSite::kProbePoint ? 2U : 1U});
}

std::vector<std::string> DartObjects::DescribeBursts() const {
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

}  // namespace profd

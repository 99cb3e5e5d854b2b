#include "collector/heap/attachment.h"

#include <random>

#include "base/text.h"

namespace profd {
namespace {

bool SamplesDensely(uint64_t interval) { return interval < 64 << 10; }

uint64_t AgentSize(uint64_t interval) {
  return SamplesDensely(interval) ? agent::kLargeAgentSize : agent::kSmallAgentSize;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Attachment>> Attachment::Plan(const ProcDir& process,
                                                             const HeapOptions& options,
                                                             Threads threads) {
  ASSIGN_OR_RETURN(std::unique_ptr<Installer> installer,
                   Installer::Plan(process, options, AgentSize(options.interval), threads));
  return std::unique_ptr<Attachment>(new Attachment(process, options, std::move(installer)));
}

Attachment::Attachment(const ProcDir& process, const HeapOptions& options,
                       std::unique_ptr<Installer> installer)
    : process_(process),
      interval_(options.interval),
      installer_(std::move(installer)),
      status_{.allocator = installer_->allocator()} {
  absl::StatusOr<std::unique_ptr<StackCopies>> copies =
      StackCopies::Start(process, installer_->agent(), SamplesDensely(interval_), options.probes);
  status_.stack_refusal = ToStd(copies.status().message());
  if (copies.ok()) copies_ = *std::move(copies);
}

Attachment::~Attachment() {
  Unhook();
  if (agent_ && !IsGone()) agent_->Clear();
}

absl::Status Attachment::Start(const ParkedThread* parked) {
  RETURN_IF_ERROR(
      installer_->Install(parked, [&](AgentMemory memory) { TurnOn(std::move(memory)); }));
  from_first_allocation_ = parked != nullptr;
  is_started_ = true;
  return {};
}

void Attachment::TurnOn(AgentMemory memory) {
  agent_ = std::move(memory);
  const bool is_dense = SamplesDensely(interval_);
  agent::Settings settings = installer_->settings();
  settings.interval = interval_;
  settings.seed = uint64_t{std::random_device()()} << 32;
  settings.is_dense = is_dense;
  settings.trap_window = copies_ != nullptr ? copies_->window() : 0;
  settings.on = 1;
  if (copies_ != nullptr) copies_->ReportTo(agent_->shared().traps);
  since_ = Now();
  reader_.emplace(process_, *agent_, copies_.get(), installer_->hooks(), interval_, since_,
                  agent_->shared().tallies);
  agent_->TurnOn(settings, is_dense ? agent::kLargeRingBytes : agent::kSmallRingBytes);
}

void Attachment::LendBreakpoints(bool lends) {
  if (is_started_ && copies_ != nullptr) copies_->LendBreakpoints(lends);
}

bool Attachment::Drain(MonoTime until, HeapSink& sink) {
  if (!is_started_) return false;
  if (!reader_->Drain(until, sink)) {
    if (was_called_) return false;
    return was_called_ = agent_->shared().tallies.allocator_called != 0;
  }
  // An idle process should cost nothing, so this waits for its first sample.
  if (reader_->counters().samples > 0 && !std::exchange(is_allocated_, true)) {
    IoDeadline(IoKey::OfProcess(process_.pid()), std::chrono::milliseconds(250))
        .Run(agent_->Allocation(AgentSize(interval_)));
  }
  return true;
}

void Attachment::Unhook() {
  if (agent_) agent_->TurnOff();
  installer_->RemoveHooks();
}

std::vector<VirtualAddress> Attachment::Finish(bool is_gone, HeapSink& sink) {
  if (!is_started_) return {};
  reader_->DrainAll(is_gone ? Duration() : std::chrono::milliseconds(100), sink);
  return reader_->LiveBlocks();
}

HeapStatus Attachment::status() const {
  HeapStatus status = status_;
  if (!is_started_) return status;
  status.since = since_;
  if (copies_ != nullptr) status.stack_refusal = ToStd(copies_->refusal().message());
  status.from_first_allocation = from_first_allocation_;
  status.counters = reader_->counters();
  status.allocator_called = agent_->shared().tallies.allocator_called != 0;
  if (status.allocator_called) status.phase = HeapStatus::Phase::kTracking;
  return status;
}

}  // namespace profd

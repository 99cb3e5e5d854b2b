#include "engine/tracking/target.h"

#include "base/status.h"
#include "collector/tags/discovery.h"
#include "engine/quota/charge_scope.h"
#include "engine/tracking/code/catch_up.h"

namespace profd {

void CatchUpWithCode(std::span<const TargetView> targets) {
  std::vector<CodeFollower*> followers;
  for (const TargetView& target : targets) followers.push_back(target.runtime.follower.get());
  CatchUpWithCode(followers);
}

Target::Target(TargetServices& services, std::shared_ptr<Quota> quota,
               const std::shared_ptr<const Process>& process, const Target* parent)
    : services_(services),
      quota_(std::move(quota)),
      facts_{.key = services.NewKey(),
             .pid = process->pid(),
             .root_pid = parent != nullptr ? parent->facts_.root_pid : process->pid(),
             .name = process->ThreadName(process->pid()),
             .command_line = process->CommandLine(),
             .watched = {.from = services.clock.Now()}},
      identity_(parent != nullptr ? parent->identity_.AfterExec(facts_.key, facts_.pid, facts_.name,
                                                                process.get())
                                  : Identity(services.host, facts_.key, *process)),
      started_(process->StartTime().value_or(services.clock.Now())),
      access_{.process = process},
      code_(std::make_shared<CodeTimeline>()) {
  facts_.group = identity_.group();
  if (parent != nullptr) AddAncestor(parent->facts_);
  process_lease_.Set(1);
  runtime_.Attach();
}

Target::Target(const Target& origin, ProcessKey key, Identity identity,
               std::shared_ptr<Quota> quota, const EventOrigin& start, ProcessAccess access)
    : services_(origin.services_),
      quota_(std::move(quota)),
      facts_{.key = key,
             .pid = start.pid,
             .root_pid = origin.facts_.root_pid,
             .group = identity.group(),
             .watched = {.from = start.time}},
      identity_(std::move(identity)),
      started_(start.time),
      access_(std::move(access)) {
  process_lease_.Set(1);
}

absl::Status Target::StartWatching() {
  // Its mappings may take a few attempts to read, but that is no reason to refuse it.
  if (absl::Status status = RereadMappings(); !mappings_.is_incomplete()) RETURN_IF_ERROR(status);
  // The program may have logged no tags before that.
  if (sdk_.in_use() || runtime_.has_exact_tags()) facts_.watched.from = services_.clock.Now();
  return absl::OkStatus();
}

std::unique_ptr<Target> Target::Fork(const EventOrigin& parent, const EventOrigin& child,
                                     bool over_budget) {
  ProcessAccess access = access_;
  access.process = nullptr;
  // The best guess for a child that is gone before it can be asked.
  access.inner_pid = access.inner_pid == facts_.pid ? child.pid : 0;
  std::unique_ptr<Target> forked(
      new Target(*this, services_.NewKey(), identity_, quota_, child, std::move(access)));
  forked->AddAncestor(facts_);
  forked->mappings_.InheritFrom(mappings_, over_budget);
  // The SDK gives a child its own list of code. Only that says what the child has since replaced.
  const bool has_own_list = sdk_.follower() != nullptr && sdk_.follower()->has_published_code();
  forked->code_ = has_own_list ? std::make_shared<CodeTimeline>()
                               : std::make_shared<CodeTimeline>(code_, child.time);
  if (sdk_.in_use()) forked->sdk_.Inherit();
  forked->runtime_.InheritFrom(runtime_);
  forked->facts_.command_line = facts_.command_line;
  forked->threads_.SetName(child.pid, threads_.FindOrRead(parent.tid).thread_name);
  return forked;
}

std::unique_ptr<Target> Target::Exec(MonoTime time, std::string_view name, bool over_budget) {
  identity_.NoteReplacement(time);
  const bool is_first_look = !is_open_;
  const Process* process = over_budget ? nullptr : OpenProcess();
  const ProcessKey key = services_.NewKey();
  Identity identity = identity_.AfterExec(key, facts_.pid, std::string(name), process);
  if (runtime_.managed_frames() != nullptr) identity_.RestrictUnlessOwnerIsThatOf(identity);
  const bool starts_group = identity.group()->key != facts_.group->key;
  std::shared_ptr<Quota> quota = starts_group ? services_.quotas.Create(quota_.get()) : quota_;
  std::unique_ptr<Target> next(new Target(*this, key, std::move(identity), std::move(quota),
                                          {facts_.pid, facts_.pid, time}, access_));
  // A look that came after the exec has seen the new program.
  next->is_open_ = is_first_look && process != nullptr;
  next->code_ = std::make_shared<CodeTimeline>();
  next->facts_.ancestors = facts_.ancestors;
  next->facts_.is_picked = facts_.is_picked;
  next->facts_.follows_children = facts_.follows_children;
  next->cpu_account_ = cpu_account_;
  cpu_account_->AddProgram();
  next->in_exec_ = true;
  next->threads_.SetName(facts_.pid, name);
  return next;
}

void Target::End(TargetFacts::State state, MonoTime time) {
  const bool lives_on = state == TargetFacts::State::kDetached;
  facts_.state = state;
  facts_.watched.until = std::max(time, facts_.last_sample + Duration(1));
  sdk_.Finish();
  runtime_.Finish(/*program_ended=*/!lives_on);
  mappings_.End(lives_on ? MonoTime::max() : time);
  process_lease_.Set(0);
  threads_.Clear();
  access_ = {};
  is_open_ = true;
}

void Target::Map(const MapsEntry& entry, Moment when, bool over_budget) {
  if (IsSdkMapping(entry)) return sdk_.Announce();
  if (runtime_.NoteJitDump(entry, /*is_old=*/!when.exact())) return;
  Mapping mapping = mappings_.Load(entry, when, over_budget);
  runtime_.NoteMapping(mapping);
  mappings_.Add(std::move(mapping), when);
}

void Target::StartThread(pid_t creator, pid_t tid) {
  threads_.SetName(tid, std::string(threads_.FindOrRead(creator).thread_name));
  if (SdkFollower* sdk = sdk_.follower()) sdk->StartThread(tid);
}

void Target::ForgetThread(pid_t tid) {
  threads_.Forget(tid);
  if (SdkFollower* sdk = sdk_.follower()) sdk->ForgetThread(tid);
}

void Target::AddAncestor(const TargetFacts& parent) {
  constexpr size_t kMaxAncestors = 64;
  std::vector<pid_t>& line = facts_.ancestors;
  line.push_back(parent.pid);
  line.insert(line.end(), parent.ancestors.begin(), parent.ancestors.end());
  if (line.size() > kMaxAncestors) line.erase(line.begin() + kMaxAncestors - 1, line.end() - 1);
}

const ProcessAccess& Target::OpenAccess() {
  if (std::exchange(is_open_, true)) return access_;
  if (access_.process == nullptr) {
    const StallWatch watch;
    std::shared_ptr<const Process> process = services_.host.OpenIfProcess(facts_.pid);
    // One that started later has only taken over the id.
    const MonoTime latest = started_ + std::chrono::milliseconds(1);
    if (process != nullptr && process->StartTime().value_or(MonoTime::max()) <= latest) {
      access_.process = std::move(process);
    }
    is_open_ = !watch.stalled();
  }
  access_.Refresh();
  return access_;
}

absl::Status Target::RereadMappings() {
  RETURN_IF_ERROR(mappings_.Reread(
      [this](const MapsEntry& entry, Moment when) { Map(entry, when, /*over_budget=*/false); }));
  const ChargeScope charge(quota_, Work::kEvents);
  sdk_.Poll();
  return absl::OkStatus();
}

void Target::RefreshTitle() {
  const Duration cpu_time = cpu_account_->cpu_time();
  if (!facts_.is_running() || cpu_time == cpu_time_at_title_ ||
      quota_->Debt(Work::kEvents, services_.clock.Now()) > Duration()) {
    return;
  }
  const ChargeScope charge(quota_, Work::kEvents);
  cpu_time_at_title_ = cpu_time;
  ReadCommandLine();
}

void Target::ReadCommandLine() {
  const Process* process = OpenProcess();
  // By now the process may run yet another program.
  if (process == nullptr || process->ThreadName(facts_.pid) != facts_.name) return;
  std::string line = process->CommandLine();
  if (!line.empty()) facts_.command_line = std::move(line);
}

// The kernel announces an exec, then maps the program with the vDSO last, and only then sets the
// registers. Until then the old stack pointer points at nothing.
bool Target::OwnsRegisters(const SampleEvent& sample) {
  in_exec_ = in_exec_ && sample.in_kernel && (!mappings_.has_vdso() || sample.state.stack.empty());
  return !in_exec_;
}

bool Target::Tag(SampleContext& context, const SampleEvent& sample) {
  const bool complete = sdk_.Tag(context, sample.origin.time);
  return sdk_.in_use() ? complete : runtime_.Tag(sample, context);
}

SampleContext Target::ContextOfUnknownThread() const {
  SampleContext context = threads_.NewContext(0, "[unknown]");
  if (sdk_.in_use()) context.vm_tag = context.user_tag = kLostTagName;
  return context;
}

void Target::NoteSample(MonoTime time, bool ran_generated_code) {
  if (facts_.last_sample == MonoTime() && facts_.command_line.empty()) ReadCommandLine();
  facts_.last_sample = std::max(facts_.last_sample, time);
  mappings_.NoteSample();
  runtime_.NoteSample(time, ran_generated_code);
}

TargetView Target::View() const {
  TargetView view = {facts_, space(), code_, runtime_.View(), access_.process, started()};
  if (runtime_.has_exact_tags()) view.facts.tag_source = v1::TAG_SOURCE_VM;
  if (sdk_.in_use()) view.facts.tag_source = v1::TAG_SOURCE_SDK;
  const auto advice = std::back_inserter(view.facts.advice);
  std::ranges::move(sdk_.Advice(), advice);
  std::ranges::move(runtime_.Advice(), advice);
  if (facts_.pid == facts_.group->pid) std::ranges::move(quota_->Advice(), advice);
  return view;
}

}  // namespace profd

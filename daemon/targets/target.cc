#include "daemon/targets/target.h"

#include <algorithm>

#include "collector/perf/refusal.h"
#include "collector/proc/vdso.h"
#include "collector/tags/discovery.h"

namespace profd {
namespace {

constexpr size_t kMostAdvice = 16;

}  // namespace

Target::Target(TargetServices& services, ProcDir dir, pid_t root_pid)
    : services_(services),
      facts_{.key = ++services.last_key,
             .pid = dir.pid(),
             .root_pid = root_pid,
             .name = dir.ThreadName(dir.pid()),
             .command_line = dir.CommandLine(),
             .watched = {.from = Now()}},
      identity_(facts_.key, dir),
      started_(dir.StartTime().value_or(Now())),
      access_{.dir = std::make_shared<const ProcDir>(std::move(dir))},
      code_(std::make_shared<CodeTimeline>()) {
  facts_.series = identity_.series();
  runtime_.Attach(AsProgram());
}

Target::Target(const Target& origin, pid_t pid, MonoTime time)
    : services_(origin.services_),
      facts_{.key = ++services_.last_key,
             .pid = pid,
             .root_pid = origin.facts_.root_pid,
             .series = origin.facts_.series,
             .watched = {.from = time}},
      identity_(origin.identity_),
      started_(time),
      access_(origin.access_) {}

std::unique_ptr<Target> Target::Fork(const EventOrigin& parent, const EventOrigin& child) {
  std::unique_ptr<Target> forked(new Target(*this, child.pid, child.time));
  forked->access_.dir = nullptr;
  // The best guess for a child that is gone before it can be asked.
  forked->access_.inner_pid = access_.inner_pid == facts_.pid ? child.pid : 0;
  forked->space_ = space_.Inherit();
  // The SDK gives a child its own list of code. Only that says what the child has since replaced.
  const bool has_own_list = sdk_.follower() != nullptr && sdk_.follower()->has_published_code();
  forked->code_ = has_own_list ? std::make_shared<CodeTimeline>()
                               : std::make_shared<CodeTimeline>(code_, child.time);
  if (sdk_.in_use()) forked->sdk_.Inherit();
  forked->runtime_.InheritFrom(runtime_);
  forked->facts_.command_line = facts_.command_line;
  forked->NameThread(child.pid, ContextOf(parent.tid).thread_name);
  return forked;
}

std::unique_ptr<Target> Target::Exec(MonoTime time, std::string_view name) {
  std::unique_ptr<Target> next(new Target(*this, facts_.pid, time));
  next->code_ = std::make_shared<CodeTimeline>();
  next->in_exec_ = true;
  identity_.NoteReplacement(time);
  next->identity_ =
      identity_.AfterExec(next->facts_.key, facts_.pid, std::string(name), next->dir());
  next->facts_.series = next->identity_.series();
  next->NameThread(facts_.pid, name);
  return next;
}

void Target::End(TargetFacts::State state, MonoTime time) {
  facts_.state = state;
  facts_.watched.until = std::max(time, facts_.last_sample + Duration(1));
  sdk_.Finish();
  dart_.Finish();
  runtime_.Finish(state != TargetFacts::State::kDetached);
  // A detached program's code lives on, as far as anyone knows.
  space_.UnmapAll(state == TargetFacts::State::kDetached ? MonoTime::max() : TimeOfChange(time));
  threads_ = {};
  access_ = {};
  access_is_current_ = true;
}

const ProcessAccess& Target::Access() {
  if (std::exchange(access_is_current_, true)) return access_;
  if (access_.dir == nullptr) {
    absl::StatusOr<ProcDir> dir = ProcDir::Open(facts_.pid);
    // One that started later has only taken over the id.
    if (dir.ok() && dir->pid() == facts_.pid &&
        dir->StartTime().value_or(MonoTime::max()) <= started_ + std::chrono::milliseconds(1)) {
      access_.dir = std::make_shared<const ProcDir>(*std::move(dir));
    }
  }
  access_.Refresh();
  return access_;
}

absl::Status Target::ReadProc() {
  if (dir() == nullptr) return absl::NotFoundError("the process has exited");
  const absl::StatusOr<std::vector<MapsEntry>> entries = dir()->Maps();
  if (absl::IsPermissionDenied(entries.status())) return TargetRefusal(*dir(), EACCES);
  RETURN_IF_ERROR(entries.status());
  const MonoTime now = Now();
  for (const MapsEntry& entry : *entries) {
    if (entry.executable || IsSdkMapping(entry)) Map(entry, {.latest = now});
  }
  PollSdk();
  return absl::OkStatus();
}

absl::Status Target::StartWatching() {
  RETURN_IF_ERROR(ReadProc());
  // The program may have logged no tags before that.
  if (sdk_.in_use() || dart_.has_exact_tags()) facts_.watched.from = Now();
  return absl::OkStatus();
}

void Target::Map(const MapsEntry& entry, Moment when) {
  if (IsSdkMapping(entry)) return sdk_.Announce();
  if (runtime_.NoteJitDump(entry, /*is_old=*/!when.exact(), AsProgram())) return;
  LoadedMapping loaded = services_.mappings.Load(
      entry, when.latest, [this]() -> const ProcessAccess& { return Access(); });
  if (!loaded.problem.ok()) {
    Advise("Stacks end, unnamed, at one of its files: " + std::string(loaded.problem.message()) +
           ".");
  }
  runtime_.NoteMapping(loaded.mapping, AsProgram());
  dart_.Notice(loaded.mapping);
  has_vdso_ |= entry.path == kVdsoPath;
  space_.Map(std::move(loaded.mapping), TimeOfChange(when.earliest));
}

// Events and /proc tell of changes out of order. None may reach back to a sample that was unwound
// before it, so that a fetch names each frame by the very mapping that the unwinder saw.
MonoTime Target::TimeOfChange(MonoTime earliest) {
  last_change_ = std::max(last_change_, earliest);
  if (facts_.last_sample >= last_change_ && facts_.last_sample != MonoTime()) {
    last_change_ = facts_.last_sample + Duration(1);
  }
  return last_change_;
}

RuntimeLink::Program Target::AsProgram() {
  return {[this]() -> const ProcessAccess& { return Access(); }, started_, code_};
}

void Target::StartThread(pid_t creator, pid_t tid) {
  NameThread(tid, std::string(ContextOf(creator).thread_name));
  if (SdkFollower* sdk = sdk_.follower()) sdk->StartThread(tid);
}

void Target::ForgetThread(pid_t tid) {
  threads_.erase(tid);
  if (SdkFollower* sdk = sdk_.follower()) sdk->ForgetThread(tid);
}

void Target::NameThread(pid_t tid, std::string_view name) {
  threads_[tid] = {.process = facts_.key,
                   .series = facts_.series->key,
                   .tid = tid,
                   .thread_name = std::string(name)};
  if (tid == facts_.pid) facts_.name = name;
}

SampleContext& Target::ContextOf(pid_t tid) {
  if (const auto known = threads_.find(tid); known != threads_.end()) return known->second;
  const std::string name = dir() != nullptr ? dir()->ThreadName(tid) : "";
  NameThread(tid, name.empty() ? std::string(facts_.name) : name);
  return threads_.at(tid);
}

SampleContext Target::ContextOfUnknownThread() const {
  const std::string tag = sdk_.in_use() ? kLostTagName : "";
  return {.process = facts_.key,
          .series = facts_.series->key,
          .thread_name = "[unknown]",
          .vm_tag = tag,
          .user_tag = tag};
}

bool Target::Tag(SampleContext& context, const SampleEvent& sample) {
  const bool complete =
      sdk_.Tag(context, sample.origin.time, [this] { return Access().dir; }, code_);
  return sdk_.in_use() ? complete : dart_.Tag(sample, space_, context);
}

void Target::PollSdk() {
  sdk_.Poll([this] { return Access().dir; }, code_);
}

// The kernel announces an exec, then maps the program with the vDSO last, and only then sets the
// registers. Until then the old stack pointer points at nothing.
bool Target::OwnsRegisters(const SampleEvent& sample) {
  in_exec_ = in_exec_ && sample.in_kernel && (!has_vdso_ || sample.state.stack.empty());
  return !in_exec_;
}

void Target::NoteSample(MonoTime time, bool ran_generated_code) {
  // By now the process may run yet another program.
  if (facts_.last_sample == MonoTime() && facts_.command_line.empty() && dir() != nullptr &&
      dir()->ThreadName(facts_.pid) == facts_.name) {
    facts_.command_line = dir()->CommandLine();
  }
  facts_.last_sample = std::max(facts_.last_sample, time);
  runtime_.NoteSample(time, ran_generated_code, AsProgram());
}

void Target::CountCpuSample(WalkEnd end, bool continued) {
  facts_.continued_stacks += continued;
  ++facts_.samples;
  if (end == WalkEnd::kComplete) ++facts_.complete_stacks;
}

void Target::Advise(std::string sentence) {
  std::vector<std::string>& advice = facts_.advice;
  if (advice.size() < kMostAdvice && std::ranges::find(advice, sentence) == advice.end()) {
    advice.push_back(std::move(sentence));
  }
}

void Target::ForgetBefore(MonoTime time) {
  space_.ForgetBefore(time);
  code_->ForgetBefore(time);
}

TargetView Target::View() const {
  TargetView view = {facts_, space_, code_, runtime_.view(), access_.dir};
  if (dart_.has_exact_tags()) view.facts.tag_source = TargetFacts::TagSource::kVm;
  if (sdk_.in_use()) view.facts.tag_source = TargetFacts::TagSource::kSdk;
  std::ranges::copy(sdk_.Advice(), std::back_inserter(view.facts.advice));
  std::ranges::copy(dart_.Advice(), std::back_inserter(view.facts.advice));
  return view;
}

}  // namespace profd

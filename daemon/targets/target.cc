#include "daemon/targets/target.h"

#include <algorithm>

#include "collector/perf/refusal.h"
#include "collector/proc/process_memory.h"
#include "collector/proc/vdso.h"
#include "collector/tags/discovery.h"
#include "daemon/targets/turn.h"

namespace profd {
namespace {

using Reach = MappingLoader::Reach;

constexpr size_t kMostAdvice = 16;
constexpr size_t kMaxAncestors = 64;
// Past this the names of all are forgotten, and read again as they are needed.
constexpr size_t kMostThreads = 65536;
// Two records of one mapping come within this time.
constexpr auto kRepeatTime = std::chrono::milliseconds(1);

}  // namespace

Target::Target(TargetServices& services, std::shared_ptr<Share> share, ProcDir dir,
               const Target* parent)
    : services_(services),
      share_(std::move(share)),
      facts_{.key = services.NewKey(),
             .pid = dir.pid(),
             .root_pid = parent != nullptr ? parent->facts_.root_pid : dir.pid(),
             .name = dir.ThreadName(dir.pid()),
             .command_line = dir.CommandLine(),
             .watched = {.from = Now()}},
      identity_(parent != nullptr
                    ? parent->identity_.AfterExec(facts_.key, facts_.pid, facts_.name, &dir)
                    : Identity(facts_.key, dir)),
      started_(dir.StartTime().value_or(Now())),
      access_{.dir = std::make_shared<const ProcDir>(std::move(dir))},
      code_(std::make_shared<CodeTimeline>()) {
  facts_.series = identity_.series();
  if (parent != nullptr) AddAncestor(parent->facts_);
  process_claim_.Set(1);
  runtime_.Attach(AsProgram());
}

Target::Target(const Target& origin, ProcessKey key, Identity identity,
               std::shared_ptr<Share> share, pid_t pid, MonoTime time)
    : services_(origin.services_),
      share_(std::move(share)),
      facts_{.key = key,
             .pid = pid,
             .root_pid = origin.facts_.root_pid,
             .series = identity.series(),
             .watched = {.from = time}},
      identity_(std::move(identity)),
      started_(time),
      access_(origin.access_) {
  process_claim_.Set(1);
}

std::unique_ptr<Target> Target::Fork(const EventOrigin& parent, const EventOrigin& child,
                                     bool in_haste) {
  std::unique_ptr<Target> forked(
      new Target(*this, services_.NewKey(), identity_, share_, child.pid, child.time));
  forked->AddAncestor(facts_);
  forked->access_.dir = nullptr;
  // The best guess for a child that is gone before it can be asked.
  forked->access_.inner_pid = access_.inner_pid == facts_.pid ? child.pid : 0;
  forked->needs_repair_ = needs_repair_;
  if (in_haste) {
    forked->NoteHaste();
  } else if (share_->HasRoom(Resource::kMappingBytes, space_.bytes())) {
    forked->space_ = space_.Inherit();
    forked->files_ = files_.Inherit();
    forked->mapping_claim_.Set(forked->space_.bytes());
  } else {
    share_->Note(Excess::kMappings);
    forked->needs_repair_ = true;
  }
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

std::unique_ptr<Target> Target::Exec(MonoTime time, std::string_view name, bool in_haste) {
  identity_.NoteReplacement(time);
  const bool is_first_look = !access_is_current_;
  const ProcDir* process = in_haste ? nullptr : dir();
  const ProcessKey key = services_.NewKey();
  Identity identity = identity_.AfterExec(key, facts_.pid, std::string(name), process);
  const bool starts_series = identity.series()->key != facts_.series->key;
  std::shared_ptr<Share> share = starts_series ? services_.shares.Create(share_.get()) : share_;
  std::unique_ptr<Target> next(
      new Target(*this, key, std::move(identity), std::move(share), facts_.pid, time));
  // A look that came after the exec has seen the new program.
  next->access_is_current_ = is_first_look && process != nullptr;
  next->code_ = std::make_shared<CodeTimeline>();
  next->facts_.ancestors = facts_.ancestors;
  next->facts_.is_picked = facts_.is_picked;
  next->facts_.follows_children = facts_.follows_children;
  next->cpu_account_ = cpu_account_;
  cpu_account_->AddProgram();
  next->in_exec_ = true;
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
  mapping_claim_.Set(space_.bytes());
  process_claim_.Set(0);
  threads_ = {};
  files_ = {};
  access_ = {};
  access_is_current_ = true;
}

void Target::AddAncestor(const TargetFacts& parent) {
  std::vector<pid_t>& line = facts_.ancestors;
  line.push_back(parent.pid);
  line.insert(line.end(), parent.ancestors.begin(), parent.ancestors.end());
  if (line.size() > kMaxAncestors) line.erase(line.begin() + kMaxAncestors - 1, line.end() - 1);
}

void Target::RefreshTitle() {
  const Duration cpu_time = cpu_account_->cpu_time();
  if (facts_.state != TargetFacts::State::kRunning || cpu_time == cpu_time_at_title_ ||
      share_->Debt(Work::kEvents, Now()) > Duration()) {
    return;
  }
  const Turn turn(share_, Work::kEvents);
  cpu_time_at_title_ = cpu_time;
  ReadCommandLine();
}

void Target::ReadCommandLine() {
  // By now the process may run yet another program.
  if (dir() == nullptr || dir()->ThreadName(facts_.pid) != facts_.name) return;
  if (std::string line = dir()->CommandLine(); !line.empty()) facts_.command_line = std::move(line);
}

const ProcessAccess& Target::Access() {
  if (std::exchange(access_is_current_, true)) return access_;
  if (access_.dir == nullptr) {
    const StallWatch watch;
    std::optional<ProcDir> dir = ProcDir::OpenIfProcess(facts_.pid);
    // One that started later has only taken over the id.
    if (dir &&
        dir->StartTime().value_or(MonoTime::max()) <= started_ + std::chrono::milliseconds(1)) {
      access_.dir = std::make_shared<const ProcDir>(*std::move(dir));
    }
    access_is_current_ = !watch.stalled();
  }
  access_.Refresh();
  return access_;
}

absl::Status Target::ReadProc() {
  move_checks_.NoteCheck(Now());
  const absl::StatusOr<std::vector<MapsEntry>> entries =
      [&]() -> absl::StatusOr<std::vector<MapsEntry>> {
    const Turn turn(share_, Work::kEvents);
    if (dir() != nullptr) return dir()->Maps();
    return access_is_current_ ? absl::NotFoundError("the process has exited")
                              : Stalled("the process");
  }();
  needs_repair_ = absl::IsDeadlineExceeded(entries.status());
  if (absl::IsPermissionDenied(entries.status())) return TargetRefusal(*dir(), EACCES);
  RETURN_IF_ERROR(entries.status());

  const Turn turn(share_, Work::kEvents);
  const MonoTime now = Now();
  // Nothing announces an unmapping, so a long life can fill the space with what is gone.
  if (!HasRoomForMapping()) {
    std::vector<AddressRange> ranges;
    for (const MapsEntry& entry : *entries) {
      if (entry.executable) ranges.push_back(entry.range);
    }
    space_.UnmapAllBut(ranges, TimeOfChange({}));
    mapping_claim_.Set(space_.bytes());
  }
  const ProcessMemory memory(facts_.pid);
  const std::vector<AddressRange> stale = FindStalePieces(space_, *entries, memory);
  for (const AddressRange range : stale) {
    space_.NoteStale(range.start);
    space_.Unmap(range, TimeOfChange({}));
  }
  // Samples from before this read may still be on their way.
  if (!stale.empty()) space_.NoteLostRecords(TimeOfChange({}));
  bool is_whole = !entries->empty();
  for (const MapsEntry& entry : *entries) {
    if (entry.executable ? IsCopyOfFile(space_, entry, memory) : !IsSdkMapping(entry)) continue;
    Map(entry, {.latest = now}, /*in_haste=*/false);
    if (!turn.is_over()) continue;
    needs_repair_ = true;
    is_whole = false;
    break;
  }
  for (const AddressRange range : stale) space_.NoteRecycled(range);
  if (is_whole) space_.NoteChecked(now);
  PollSdk();
  return absl::OkStatus();
}

absl::Status Target::StartWatching() {
  // Its mappings may take a few attempts to read, but that is no reason to refuse it.
  if (absl::Status status = ReadProc(); !needs_repair_) RETURN_IF_ERROR(status);
  // The program may have logged no tags before that.
  if (sdk_.in_use() || dart_.has_exact_tags()) facts_.watched.from = Now();
  return absl::OkStatus();
}

void Target::Map(const MapsEntry& entry, Moment when, bool in_haste) {
  if (IsSdkMapping(entry)) return sdk_.Announce();
  if (runtime_.NoteJitDump(entry, /*is_old=*/!when.exact(), AsProgram())) return;
  const Reach reach = in_haste                            ? Reach::kNoFile
                      : share_->HasRoom(Resource::kFiles) ? Reach::kAnyFile
                                                          : Reach::kOpenFiles;
  LoadedMapping loaded = services_.mappings.Load(
      entry, when.latest, [this]() -> const ProcessAccess& { return Access(); }, reach);
  if (!loaded.problem.ok()) NoteProblem(loaded.problem, reach);
  if (!loaded.opened.expired()) share_->AddFile(loaded.opened);
  if (loaded.file != nullptr) files_.Add(std::move(loaded.file));
  runtime_.NoteMapping(loaded.mapping, AsProgram());
  dart_.Notice(loaded.mapping);
  has_vdso_ |= entry.path == kVdsoPath;
  const bool is_known = space_.Holds(loaded.mapping);
  if (loaded.mapping.holds_generated_code()) {
    if (!is_known) move_checks_.NoteGeneratedMapping(when.latest);
  } else if (is_known && when.exact() &&
             space_.PieceAt(entry.range.start, when.latest - kRepeatTime) != nullptr) {
    space_.NoteRecycled(entry.range);
  }
  if (is_known || HasRoomForMapping()) {
    space_.Map(std::move(loaded.mapping), TimeOfChange(when.earliest));
  } else {
    space_.Unmap(entry.range, TimeOfChange(when.earliest));
    share_->Drop(&Drops::process_records);
    share_->Note(Excess::kMappings);
    needs_repair_ = true;
  }
  mapping_claim_.Set(space_.bytes());
}

bool Target::HasRoomForMapping() const {
  return space_.live_pieces() < AddressSpace::kMostLivePieces &&
         share_->HasRoom(Resource::kMappingBytes);
}

void Target::NoteProblem(const absl::Status& problem, Reach reach) {
  if (reach == Reach::kNoFile) return NoteHaste();
  needs_repair_ |= absl::IsDeadlineExceeded(problem) || absl::IsResourceExhausted(problem);
  if (reach == Reach::kOpenFiles) return share_->Note(Excess::kFiles);
  Advise("Stacks end, unnamed, at one of its files: " + std::string(problem.message()) + ".");
}

void Target::NoteHaste() {
  share_->Drop(&Drops::process_records);
  share_->Note(Excess::kEventTime);
  needs_repair_ = true;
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
  if (threads_.size() >= kMostThreads) threads_ = {};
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
  if (facts_.last_sample == MonoTime() && facts_.command_line.empty()) ReadCommandLine();
  facts_.last_sample = std::max(facts_.last_sample, time);
  move_checks_.NoteSample();
  runtime_.NoteSample(time, ran_generated_code, AsProgram());
}

void Target::CountCpuSample(WalkEnd end, bool continued) {
  facts_.continued_stacks += continued;
  ++facts_.samples;
  if (end == WalkEnd::kComplete) ++facts_.complete_stacks;
}

void Target::ResetCounts() {
  facts_.samples = facts_.complete_stacks = facts_.continued_stacks = 0;
  cpu_account_->ClearUnsampled();
}

void Target::Advise(std::string sentence) {
  std::vector<std::string>& advice = facts_.advice;
  if (advice.size() < kMostAdvice && std::ranges::find(advice, sentence) == advice.end()) {
    advice.push_back(std::move(sentence));
  }
}

void Target::ForgetBefore(MonoTime time) {
  space_.ForgetBefore(time);
  mapping_claim_.Set(space_.bytes());
  code_->ForgetBefore(time);
}

void Target::ReviewFiles() {
  const Duration cpu_time = cpu_account_->cpu_time();
  if (!files_.needs_review(cpu_time) || share_->Debt(Work::kEvents, Now()) > Duration()) return;
  const Turn turn(share_, Work::kEvents);
  if (dir() != nullptr) files_.Review(*dir(), cpu_time, services_.exit_alarm);
}

TargetView Target::View() const {
  TargetView view = {facts_, space_, code_, runtime_.view(), access_.dir, started_};
  if (dart_.has_exact_tags()) view.facts.tag_source = TargetFacts::TagSource::kVm;
  if (sdk_.in_use()) view.facts.tag_source = TargetFacts::TagSource::kSdk;
  std::ranges::copy(sdk_.Advice(), std::back_inserter(view.facts.advice));
  std::ranges::copy(dart_.Advice(), std::back_inserter(view.facts.advice));
  if (facts_.pid == facts_.series->pid)
    std::ranges::copy(share_->Advice(), std::back_inserter(view.facts.advice));
  return view;
}

}  // namespace profd

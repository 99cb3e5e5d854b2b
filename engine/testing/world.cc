#include "engine/testing/world.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>

#include <stdexcept>

#include "profile/weight.h"
#include "symbolizer/elf/object_file.h"

namespace profd::testing {
namespace {

constexpr VirtualAddress kBase = 0x7000'0000;
constexpr VirtualAddress kStack = 0x7fff'0000;
constexpr Duration kStep = std::chrono::microseconds(1);

std::string PathOf(const std::string& library) { return "engine/testing/lib" + library + ".so"; }

MapsEntry MappingOf(const std::string& library) {
  return {.range = {kBase, kBase + 4096},
          .readable = true,
          .executable = true,
          .inode = std::hash<std::string>()(library),
          .path = PathOf(library)};
}

// An address inside the function. The libraries differ only in names, which come after the code.
VirtualAddress AddressIn(int function) {
  static const uint64_t kFirst =
      ObjectFile::Open(ScopedFd(open(PathOf("red").c_str(), O_RDONLY | O_CLOEXEC)), "", nullptr)
          .value()
          ->entry_point()
          .value;
  return kBase + kFirst + static_cast<uint64_t>(function) * 64 + 8;
}

// A sample that owns its stack.
struct OwnedSample {
  OwnedSample(const EventOrigin& origin, const Calls& calls) : event{.origin = origin} {
    for (size_t depth = calls.size(); depth-- > 0;) {
      words.insert(words.end(), {0, AddressIn(depth == 0 ? 0 : calls[depth - 1])});
    }
    words.insert(words.end(), {0, 0});
    event.has_state = true;
    event.state.registers[kProgramCounter] = AddressIn(calls.back());
    event.state.registers[kStackPointer] = kStack;
    event.state.stack = {reinterpret_cast<const uint8_t*>(words.data()), words.size() * 8};
  }

  std::vector<uint64_t> words;
  uint64_t probe = 0;
  SampleEvent event;
};

Counts Fold(const v1::Profile& profile, bool by_weight) {
  Counts counts;
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.stack_size(); ++i) {
    std::vector<std::string> names;
    for (uint32_t at = samples.stack(i); at != 0; at = profile.stacks().callers(at - 1)) {
      for (const auto& frame : profile.locations(profile.stacks().location(at - 1)).frames()) {
        names.push_back(profile.functions(frame.function()).name());
      }
    }
    if (samples.walk_end(i) != v1::WALK_END_COMPLETE) names.emplace_back("[Truncated]");
    counts[absl::StrJoin(names.rbegin(), names.rend(), ";")] +=
        by_weight ? SampleWeight(profile, i) : 1;
  }
  return counts;
}

}  // namespace

World::World(const EngineOptions& options, size_t max_descriptors)
    : host_(max_descriptors), engine_(Engine::Create(options, host_).value()) {}

void World::Change(absl::FunctionRef<void(Kernel&)> change) {
  // So the engine is asleep, and sees the change at a known time.
  Pass(kStep);
  const std::lock_guard lock(kernel_.mutex);
  change(kernel_);
}

void World::Change(pid_t pid, absl::FunctionRef<void(ProcessState&)> change) {
  Change([&](Kernel& kernel) { change(*kernel.processes.at(pid)); });
}

void World::Announce(std::function<void(MonoTime, EventSink&)> record) {
  {
    const std::lock_guard lock(kernel_.mutex);
    const MonoTime now = Now();
    kernel_.losses.process_records += loses_records_;
    if (!loses_records_) kernel_.ring.push_back({now, std::bind_front(std::move(record), now)});
  }
  Pass(kStep);
}

pid_t World::Start(const std::string& library) {
  const pid_t pid = ++last_id_;
  Change([&](Kernel& kernel) {
    kernel.processes[pid] = std::make_shared<ProcessState>(ProcessState{
        .pid = pid, .started = Now(), .names = {{pid, library}}, .maps = {MappingOf(library)}});
  });
  return pid;
}

pid_t World::StartAttached(const std::string& library) {
  const pid_t pid = Start(library);
  engine_->AttachOwn(pid).value();
  return pid;
}

pid_t World::Fork(pid_t parent, pid_t child) {
  if (child == 0) child = ++last_id_;
  Change([&](Kernel& kernel) {
    ProcessState state = *kernel.processes.at(parent);
    state.pid = child;
    state.parent = parent;
    state.started = Now();
    state.names = {{child, state.names.at(parent)}};
    state.cpu_time = {};
    kernel.processes[child] = std::make_shared<ProcessState>(std::move(state));
    const auto sampled = kernel.sampled.find(parent);
    if (sampled != kernel.sampled.end() && sampled->second) kernel.sampled[child] = true;
    for (const auto& each : kernel.events) {
      const std::shared_ptr<Kernel::OpenEvent> event = each.lock();
      if (event != nullptr && event->request.follow_children && event->pids.contains(parent)) {
        event->pids.insert(child);
      }
    }
  });
  Announce([=](MonoTime time, EventSink& sink) {
    sink.OnFork({parent, parent, time}, {child, child, time});
  });
  return child;
}

void World::Exec(pid_t pid, const std::string& library) {
  Change(pid, [&](ProcessState& state) {
    state.names = {{pid, library}};
    state.maps.clear();
  });
  Announce([=](MonoTime time, EventSink& sink) { sink.OnExec({pid, pid, time}, library); });
  Map(pid, library);
}

void World::Map(pid_t pid, const std::string& library) {
  Change(pid, [&](ProcessState& state) { state.maps = {MappingOf(library)}; });
  Announce([=](MonoTime time, EventSink& sink) {
    sink.OnMapping({pid, pid, time}, MappingOf(library));
  });
}

void World::Exit(pid_t pid) {
  Change([&](Kernel& kernel) {
    kernel.processes.at(pid)->has_exited = true;
    kernel.sampled.erase(pid);
  });
  Announce([=](MonoTime time, EventSink& sink) { sink.OnThreadExit({pid, pid, time}); });
}

pid_t World::StartThread(pid_t pid) {
  const pid_t tid = ++last_id_;
  Change(pid, [&](ProcessState& state) { state.names[tid] = state.names.at(pid); });
  Announce(
      [=](MonoTime time, EventSink& sink) { sink.OnFork({pid, pid, time}, {pid, tid, time}); });
  return tid;
}

void World::NameThread(pid_t pid, pid_t tid, const std::string& name) {
  Change(pid, [&](ProcessState& state) { state.names[tid] = name; });
  Announce([=](MonoTime time, EventSink& sink) { sink.OnThreadName({pid, tid, time}, name); });
}

void World::Run(pid_t pid, const Calls& calls, int periods, Running how) {
  for (int done = 0; done < periods; ++done) {
    Duration period{};
    Change([&](Kernel& kernel) { period = kernel.config.period; });
    Pass(period - 3 * kStep);
    Change([&](Kernel& kernel) {
      kernel.processes.at(pid)->cpu_time += period;
      if (!kernel.sampled.contains(pid)) return;
      ++kernel.taken;
      kernel.losses.ring_full += loses_samples_;
      if (loses_samples_) return;
      const EventOrigin origin{pid, how.tid != 0 ? how.tid : pid, Now()};
      const auto sample = std::make_shared<OwnedSample>(origin, calls);
      sample->event.period = period;
      sample->probe = how.probed;
      if (kernel.probed.contains(pid)) {
        sample->event.probe = {reinterpret_cast<const uint8_t*>(&sample->probe), sizeof(uint64_t)};
      }
      kernel.ring.push_back({origin.time, [sample](EventSink& it) { it.OnSample(sample->event); }});
    });
    Pass(kStep);
  }
}

void World::Event(pid_t pid, const std::string& name, const Calls& calls, uint64_t count) {
  Change([&](Kernel& kernel) {
    for (const std::weak_ptr<Kernel::OpenEvent>& each : kernel.events) {
      const std::shared_ptr<Kernel::OpenEvent> open = each.lock();
      if (open == nullptr || open->request.name != name || !open->pids.contains(pid)) continue;
      open->counted += count;
      kernel.losses.event_samples += loses_samples_;
      if (loses_samples_) continue;
      const auto sample = std::make_shared<OwnedSample>(EventOrigin{pid, pid, Now()}, calls);
      kernel.ring.push_back({sample->event.origin.time, [each, sample, count](EventSink&) {
                               if (const auto it = each.lock())
                                 it->request.receive(sample->event, count);
                             }});
    }
  });
  Pass(kStep);
}

v1::Profile World::Fetch(v1::FetchRequest request, const Caller& caller) {
  request.mutable_shape()->set_detail(v1::Shape::FULL);
  FetchObserver observer;
  absl::StatusOr<v1::Profile> profile = engine_->Fetch(request, caller, observer);
  if (!profile.ok()) throw std::runtime_error(profile.status().ToString());
  return *std::move(profile);
}

v1::Profile World::Fetch(pid_t pid, TimeRange window) {
  v1::FetchRequest request;
  v1::Filter& filter = *request.mutable_filter();
  filter.add_pids(pid);
  filter.set_no_children(true);
  if (window.from != MonoTime()) filter.set_from_ns(ToNanos(window.from));
  if (window.until != MonoTime::max()) filter.set_to_ns(ToNanos(window.until));
  return Fetch(request);
}

Counts CountsOf(const v1::Profile& profile) { return Fold(profile, /*by_weight=*/false); }

Counts WeightsOf(const v1::Profile& profile) { return Fold(profile, /*by_weight=*/true); }

std::string NotesOf(const v1::Profile& profile) {
  return absl::StrJoin(profile.header().notes(), "\n");
}

}  // namespace profd::testing

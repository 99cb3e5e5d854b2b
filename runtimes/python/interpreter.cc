#include "runtimes/python/interpreter.h"

#include <array>
#include <cstring>

#include "base/io/io_deadline.h"
#include "runtimes/python/late_walk.h"

namespace profd::python {
namespace {

// Until the first stack says what the user's limit is.
constexpr uint32_t kFirstDepth = 512;
// So many stacks that run Python code, before any code object has made sense, refute the layout.
constexpr int kMaxMismatches = 64;
constexpr size_t kMaxBlockedThreads = 4096;

}  // namespace

void Interpreter::OnMapping(const Mapping& mapping) {
  if (mapping.module == nullptr || (place_ && place_->bias != mapping.address_bias)) return;
  for (const auto& extension : mapping.module->extensions()) {
    if (extension.get() != image_) continue;
    const AddressRange known = place_ ? place_->code : mapping.range;
    const AddressRange code{std::min(known.start, mapping.range.start),
                            std::max(known.end, mapping.range.end)};
    if (!place_ || code != known) Start({code, mapping.address_bias});
  }
}

void Interpreter::Start(const Place& place) {
  place_ = place;
  const absl::StatusOr<Build>& build = exports_.build;
  interleaver_.emplace(
      place.code, AddressRange{exports_.loop.start + place.bias, exports_.loop.end + place.bias},
      /*has_anchors=*/!build.ok() || build->layout.frame_entry != 0);
  if (!build.ok()) return;
  probe_ = {.interpreters = exports_.state.value + place.bias + build->layout.runtime_interpreters,
            // An earlier program with this pid may have had code objects described.
            .generation = ToNanos(Now()),
            .depth = kFirstDepth,
            .layout = build->layout};
  reader_.emplace(*build, probe_.interpreters, exports_.code_type.value + place.bias, functions_);
  SetProbe();
}

void Interpreter::SetProbe() {
  TickProbe probe{.reader = kPythonReader, .is_inherited = 1};
  static_assert(sizeof(probe_) <= sizeof(probe.settings));
  std::memcpy(probe.settings, &probe_, sizeof(probe_));
  has_probe_ |= program_.sampler().AddTickProbe(program_.pid(), probe).ok();
}

std::unique_ptr<RuntimeInstance> Interpreter::Fork(ProgramAccess& child) const {
  auto forked = std::make_unique<Interpreter>(child, *image_, exports_);
  forked->functions_ = functions_;
  if (place_) forked->Start(*place_);
  return forked;
}

void Interpreter::OnEnd() {
  if (has_probe_) program_.sampler().RemoveTickProbe(program_.pid());
  reader_.reset();
  blocked_ = {};
  chain_ = {};
}

void Interpreter::AmendStack(const WalkedStack& stack) {
  if (!interleaver_) return;
  const auto is_generated = [&](VirtualAddress address) {
    const AddressSpace::Piece* piece = program_.space().PieceAt(address, stack.time);
    return piece != nullptr && piece->mapping->holds_generated_code();
  };
  if (!reader_ || (stack.probe.empty() && !has_probe_)) {
    return interleaver_->FoldAroundTrampolines(stack, is_generated);
  }
  const bool is_own = reader_->Read(stack.probe, *this, chain_);
  if (!interleaver_->Merge(chain_, stack, is_generated) && is_own) NoteMismatch();
  if (!reader_) return;
  const bool has_forgotten = reader_->Forget(stack.time);
  probe_.generation += has_forgotten;
  if ((std::exchange(probe_.depth, stack.depth) != stack.depth || has_forgotten) && has_probe_) {
    SetProbe();
  }
}

void Interpreter::NoteMismatch() {
  if (reader_->has_read_code() || ++mismatches_ < kMaxMismatches) return;
  OnEnd();
  exports_.build = absl::UnimplementedError("its memory is not laid out as in a usual build of " +
                                            exports_.build->Name());
}

std::vector<uint8_t> Interpreter::ProbeBlocked(pid_t tid) {
  if (!reader_) return {};
  if (blocked_.size() >= kMaxBlockedThreads) blocked_.clear();
  BlockedThread& thread = blocked_[tid];
  // A thread that had no state may by now be another with the same id.
  if (thread.state == 0) {
    const ProcessAccess& access = program_.OpenAccess();
    thread.inner_id = access.inner_pid == program_.pid() || access.process == nullptr
                          ? tid
                          : access.process->ThreadStatus(tid).value_or(ProcStatus()).inner_id;
  }
  if (thread.inner_id == 0) return {};
  auto walked = UnlessStalled(IoKey::OfProcess(program_.pid()), [memory = program_.memory(),
                                                                 probe = probe_, thread]() mutable {
    auto record = WalkThread(memory, probe, thread.inner_id, thread.state);
    return std::pair(std::move(record), thread.state);
  });
  if (!walked) return {};
  thread.state = walked->second;
  return std::move(walked->first);
}

// A thread that wants the GIL sleeps on one of the mutexes and conditions inside it.
std::string_view Interpreter::TagOfFutex(VirtualAddress futex) {
  constexpr uint64_t kGilBytes = 208;
  constexpr int kMaxInterpreters = 64;
  if (!reader_) return {};
  const PythonLayout& layout = probe_.layout;
  if (gil_ == 0 && layout.runtime_gil != 0) {
    gil_ = probe_.interpreters - layout.runtime_interpreters + layout.runtime_gil;
  } else if (gil_ == 0) {
    // The main interpreter is the last in the list.
    VirtualAddress interpreter = WordAt(probe_.interpreters);
    for (int count = 0; interpreter != 0 && count < kMaxInterpreters; ++count) {
      gil_ = WordAt(interpreter + layout.interpreter_gil_pointer);
      interpreter = WordAt(interpreter + layout.interpreter_next);
    }
  }
  return gil_ != 0 && futex - gil_ < kGilBytes ? "GIL" : "";
}

VirtualAddress Interpreter::WordAt(VirtualAddress address) {
  std::array<uint8_t, sizeof(VirtualAddress)> bytes{};
  return ByteReader(std::span(bytes).first(ReadLate(address, bytes))).Read<VirtualAddress>();
}

std::vector<uint8_t> Interpreter::DescribeCode(VirtualAddress code, uint32_t identity) {
  const auto describe = [memory = program_.memory(), probe = probe_, code, identity] {
    return python::DescribeCode(memory, probe, code, identity);
  };
  return UnlessStalled(IoKey::OfProcess(program_.pid()), describe).value_or(std::vector<uint8_t>());
}

size_t Interpreter::ReadLate(VirtualAddress address, std::span<uint8_t> out) {
  return program_.memory().Read(address, out);
}

std::string Interpreter::DescribeFrames() const {
  if (!exports_.build.ok()) return "";
  return exports_.build->Name() + " functions and lines" +
         std::string(has_probe_ ? "" : kOnlyBlocked);
}

std::vector<std::string> Interpreter::Advice() const {
  constexpr int kFirstWithTrampolines = 12;
  if (!exports_.build.ok()) {
    return {"profd cannot read this Python's frames, because " +
            std::string(exports_.build.status().message()) +
            ". From 3.12, `python -X perf` names them."};
  }
  std::vector<std::string> advice;
  if (functions_->is_full()) {
    advice.emplace_back(
        "It has run more Python functions than profd keeps, so new ones are [Unknown Python "
        "Function]. Attach to it again to start afresh.");
  }
  if (has_probe_ || !place_) return advice;
  advice.push_back(
      std::string("Only BPF can read the Python frames of a running thread, and their lines. Run "
                  "profd with sudo and per-CPU events") +
      (exports_.build->minor >= kFirstWithTrampolines
           ? ". Without that, running threads have them only under `python -X perf`."
           : "."));
  return advice;
}

}  // namespace profd::python

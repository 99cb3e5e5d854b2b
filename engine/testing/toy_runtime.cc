#include <array>
#include <mutex>

#include "base/text.h"
#include "engine/testing/scripted_host.h"
#include "runtimes/runtime.h"

namespace profd::testing {
namespace {

// An interpreter, which shows that a runtime needs nothing but the interfaces in runtimes/. Its
// tick probe gives the number of the running function, and its memory has 8 bytes of name for each.

class Names final : public ManagedFrames {
 public:
  uint32_t Intern(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const size_t id = std::ranges::find(by_id_, name) - by_id_.begin();
    if (id == by_id_.size()) by_id_.push_back(name);
    return id;
  }

  ManagedCode Describe(StoredFrame frame) const override {
    const std::lock_guard lock(mutex_);
    return {.frames = {{.function = by_id_.at(frame.id()), .line = frame.offset()}}};
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> by_id_;
};

class Interpreter final : public RuntimeInstance {
 public:
  explicit Interpreter(ProgramAccess& program) : program_(program) {
    program.sampler().AddTickProbe(program.pid(), {}).IgnoreError();
  }

  void OnEnd() override { program_.sampler().RemoveTickProbe(program_.pid()); }

  bool Tag(const SampleEvent& /*sample*/, SampleContext& context) override {
    context.user_tag = "Playing";
    return true;
  }

  void AmendStack(const WalkedStack& stack) override {
    if (stack.probe.empty()) return;
    const auto function = ByteReader(stack.probe).Read<uint64_t>();
    std::array<uint8_t, 9> name{};
    program_.memory().Read(kMemoryStart + 8 * function, std::span(name).first(8));
    const uint32_t id = names_->Intern(reinterpret_cast<const char*>(name.data()));
    stack.frames.front() = StoredFrame::Managed(id, /*offset=*/7).bits();
  }

  std::shared_ptr<const ManagedFrames> managed_frames() const override { return names_; }

 private:
  ProgramAccess& program_;
  const std::shared_ptr<Names> names_ = std::make_shared<Names>();
};

class Image final : public RuntimeImage {
 public:
  using RuntimeImage::RuntimeImage;

  std::unique_ptr<RuntimeInstance> Attach(ProgramAccess& program) const override {
    return std::make_unique<Interpreter>(program);
  }
};

class Toy final : public Runtime {
 public:
  std::string_view name() const override { return "toy"; }
  bool IsHostedBy(const ObjectFile& file) const override {
    return BaseName(file.path()) == "libtoy.so";
  }
  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    return IsHostedBy(*file) ? std::make_unique<Image>(this) : nullptr;
  }
  ManagedName ReadName(std::string_view published) const override {
    return {.function = std::string(published)};
  }
  std::optional<VmTag> TagOf(const StackFrame& frame, const StackFrame* /*callee*/) const override {
    return frame.kind == StackFrame::Kind::kManaged ? std::optional(VmTag{"Toy"}) : std::nullopt;
  }
  std::vector<std::string> Advise(const RuntimeEvidence& /*evidence*/) const override { return {}; }
};

PROFD_RUNTIME(Toy);

}  // namespace
}  // namespace profd::testing

#include "collector/heap/patcher.h"

#include <algorithm>
#include <bit>
#include <thread>

#include "base/clock.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::Anchor;

absl::Status ChangedByOthers(const std::string& what) {
  return Refusal(what +
                     " differs from the program's file, so a debugger, a uprobe or another tool "
                     "has changed it",
                 "Detach that tool first");
}

}  // namespace

absl::StatusOr<Anchor> Patcher::ReadAnchor() const {
  const std::optional<Anchor> anchor = memory_.Read<Anchor>(plan_.anchor);
  if (!anchor) return StillLoading();
  if (anchor->signature == plan_.signature ||
      std::ranges::count(memory_.ReadBytes({plan_.anchor, plan_.anchor + sizeof(Anchor)}), 0) ==
          sizeof(Anchor)) {
    return *anchor;
  }
  return Refusal("the process holds the agent of another version of profd",
                 "Use that version, or restart the process");
}

absl::Status Patcher::Verify(const std::vector<Edit>& script_edits) const {
  ASSIGN_OR_RETURN(const Anchor anchor, ReadAnchor());
  const bool known = anchor.signature == plan_.signature;
  for (const Hook& hook : plan_.hooks) {
    std::vector<uint8_t> patched = hook.prologue;
    std::ranges::copy(hook.patch.bytes, patched.begin() + (hook.patch.address - hook.entry));
    const std::vector<uint8_t> found = memory_.ReadBytes({hook.entry, hook.entry + patched.size()});
    if (found != hook.prologue && !(known && found == patched)) {
      return ChangedByOthers("the code of " + hook.name);
    }
  }
  const auto untouched = [&](const Edit& edit) {
    return memory_.ReadBytes(edit.range()) == edit.original;
  };
  if (known || (std::ranges::all_of(plan_.support, untouched) &&
                std::ranges::all_of(script_edits, untouched))) {
    return {};
  }
  return ChangedByOthers("the unused end of a page");
}

absl::StatusOr<Anchor> Patcher::Disarm() const {
  ASSIGN_OR_RETURN(Anchor anchor, ReadAnchor());
  if (anchor.armed != 0) {
    RETURN_IF_ERROR(memory_.Write(plan_.anchor + offsetof(Anchor, armed), BytesOf(uint8_t{0})));
  }
  const MonoTime deadline = Now() + std::chrono::seconds(2);
  while (Now() < deadline) {
    // The claim is written last but read last too, so read the rest again.
    ASSIGN_OR_RETURN(anchor, ReadAnchor());
    if (anchor.claim != Anchor::kRunning) return ReadAnchor();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return Refusal("a thread of the process has stopped while starting profd's agent",
                 "Let the process run, and try again");
}

absl::Status Patcher::PlaceHooks() {
  // Writing back what is there finds out whether the kernel allows any of it.
  const std::vector<uint8_t> probe =
      memory_.ReadBytes({plan_.bootstrap.start, plan_.bootstrap.start + 1});
  RETURN_IF_ERROR(memory_.Write(plan_.bootstrap.start, probe));
  RETURN_IF_ERROR(
      memory_.Write(plan_.anchor + offsetof(Anchor, signature), BytesOf(plan_.signature)));
  for (const Edit& edit : plan_.support) RETURN_IF_ERROR(WriteIfDifferent(edit));
  placed_ = true;
  for (const Hook& hook : plan_.hooks) {
    RETURN_IF_ERROR(memory_.WriteCode(hook.patch.address, hook.patch.bytes));
  }
  return {};
}

absl::Status Patcher::LoadScript(const BootstrapScript& script, VirtualAddress agent,
                                 uint64_t ring_bytes) const {
  for (const Edit& edit : script.edits) RETURN_IF_ERROR(WriteIfDifferent(edit));
  const auto set = [&](size_t offset, auto value) {
    return memory_.Write(plan_.anchor + offset, BytesOf(value));
  };
  RETURN_IF_ERROR(set(offsetof(Anchor, agent), VirtualAddress{0}));
  RETURN_IF_ERROR(set(offsetof(Anchor, planned_agent), agent));
  RETURN_IF_ERROR(set(offsetof(Anchor, script), script.address));
  return set(offsetof(Anchor, ring_order), static_cast<uint8_t>(std::countr_zero(ring_bytes)));
}

absl::Status Patcher::Arm() const {
  ASSIGN_OR_RETURN(const Anchor anchor, ReadAnchor());
  if (anchor.claim == Anchor::kFinished) {
    RETURN_IF_ERROR(memory_.Write(plan_.anchor + offsetof(Anchor, claim), BytesOf(uint8_t{0})));
  }
  return memory_.Write(plan_.anchor + offsetof(Anchor, armed), BytesOf(uint8_t{1}));
}

void Patcher::Restore() {
  if (!std::exchange(placed_, false)) return;
  for (auto hook = plan_.hooks.rbegin(); hook != plan_.hooks.rend(); ++hook) {
    // Whoever has put a breakpoint on the jump since will put the jump back, and it still works.
    if (memory_.ReadBytes(hook->patch.range()) != hook->patch.bytes) continue;
    memory_.WriteCode(hook->patch.address, hook->patch.original).IgnoreError();
  }
}

absl::Status Patcher::WriteIfDifferent(const Edit& edit) const {
  if (memory_.ReadBytes(edit.range()) == edit.bytes) return {};
  return memory_.Write(edit.address, edit.bytes);
}

}  // namespace profd

#include "collector/heap/hooks/patcher.h"

#include <algorithm>

#include "collector/heap/refusal.h"

namespace profd {
namespace {

// The kernel may copy more than one byte in several stores.
bool NeedsHold(const Edit& edit) { return edit.Narrowed().bytes.size() > 1; }

// The only call that writes to a function.
absl::Status Apply(const TargetMemory& memory, const Edit& edit, Held held) {
  if (NeedsHold(edit) && held != Held::kAll) {
    return absl::InternalError("cannot track the heap: a hook would be written while threads run");
  }
  const Edit narrowed = edit.Narrowed();
  return narrowed.bytes.empty() ? absl::OkStatus() : memory.Write(narrowed.address, narrowed.bytes);
}

absl::Status ChangedByOthers(const Hook& hook) {
  return Refusal("the code of " + hook.name +
                     " differs from the program's file, so a debugger, a uprobe or another tool "
                     "has changed it",
                 "Detach that tool first");
}

// Takes out of `edits` those that `held` allows, last first. Whoever has put a breakpoint on a jump
// since will put the jump back, and it still works.
absl::Status ApplyAllowed(const TargetMemory& memory, std::vector<Edit>& edits, Held held) {
  for (size_t i = edits.size(); i-- > 0;) {
    if (NeedsHold(edits[i]) && held != Held::kAll) continue;
    if (memory.ReadBytes(edits[i].range()) == edits[i].original) {
      RETURN_IF_ERROR(Apply(memory, edits[i], held));
    }
    edits.erase(edits.begin() + i);
  }
  return {};
}

}  // namespace

Patcher::Patcher(TargetMemory memory, std::vector<Hook> hooks, std::vector<Edit> leftovers)
    : memory_(std::move(memory)), hooks_(std::move(hooks)), leftovers_(std::move(leftovers)) {}

absl::Status Patcher::Verify() const {
  for (const Hook& hook : hooks_) {
    const AddressRange range{hook.entry, hook.entry + hook.prologue.size()};
    std::vector<uint8_t> found = memory_.ReadBytes(range);
    if (found.empty()) return StillLoading();
    for (const Edit& leftover : leftovers_) {
      const AddressRange both = Intersection(leftover.range(), range);
      for (VirtualAddress at = both.start; at < both.end; ++at) {
        uint8_t& byte = found[at - range.start];
        if (byte == leftover.original[at - leftover.address])
          byte = hook.prologue[at - range.start];
      }
    }
    if (found != hook.prologue) return ChangedByOthers(hook);
  }
  return {};
}

bool Patcher::needs_hold_to_place() const {
  return std::ranges::any_of(leftovers_, NeedsHold) || std::ranges::any_of(hooks_, [](auto& hook) {
           return hook.relay || NeedsHold(hook.patch);
         });
}

bool Patcher::needs_hold_to_remove() const { return std::ranges::any_of(placed_, NeedsHold); }

absl::Status Patcher::RemoveLeftovers(Held held) { return ApplyAllowed(memory_, leftovers_, held); }

absl::Status Patcher::PlaceHooks(Held held) {
  RETURN_IF_ERROR(RemoveLeftovers(held));
  RETURN_IF_ERROR(Verify());
  for (const Hook& hook : hooks_) {
    if (hook.relay) {
      const Edit& relay = *hook.relay;
      const Edit edit{relay.address, relay.bytes, memory_.ReadBytes(relay.range())};
      if (edit.original.empty()) return StillLoading();
      RETURN_IF_ERROR(Apply(memory_, edit, held));
    }
    RETURN_IF_ERROR(Apply(memory_, hook.patch, held));
    placed_.push_back(hook.patch.Reversed().Narrowed());
  }
  return {};
}

void Patcher::RemoveHooks(const TargetMemory& memory, Held held) {
  ApplyAllowed(memory, placed_, held).IgnoreError();
}

}  // namespace profd

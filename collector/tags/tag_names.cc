#include "collector/tags/tag_names.h"

#include <limits>

namespace profd {
namespace {

constexpr size_t kMaxTags = std::numeric_limits<TagId>::max();
constexpr size_t kMaxNameBytes = 4 << 20;

constexpr std::pair<uint32_t, const char*> kVmTags[] = {
    {PROFD_VM_MANAGED, "Managed"},
    {PROFD_VM_NATIVE, "Native"},
    {PROFD_VM_RUNTIME, "Runtime"},
    {PROFD_VM_VM, "VM"},
    {PROFD_VM_COMPILE_OPTIMIZED, "CompileOptimized"},
    {PROFD_VM_COMPILE_UNOPTIMIZED, "CompileUnoptimized"},
    {PROFD_VM_GC_NEW_SPACE, "GCNewSpace"},
    {PROFD_VM_GC_OLD_SPACE, "GCOldSpace"},
    {PROFD_VM_IDLE, "Idle"},
    {PROFD_VM_EMBEDDER, "Embedder"},
};

constexpr std::pair<profd_task, const char*> kTasks[] = {
    {PROFD_TASK_MUTATOR, "mutator"},     {PROFD_TASK_COMPILER, "compiler"},
    {PROFD_TASK_MARKER, "marker"},       {PROFD_TASK_SWEEPER, "sweeper"},
    {PROFD_TASK_SCAVENGER, "scavenger"}, {PROFD_TASK_OTHER, "other"},
};

}  // namespace

TagNames::TagNames() : names_{"", kLostTagName} {
  tags_[PROFD_TAG_NONE] = {kTagNotSet};
  for (const auto& [id, name] : kVmTags) tags_[id] = {Intern(name)};
  for (const auto& [task, name] : kTasks) tasks_[task] = Intern(name);
}

ThreadTags TagNames::Decode(const SdkSegment& segment, uint64_t word) {
  constexpr uint32_t kMask = (1U << PROFD_TAG_BITS) - 1;
  const Tag vm = Resolve(segment, word & kMask);
  const Tag user = Resolve(segment, (word >> PROFD_USER_SHIFT) & kMask);
  const uint64_t task = word >> PROFD_TASK_SHIFT;
  return {.vm = vm.name,
          .entry = vm.entry,
          .user = user.entry == kTagNotSet ? user.name : user.entry,
          .task = task < tasks_.size() ? tasks_[task] : kTagLost};
}

TagNames::Tag TagNames::Resolve(const SdkSegment& segment, uint32_t shared_id) {
  if (const auto known = tags_.find(shared_id); known != tags_.end()) return known->second;
  if (tags_.size() >= kMaxTags) return {};
  const std::optional<SdkName> name = segment.ReadName(shared_id);
  if (!name) return {};
  Tag tag = {Intern(name->text)};
  if (tag.name == kTagLost) return {};
  if (name->kind == PROFD_NAME_NATIVE_ENTRY) tag = {tags_[PROFD_VM_NATIVE].name, tag.name};
  if (name->kind == PROFD_NAME_RUNTIME_ENTRY) tag = {tags_[PROFD_VM_RUNTIME].name, tag.name};
  return tags_[shared_id] = tag;
}

TagId TagNames::Intern(const std::string& name) {
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  if (names_.size() >= kMaxTags || name_bytes_ + name.size() > kMaxNameBytes) return kTagLost;
  name_bytes_ += name.size();
  names_.push_back(name);
  return ids_[name] = names_.size() - 1;
}

}  // namespace profd

#include "daemon/targets/dart_link.h"

#include <array>

#include "collector/dart/user_tag.h"
#include "collector/tags/tag_names.h"
#include "symbolizer/dart/names.h"

namespace profd {
namespace {

// By their ids. Any other value is the address of an entry.
constexpr std::array<std::string_view, 15> kVmTags = {"",
                                                      "Idle",
                                                      "LoadWait",
                                                      "VM",
                                                      "CompileOptimized",
                                                      "CompileUnoptimized",
                                                      "ClassLoading",
                                                      "CompileParseRegExp",
                                                      "Dart",
                                                      "DartInterpreted",
                                                      "GCNewSpace",
                                                      "GCOldSpace",
                                                      "Embedder",
                                                      "Runtime",
                                                      "Native"};
constexpr uint64_t kDartId = 8;

// A stub changes the words a few instructions early, so single checks do fail.
constexpr int kMostDoubt = 32;

bool InDartCode(const SampleEvent& sample, const AddressSpace& space) {
  const AddressSpace::Piece* piece =
      space.PieceAt(sample.state.registers[kProgramCounter], sample.origin.time);
  return sample.has_state && piece != nullptr &&
         (piece->mapping->module != nullptr ? piece->mapping->module->is_dart_snapshot()
                                            : piece->mapping->holds_generated_code());
}

}  // namespace

void DartLink::Notice(const Mapping& mapping) {
  if (mapping.module == nullptr) return;
  if (mapping.module->dart_vm() != nullptr && !is_dart()) {
    vm_ = mapping;
  } else if (mapping.module->is_dart_snapshot() && snapshot_.module == nullptr) {
    snapshot_ = mapping;
  } else {
    return;
  }
  if (is_dart() && absl::IsUnavailable(state_)) state_ = Start();
}

absl::Status DartLink::Start() {
  const ObjectFile* snapshot = snapshot_.module != nullptr ? &snapshot_.module->file() : nullptr;
  ASSIGN_OR_RETURN(const dart::ThreadLayout layout,
                   vm_.module->dart_vm()->DiscoverLayout(snapshot));
  if (layout.vm_tag.dart_id != kDartId) {
    return absl::UnimplementedError("this version of Dart numbers them in a way unknown to profd");
  }
  return sampler_.StartReadingDartTags(pid_, {.thread_slot = layout.thread_slot,
                                              .vm_tag_offset = layout.vm_tag.offset,
                                              .user_tag_offset = layout.user_tag_offset,
                                              .latin1_class_id = layout.latin1_class_id});
}

void DartLink::Finish() {
  if (state_.ok()) sampler_.StopReadingDartTags(pid_);
}

bool DartLink::Tag(const SampleEvent& sample, const AddressSpace& space, SampleContext& context) {
  context.vm_entry.clear();
  if (!state_.ok()) {
    if (!lacks_tags()) return true;
    context.user_tag = kLostTagName;
    return false;
  }
  const std::optional<std::string> user_tag =
      sample.dart != nullptr ? dart::UserTagOf(*sample.dart) : std::nullopt;
  context.user_tag = user_tag.value_or(kLostTagName);
  if (sample.dart == nullptr) return false;
  if (InDartCode(sample, space)) Validate(sample, user_tag && dart::HasUserTagObject(*sample.dart));
  if (confirmed_ && !sample.in_kernel) SetVmTag(sample.dart->vm_tag, context);
  return user_tag.has_value();
}

void DartLink::Validate(const SampleEvent& sample, bool has_user_tag) {
  const bool holds = has_user_tag && sample.dart->vm_tag == kDartId &&
                     sample.dart->thread == sample.state.registers[dart::kThreadRegister];
  confirmed_ |= holds;
  doubt_ = std::max(doubt_ + (holds ? -1 : 1), 0);
  if (doubt_ < kMostDoubt) return;
  Finish();
  state_ = absl::UnimplementedError(
      "this version of Dart is unknown to profd, and its threads do not hold what its code "
      "suggests");
}

void DartLink::SetVmTag(uint64_t word, SampleContext& context) const {
  if (word < kVmTags.size()) {
    context.vm_tag = kVmTags[word];
    return;
  }
  const dart::Entry entry =
      dart::EntryOf(vm_.module->dart_vm()->FunctionStartingAt({word - vm_.address_bias}));
  // The runtime for compiled programs keeps an entry's tag while it collects, so there the stack
  // tells more. It also tells which function of another library was called.
  if (entry.name.empty() || snapshot_.module != nullptr) return;
  context.vm_tag = entry.is_native ? "Native" : "Runtime";
  context.vm_entry = entry.name;
}

// A runtime that has not loaded its program yet lacks nothing.
bool DartLink::lacks_tags() const {
  return is_dart() && !state_.ok() &&
         !(absl::IsUnavailable(state_) && vm_.module->dart_vm()->problem().empty());
}

std::vector<std::string> DartLink::Advice() const {
  if (!lacks_tags()) return {};
  return {"Dart's VM tags are inferred from the stacks, and its user tags are [Unknown Tag]: " +
          std::string(state_.message()) + "."};
}

}  // namespace profd

#include "runtimes/dart/tag_reader.h"

#include <array>
#include <cstring>

#include "base/status.h"
#include "runtimes/dart/image/names.h"
#include "runtimes/dart/user_tag.h"

namespace profd::dart {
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
constexpr int kMaxDoubt = 32;

}  // namespace

void VmTagReader::TryStart(uint64_t vm_bias, const Module* snapshot) {
  vm_bias_ = vm_bias;
  snapshot_ = snapshot;
  if (absl::IsUnavailable(state_)) state_ = Start();
}

absl::Status VmTagReader::Start() {
  ASSIGN_OR_RETURN(const ThreadLayout layout,
                   vm_.DiscoverLayout(snapshot_ != nullptr ? &snapshot_->file() : nullptr));
  if (layout.vm_tag.dart_id != kDartId) {
    return absl::UnimplementedError("this version of Dart numbers them in a way unknown to profd");
  }
  const DartProbe settings{.thread_slot = layout.thread_slot,
                           .vm_tag_offset = layout.vm_tag.offset,
                           .user_tag_offset = layout.user_tag_offset,
                           .latin1_class_id = layout.latin1_class_id};
  TickProbe probe{.reader = kDartReader};
  static_assert(sizeof(settings) <= sizeof(probe.settings));
  std::memcpy(probe.settings, &settings, sizeof(settings));
  return program_.sampler().AddTickProbe(program_.pid(), probe);
}

void VmTagReader::Stop() {
  if (state_.ok()) program_.sampler().RemoveTickProbe(program_.pid());
}

bool VmTagReader::Tag(const SampleEvent& sample, SampleContext& context) {
  if (!state_.ok() && !IsMissingTags()) return true;
  context.user_tag = kLostTagName;
  if (!state_.ok() || sample.probe.empty()) return false;
  const auto words = ByteReader(sample.probe).Read<DartThreadWords>();
  const std::optional<std::string> user_tag = UserTagOf(words);
  if (user_tag) context.user_tag = *user_tag;
  if (InDartCode(sample)) {
    Validate(user_tag && HasUserTagObject(words) && words.vm_tag == kDartId &&
             words.thread == sample.state.registers[kThreadRegister]);
  }
  if (confirmed_ && !sample.in_kernel) SetVmTag(words.vm_tag, context);
  return user_tag.has_value();
}

bool VmTagReader::InDartCode(const SampleEvent& sample) const {
  const AddressSpace::Piece* piece =
      program_.space().PieceAt(sample.state.registers[kProgramCounter], sample.origin.time);
  if (!sample.has_state || piece == nullptr) return false;
  const Mapping& mapping = *piece->mapping;
  return mapping.module != nullptr ? mapping.module.get() == snapshot_
                                   : mapping.holds_generated_code();
}

void VmTagReader::Validate(bool holds) {
  confirmed_ |= holds;
  doubt_ = std::max(doubt_ + (holds ? -1 : 1), 0);
  if (doubt_ < kMaxDoubt) return;
  Stop();
  state_ = absl::UnimplementedError(
      "this version of Dart is unknown to profd, and its threads do not hold what its code "
      "suggests");
}

void VmTagReader::SetVmTag(uint64_t word, SampleContext& context) const {
  if (word < kVmTags.size()) {
    context.vm_tag = kVmTags[word];
    return;
  }
  const Entry entry = EntryOf(vm_.FunctionStartingAt({word - vm_bias_}));
  // The runtime for compiled programs keeps an entry's tag while it collects, so there the stack
  // tells more. It also tells which function of another library was called.
  if (entry.name.empty() || snapshot_ != nullptr) return;
  context.vm_tag = entry.is_native ? "Native" : "Runtime";
  context.vm_entry = entry.name;
}

// A runtime that has not loaded its program yet lacks nothing.
bool VmTagReader::IsMissingTags() const {
  return !state_.ok() && !(absl::IsUnavailable(state_) && vm_.problem().empty());
}

std::vector<std::string> VmTagReader::Advice() const {
  if (!IsMissingTags()) return {};
  return {"Dart's VM tags are inferred from the stacks, and its user tags are [Unknown Tag]: " +
          std::string(state_.message()) + "."};
}

}  // namespace profd::dart

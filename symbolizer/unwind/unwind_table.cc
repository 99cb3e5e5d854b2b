#include "symbolizer/unwind/unwind_table.h"

#include "arch/frame_scan.h"

namespace profd {
namespace {

constexpr size_t kMaxBytes = size_t{32} << 20;

// The dynamic linker's entry code, with the calls that it makes, is no longer than this.
constexpr uint64_t kEntryCodeBytes = 0x48;

// A file's bytes, by offset.
class FileReader final : public MemoryReader {
 public:
  explicit FileReader(const ObjectFile& file) : source_(file.source()) {}

  size_t Read(uint64_t offset, std::span<uint8_t> out) const override {
    return source_.Read(offset, out);
  }

 private:
  const TargetFile source_;
};

uint64_t NextInstruction(uint64_t looked_up, FrameSite site) {
  return looked_up + (site == FrameSite::kAfterCall ? 1 : 0);
}

}  // namespace

bool UnwindTable::FollowsCallAt(uint64_t file_offset) {
  if (const auto known = follows_call_.find(file_offset); known != follows_call_.end())
    return known->second;
  const StallWatch watch;
  const bool follows = FollowsCall(FileReader(*file_), file_offset);
  if (!watch.stalled()) follows_call_[file_offset] = follows;
  Recount();
  return follows;
}

std::optional<int32_t> UnwindTable::FrameDepthAt(FileAddress address, FrameSite site,
                                                 uint64_t address_to_offset) {
  const uint64_t next = NextInstruction(address.value + address_to_offset, site);
  if (const auto known = frame_depths_.find(next); known != frame_depths_.end())
    return known->second;
  const StallWatch watch;
  std::optional<int32_t> depth;
  if (const std::optional<FileAddress> start = Tables().WhereFramePointerIsSet(address)) {
    depth = DepthBelowFramePointer(FileReader(*file_), start->value + address_to_offset, next);
  }
  if (watch.stalled()) {
    cfi_.reset();
    depth.reset();
  } else {
    frame_depths_[next] = depth;
  }
  Recount();
  return depth;
}

void UnwindTable::Shrink() {
  if (cfi_ == nullptr || 2 * cfi_->bytes_held() < bytes_held_) {
    steps_ = StepCache();
    rules_ = decltype(rules_)();
    general_rules_ = std::vector<GeneralRule>();
    general_rule_bytes_ = 0;
    follows_call_ = decltype(follows_call_)();
    frame_depths_ = decltype(frame_depths_)();
  } else {
    cfi_.reset();
  }
  Recount();
}

void UnwindTable::Recount() {
  constexpr size_t kSlotBytes = 17;
  const size_t bytes =
      (cfi_ != nullptr ? cfi_->bytes_held() : 0) + steps_.bytes() + general_rule_bytes_ +
      (rules_.capacity() + follows_call_.capacity() + frame_depths_.capacity()) * kSlotBytes;
  if (bytes != bytes_held_) bytes_held_by_all_ += bytes - std::exchange(bytes_held_, bytes);
}

Cfi& UnwindTable::Tables() {
  if (cfi_ == nullptr) cfi_ = std::make_unique<Cfi>(*file_);
  return *cfi_;
}

// A planted address follows padding, or the end of another function. So the code is read only where
// the tables are silent, or give a frame that no call could be made from.
bool UnwindTable::IsPlanted(const Rule& rule, uint64_t return_offset) {
  const bool is_odd = rule.kind == Rule::Kind::kOffset && rule.base == kStackPointer &&
                      rule.offset % kStackAlignment != 0;
  return (rule.kind == Rule::Kind::kNone || is_odd) && !FollowsCallAt(return_offset) &&
         !ReturnsFromSignal(FileReader(*file_), return_offset);
}

const Rule* UnwindTable::KnownRuleAt(FileAddress address, FrameSite site) const {
  const auto known = rules_.find(KeyOf(address, site));
  return known != rules_.end() ? &known->second : nullptr;
}

PlainStep UnwindTable::StepAt(FileAddress address, FrameSite site, uint64_t address_to_offset) {
  const uint32_t key = KeyOf(address, site);
  if (key == 0) return {};
  if (const PlainStep* known = steps_.Find(key)) return *known;
  const std::optional<Rule> rule = TryDecode(address, site, address_to_offset);
  const PlainStep step = PlainStep::Of(rule.value_or(Rule()));
  if (rule) steps_.Add(key, step);
  if (rule && step.kind == PlainStep::Kind::kOther) rules_[key] = *rule;
  Recount();
  return step;
}

Rule UnwindTable::RuleAt(FileAddress address, FrameSite site, uint64_t address_to_offset) {
  if (const Rule* known = KnownRuleAt(address, site)) return *known;
  const std::optional<Rule> rule = TryDecode(address, site, address_to_offset);
  if (const uint32_t key = KeyOf(address, site); rule && key != 0) rules_[key] = *rule;
  Recount();
  return rule.value_or(Rule());
}

std::optional<Rule> UnwindTable::TryDecode(FileAddress address, FrameSite site,
                                           uint64_t address_to_offset) {
  if (bytes_held_ > kMaxBytes) Shrink();
  const StallWatch watch;
  const Rule rule = Decode(address, site, address_to_offset);
  if (!watch.stalled()) return rule;
  cfi_.reset();
  return std::nullopt;
}

Rule UnwindTable::Decode(FileAddress address, FrameSite site, uint64_t address_to_offset) {
  if (source_ == Source::kInstructions) return ScanManaged(address.value + address_to_offset, site);
  if (const std::optional<Rule> rule = own_rules_ ? own_rules_(address, site) : std::nullopt)
    return *rule;
  bool may_enter_handler = false;
  std::variant<Rule, GeneralRule> row = Tables().RowAt(address, &may_enter_handler);
  if (may_enter_handler &&
      IsInstallingHandler(FileReader(*file_),
                          NextInstruction(address.value + address_to_offset, site))) {
    return {};
  }
  if (auto* general = std::get_if<GeneralRule>(&row)) return Keep(std::move(*general));
  const Rule& rule = std::get<Rule>(row);
  if (site == FrameSite::kAfterCall && IsPlanted(rule, address.value + 1 + address_to_offset)) {
    return {.kind = Rule::Kind::kPlanted};
  }
  return rule.kind != Rule::Kind::kNone ? rule : Derive(address, site, address_to_offset);
}

Rule UnwindTable::Keep(GeneralRule rule) {
  general_rule_bytes_ += rule.bytes();
  general_rules_.push_back(std::move(rule));
  return {.kind = Rule::Kind::kGeneral, .offset = static_cast<int32_t>(general_rules_.size() - 1)};
}

Rule UnwindTable::Derive(FileAddress address, FrameSite site, uint64_t address_to_offset) {
  const FileReader code(*file_);
  const uint64_t entry = file_->entry_point().value;
  if (address.value - entry < kEntryCodeBytes && StartsProcess(code, entry + address_to_offset)) {
    return {.kind = Rule::Kind::kOutermost};
  }
  const uint64_t next = NextInstruction(address.value + address_to_offset, site);
  if (ReturnsFromSignal(code, next)) return Keep(SignalFrameRule());
  if (site == FrameSite::kAfterCall && EndsThread(code, next))
    return {.kind = Rule::Kind::kOutermost};
  if (source_ == Source::kTablesAndStubs) return ScanForRule(code, next, site);
  const Rule rule = ScanForRule(code, next, site, /*otherwise=*/{});
  if (rule.kind != Rule::Kind::kNone) return rule;
  return RuleFromPrologue(code, next).value_or(kFramePointerStep);
}

// Such code calls stubs without building a frame, so a caller is scanned just as a leaf is. What
// follows a call that never returns is another function, so the result needs checking.
Rule UnwindTable::ScanManaged(uint64_t file_offset, FrameSite site) const {
  const bool after_call = site == FrameSite::kAfterCall;
  Rule rule =
      ScanForRule(FileReader(*file_), file_offset + (after_call ? 1 : 0), FrameSite::kInterrupted);
  if (after_call && rule.kind == Rule::Kind::kScanned) rule.kind = Rule::Kind::kScannedIfPlausible;
  return rule;
}

}  // namespace profd

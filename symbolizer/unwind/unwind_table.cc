#include "symbolizer/unwind/unwind_table.h"

#include "symbolizer/unwind/go_rules.h"
#include "symbolizer/unwind/instructions.h"

namespace profd {
namespace {

// 8 MB. Past either limit the cache starts again.
constexpr size_t kMostRules = 250'000;
constexpr size_t kMostGeneralRules = 10'000;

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
  const TargetFile& source_;
};

}  // namespace

bool UnwindTable::FollowsCallAt(uint64_t file_offset) {
  if (follows_call_.size() >= kMostRules) follows_call_.clear();
  const auto [known, is_new] = follows_call_.try_emplace(file_offset);
  if (is_new) known->second = FollowsCall(FileReader(*file_), file_offset);
  return known->second;
}

std::optional<int32_t> UnwindTable::FrameDepthAt(FileAddress address, FrameSite site,
                                                 uint64_t address_to_offset) {
  if (frame_depths_.size() >= kMostRules) frame_depths_.clear();
  const uint64_t next = address.value + address_to_offset + (site == FrameSite::kAfterCall ? 1 : 0);
  const auto [known, is_new] = frame_depths_.try_emplace(next);
  if (!is_new) return known->second;
  if (const std::optional<FileAddress> start = Tables().WhereFramePointerIsSet(address)) {
    known->second =
        DepthBelowFramePointer(FileReader(*file_), start->value + address_to_offset, next);
  }
  return known->second;
}

Cfi& UnwindTable::Tables() {
  if (cfi_ == nullptr) cfi_ = std::make_unique<Cfi>(*file_);
  return *cfi_;
}

// A planted address follows padding, or the end of another function. So the code is read only where
// the tables are silent, or give a frame that no call could be made from.
bool UnwindTable::IsPlanted(const Rule& rule, uint64_t return_offset) {
  const bool is_odd =
      rule.kind == Rule::Kind::kOffset && rule.base == kStackPointer && rule.offset % 16 != 0;
  return (rule.kind == Rule::Kind::kNone || is_odd) && !FollowsCallAt(return_offset) &&
         !ReturnsFromSignal(FileReader(*file_), return_offset);
}

Rule UnwindTable::Remember(uint32_t key, FileAddress address, FrameSite site,
                           uint64_t address_to_offset) {
  if (rules_.size() >= kMostRules || general_rules_.size() >= kMostGeneralRules) {
    rules_ = RuleCache();
    general_rules_.clear();
    // libdw keeps every entry that it has parsed.
    cfi_.reset();
  }
  const Rule rule = Decode(address, site, address_to_offset);
  rules_.Add(key, rule);
  return rule;
}

Rule UnwindTable::Decode(FileAddress address, FrameSite site, uint64_t address_to_offset) {
  if (source_ == Source::kInstructions) return ScanManaged(address.value + address_to_offset, site);
  if (const std::optional<Rule> rule = go_ ? GoRuleAt(*go_, address, site) : std::nullopt)
    return *rule;
  std::variant<Rule, GeneralRule> row = Tables().RowAt(address);
  if (auto* general = std::get_if<GeneralRule>(&row)) {
    general_rules_.push_back(std::move(*general));
    return {.kind = Rule::Kind::kGeneral,
            .offset = static_cast<int32_t>(general_rules_.size() - 1)};
  }
  const Rule& rule = std::get<Rule>(row);
  if (site == FrameSite::kAfterCall && IsPlanted(rule, address.value + 1 + address_to_offset)) {
    return {.kind = Rule::Kind::kPlanted};
  }
  return rule.kind != Rule::Kind::kNone ? rule : Derive(address, site, address_to_offset);
}

Rule UnwindTable::Derive(FileAddress address, FrameSite site, uint64_t address_to_offset) const {
  const FileReader code(*file_);
  const uint64_t entry = file_->entry_point().value;
  if (address.value - entry < kEntryCodeBytes && StartsProcess(code, entry + address_to_offset)) {
    return {.kind = Rule::Kind::kOutermost};
  }
  const uint64_t next_instruction = address.value + (site == FrameSite::kAfterCall ? 1 : 0);
  return ScanForRule(code, next_instruction + address_to_offset, site);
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

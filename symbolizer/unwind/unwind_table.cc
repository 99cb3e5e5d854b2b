#include "symbolizer/unwind/unwind_table.h"

#include <unistd.h>

#include "symbolizer/unwind/instructions.h"

namespace profd {
namespace {

// About 6 MB. Past either limit the cache starts again.
constexpr size_t kMostRules = 200'000;
constexpr size_t kMostGeneralRules = 10'000;

// The dynamic linker's entry code, with the calls that it makes, is no longer than this.
constexpr uint64_t kEntryCodeBytes = 0x48;

// A file's bytes, by offset.
class FileReader final : public MemoryReader {
 public:
  explicit FileReader(int fd) : fd_(fd) {}

  size_t Read(uint64_t offset, std::span<uint8_t> out) const override {
    const ssize_t size = pread(fd_, out.data(), out.size(), static_cast<off_t>(offset));
    return size < 0 ? 0 : size;
  }

 private:
  int fd_;
};

}  // namespace

bool UnwindTable::FollowsCallAt(uint64_t file_offset) const {
  return FollowsCall(FileReader(file_->fd()), file_offset);
}

Rule UnwindTable::Decode(uint64_t key, FileAddress address, FrameSite site,
                         uint64_t address_to_offset) {
  if (rules_.size() >= kMostRules || general_rules_.size() >= kMostGeneralRules) {
    rules_.clear();
    general_rules_.clear();
    // libdw keeps every entry that it has parsed.
    cfi_.reset();
  }
  if (source_ == Source::kInstructions) {
    return rules_[key] = ScanManaged(address.value + address_to_offset, site);
  }
  if (cfi_ == nullptr) cfi_ = std::make_unique<Cfi>(*file_);

  std::variant<Rule, GeneralRule> row = cfi_->RowAt(address);
  Rule rule;
  if (auto* general = std::get_if<GeneralRule>(&row)) {
    rule = {.kind = Rule::Kind::kGeneral, .offset = static_cast<int32_t>(general_rules_.size())};
    general_rules_.push_back(std::move(*general));
  } else {
    rule = std::get<Rule>(row);
  }
  if (rule.kind == Rule::Kind::kNone) rule = Derive(address, site, address_to_offset);
  rules_.emplace(key, rule);
  return rule;
}

Rule UnwindTable::Derive(FileAddress address, FrameSite site, uint64_t address_to_offset) const {
  const FileReader code(file_->fd());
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
  Rule rule = ScanForRule(FileReader(file_->fd()), file_offset + (after_call ? 1 : 0),
                          FrameSite::kInterrupted);
  if (after_call && rule.kind == Rule::Kind::kScanned) rule.kind = Rule::Kind::kScannedIfPlausible;
  return rule;
}

}  // namespace profd

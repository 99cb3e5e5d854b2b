#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/memory_reader.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/unwind/cfi/cfi.h"
#include "symbolizer/unwind/step_cache.h"

namespace profd {

// The rules for one ELF file's code. Each is decoded on first use and then cached, for all the
// processes that map the file. For one thread at a time.
class UnwindTable {
 public:
  // The later, the less the tables are relied on.
  enum class Source : uint8_t {
    // The instructions are read only where no table covers them.
    kTables,
    // The same, for a runtime: what no table covers is its stubs, which keep a frame pointer.
    kTablesAndStubs,
    // For a managed runtime's code whose tables cannot be trusted. It need not align its stack.
    kInstructions,
  };

  // Asked before the source. It gives nothing for code that it does not know.
  using OwnRules = std::function<std::optional<Rule>(FileAddress, FrameSite)>;

  explicit UnwindTable(std::shared_ptr<const ObjectFile> file, Source source = Source::kTables,
                       OwnRules own_rules = nullptr)
      : file_(std::move(file)), source_(source), own_rules_(std::move(own_rules)) {}
  UnwindTable(const UnwindTable&) = delete;
  UnwindTable& operator=(const UnwindTable&) = delete;
  ~UnwindTable() { bytes_held_by_all_ -= bytes_held_; }

  // `address` is the one to look up: after a call, the return address minus one. Null if its rule
  // has yet to be decoded.
  const PlainStep* KnownStepAt(FileAddress address, FrameSite site) const {
    return steps_.Find(KeyOf(address, site));
  }
  const Rule* KnownRuleAt(FileAddress address, FrameSite site) const;
  // `address_to_offset`, added to an address near it, gives its offset in the file.
  PlainStep StepAt(FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule RuleAt(FileAddress address, FrameSite site, uint64_t address_to_offset);

  // Whether the steps are too many to stay in the CPU's cache, and a hint that one is needed soon.
  bool is_large() const { return steps_.bytes() > size_t{64} << 10; }
  void PrefetchStepAt(FileAddress address, FrameSite site) const {
    steps_.Prefetch(KeyOf(address, site));
  }

  // For a rule of kind kGeneral. Valid until the next RuleAt.
  const GeneralRule& General(const Rule& rule) const { return general_rules_[rule.offset]; }

  // Whether the instruction that ends at this offset in the file is a call.
  bool FollowsCallAt(uint64_t file_offset);

  // For a frame whose rule needs the frame pointer: how far above the stack pointer that is. The
  // arguments are those of RuleAt.
  std::optional<int32_t> FrameDepthAt(FileAddress address, FrameSite site,
                                      uint64_t address_to_offset);

  size_t bytes_held() const { return bytes_held_; }
  // Thread-safe.
  static size_t BytesHeldByAll() { return bytes_held_by_all_; }
  // Gives up what was read from the file, or the rules, whichever is more.
  void Shrink();

 private:
  // An address beyond 2 GiB has the key 0, and is decoded every time.
  static uint32_t KeyOf(FileAddress address, FrameSite site) {
    return address.value >> 31 == 0 ? address.value << 1 | static_cast<int>(site) : 0;
  }

  Cfi& Tables();
  void Recount();
  bool IsPlanted(const Rule& rule, uint64_t return_offset);
  // Empty if a call stalled.
  std::optional<Rule> TryDecode(FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule Decode(FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule Derive(FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule Keep(GeneralRule rule);
  Rule ScanManaged(uint64_t file_offset, FrameSite site) const;

  std::shared_ptr<const ObjectFile> file_;
  Source source_;
  const OwnRules own_rules_;
  std::unique_ptr<Cfi> cfi_;
  StepCache steps_;
  // Only those that a walk has needed whole.
  absl::flat_hash_map<uint32_t, Rule> rules_;
  std::vector<GeneralRule> general_rules_;
  size_t general_rule_bytes_ = 0;
  absl::flat_hash_map<uint64_t, bool> follows_call_;
  // By the offset of the next instruction.
  absl::flat_hash_map<uint64_t, std::optional<int32_t>> frame_depths_;
  size_t bytes_held_ = 0;
  static inline std::atomic<size_t> bytes_held_by_all_ = 0;
};

}  // namespace profd

#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "base/memory_reader.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/go/go_functions.h"
#include "symbolizer/unwind/cfi.h"
#include "symbolizer/unwind/rule_cache.h"

namespace profd {

// The rules for one ELF file's code. Each is decoded on first use and then cached, for all the
// processes that map the file. Owned by the ingest thread.
class UnwindTable {
 public:
  enum class Source : uint8_t {
    // The instructions are read only where no table covers them.
    kTables,
    // For a managed runtime's code whose tables cannot be trusted. It need not align its stack.
    kInstructions,
  };

  explicit UnwindTable(std::shared_ptr<const ObjectFile> file, Source source = Source::kTables)
      : file_(std::move(file)), source_(source) {}

  // `address` is the one to look up: after a call, the return address minus one.
  // `address_to_offset`, added to an address near it, gives its offset in the file.
  Rule RuleAt(FileAddress address, FrameSite site, uint64_t address_to_offset) {
    // An address beyond 2 GiB has the key 0, and is decoded every time.
    const uint32_t key = address.value >> 31 == 0 ? address.value << 1 | static_cast<int>(site) : 0;
    const Rule* cached = rules_.Find(key);
    return cached != nullptr ? *cached : Remember(key, address, site, address_to_offset);
  }

  // For a rule of kind kGeneral. Valid until the next RuleAt.
  const GeneralRule& General(const Rule& rule) const { return general_rules_[rule.offset]; }

  // Whether the instruction that ends at this offset in the file is a call.
  bool FollowsCallAt(uint64_t file_offset);

  // For a frame whose rule needs the frame pointer: how far above the stack pointer that is. The
  // arguments are those of RuleAt.
  std::optional<int32_t> FrameDepthAt(FileAddress address, FrameSite site,
                                      uint64_t address_to_offset);

 private:
  Cfi& Tables();
  bool IsPlanted(const Rule& rule, uint64_t return_offset);
  Rule Remember(uint32_t key, FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule Decode(FileAddress address, FrameSite site, uint64_t address_to_offset);
  Rule Derive(FileAddress address, FrameSite site, uint64_t address_to_offset) const;
  Rule ScanManaged(uint64_t file_offset, FrameSite site) const;

  std::shared_ptr<const ObjectFile> file_;
  Source source_;
  const std::optional<GoFunctions> go_ = GoFunctions::Open(file_);
  // Most mapped files are never sampled, so this is opened late.
  std::unique_ptr<Cfi> cfi_;
  RuleCache rules_;
  std::vector<GeneralRule> general_rules_;
  absl::flat_hash_map<uint64_t, bool> follows_call_;
  // By the offset of the next instruction.
  absl::flat_hash_map<uint64_t, std::optional<int32_t>> frame_depths_;
};

}  // namespace profd

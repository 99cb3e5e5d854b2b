#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/io_deadline.h"
#include "symbolizer/elf/debug_files/debug_file_finder.h"
#include "symbolizer/elf/dwarf/source_frame.h"
#include "symbolizer/elf/names_pool.h"
#include "symbolizer/elf/parsing/parse_budget.h"
#include "symbolizer/elf/symbols/native_region.h"

namespace profd {

class NameTables;

// Names the addresses of one ELF file, from all that can be found for it. It reads nothing until it
// is asked, and keeps within NamingLimits whatever the file holds. For one thread at a time, which
// is also what libdw asks of each handle.
class ObjectNames final : private NamesPool::Member {
 public:
  // Without `debuginfod`, nothing is downloaded.
  explicit ObjectNames(const std::shared_ptr<const ObjectFile>& file,
                       std::shared_ptr<DebuginfodClient> debuginfod = nullptr,
                       std::shared_ptr<NamesPool> pool = NamesPool::OfProcess());
  ~ObjectNames();

  // Empty if the address holds no code, or damage or a limit keeps it from being read.
  std::optional<NativeRegion> RegionAt(FileAddress address);

  // The innermost inlined function first, and the region's own last. Empty without debug
  // information for the address.
  std::vector<SourceFrame> FramesAt(FileAddress address);

  // For the start of each fetch. It renews the limits on time, and looks again for debug files.
  // Returns whether earlier answers are out of date: a debug file has been installed, replaced or
  // downloaded, or what a limit or a stall left out will be tried again.
  bool Refresh();

  // The separate debug files that it has open, apart from downloads. It looks for them if it has
  // not yet, but downloads nothing and reads no names.
  std::vector<std::shared_ptr<const ObjectFile>> OpenDebugFiles();

  // False until an address has been asked about.
  bool has_debug_info() const { return files_ && files_->dwarf; }

  // A sentence for each file or section that was found and could not be used.
  std::vector<std::string> problems() const;

 private:
  bool TryEvict(Eviction reason) override;
  template <typename Work>
  auto WithinLimits(Work work);
  NameTables& TablesLocked();
  bool RefreshLocked();

  const std::shared_ptr<const ObjectFile> file_;
  const std::shared_ptr<NamesPool> pool_;
  const NamingLimits& limits_ = pool_->limits();
  DebugFileFinder finder_;
  // Empty until the first question.
  std::optional<DebugFiles> files_;
  // A file that has once used this up gets no more.
  CpuBudget time_{limits_.cpu_time};
  IoDeadline deadline_;
  // From the latest search only, so that what has been put right is no longer reported.
  Problems search_problems_;
  Problems table_problems_;

  // Guards what an eviction touches, which is all that follows.
  std::mutex mutex_;
  std::unique_ptr<NameTables> tables_;
  uint64_t reported_bytes_ = 0;
  // These last until the next refresh.
  bool was_evicted_ = false;
  uint64_t max_bytes_ = UINT64_MAX;
};

}  // namespace profd

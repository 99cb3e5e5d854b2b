#pragma once

#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

#include "symbolizer/jit/fair_mutex.h"

namespace profd {

// On what is remembered of generated code. All but the last two are for each process.
struct CodeLimits {
  size_t live_regions = 2'000'000;
  size_t dead_regions = 200'000;
  // Those that lay in one place, which a lookup has to search.
  size_t dead_regions_per_block = 16'384;
  // For names, lines and unwind tables.
  size_t live_bytes = size_t{256} << 20;
  size_t dead_bytes = size_t{32} << 20;
  // For the same, and for the regions themselves.
  size_t bytes_in_all = size_t{1} << 30;
  // How many readers may hold a large record at once.
  int large_records = 8;
};

class CodeQuota;

// The memory that all processes' generated code shares. Once it is full, whoever holds the most
// makes way, so each of N processes can count on 1/(2N) of it. Thread-safe.
class CodeMemory {
 public:
  explicit CodeMemory(const CodeLimits& limits) : limits_(limits) {}

  // The one with the usual limits. It is never destroyed.
  static CodeMemory& Common();

  const CodeLimits& limits() const { return limits_; }
  size_t used_bytes() const { return used_bytes_; }

  // A reader may hold a large record for as long as the result lasts. Null if too many do.
  std::shared_ptr<void> LeaseLargeRecord();

 private:
  friend class CodeQuota;

  const CodeLimits limits_;
  std::atomic<size_t> used_bytes_ = 0;
  std::atomic<int> large_records_ = 0;
  // It is taken before any lock of a quota's owner.
  FairMutex mutex_;
  absl::flat_hash_set<CodeQuota*> quotas_;
};

// One process's part of the CodeMemory. Thread-safe.
class CodeQuota {
 public:
  enum class Scope { kDeadOnly, kLiveToo };

  // `evict` forgets a little, and returns false if it has nothing left. Any thread may call it.
  CodeQuota(CodeMemory& memory, std::function<bool(Scope)> evict);
  CodeQuota(const CodeQuota&) = delete;
  CodeQuota& operator=(const CodeQuota&) = delete;
  ~CodeQuota() { Release(); }

  // Gives back all that it holds. `evict` is not called after this.
  void Release();

  bool HasRoomFor(size_t bytes) const {
    return memory_.used_bytes_ + bytes <= memory_.limits_.bytes_in_all;
  }
  // False if it cannot. The caller must hold no lock that an `evict` takes.
  bool MakeRoomFor(size_t bytes);

  void Add(size_t bytes);
  void Remove(size_t bytes);

 private:
  CodeMemory& memory_;
  const std::function<bool(Scope)> evict_;
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace profd

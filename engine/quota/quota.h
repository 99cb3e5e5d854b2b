#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/io/io_deadline.h"
#include "base/thread_checker.h"
#include "base/time_budget.h"
#include "engine/quota/work_clock.h"

// Each process group has a quota of profd's time and memory. One that wants more gets a rougher
// profile, and the others lose nothing.
namespace profd {

// Each kind has time of its own, so that a storm of forks thins no samples.
enum class Work : uint8_t { kSamples, kEvents, kWaits };

enum class Resource : uint8_t { kProcesses, kFiles, kMappingBytes, kPerfEvents };

struct ResourceLimit {
  // A share may always have this much, whatever the others hold.
  size_t assured = 0;
  size_t each = 0;
  size_t all = 0;
};
// By Resource.
using ResourceLimits = std::array<ResourceLimit, 4>;
// Processes, files and perf events take descriptors.
ResourceLimits LimitsFor(size_t max_descriptors);

// What was given up to keep within a share. See profd.v1.Losses.
struct Drops {
  uint64_t thinned = 0;
  uint64_t over_limit = 0;
  uint64_t process_records = 0;

  bool operator==(const Drops&) const = default;
};

// The ways in which a group can go beyond its share.
enum class Excess : uint8_t { kSampleTime, kEventTime, kProcesses, kFiles, kMappings };

enum class QuotaId : uint64_t {};

class QuotaTable;

// Owned by the ingest thread, but the calls on time are thread-safe.
class Quota {
 public:
  static constexpr uint32_t kLongestStride = 1024;

  Quota(QuotaTable& all, QuotaId id) : all_(all), id_(id) {}
  ~Quota();

  QuotaId id() const { return id_; }

  void Charge(Work work, Duration cost, MonoTime now);
  // How long it will be until its work is paid for. Not positive while it is within its share.
  Duration Debt(Work work, MonoTime now) const {
    return time_[static_cast<size_t>(work)].paid_until() - now;
  }
  // One in this many of its samples can be afforded.
  uint32_t Stride(MonoTime now) const;
  // Whether its events are to be handled without a look at /proc or at a file.
  bool IsOverBudget(MonoTime now) const;
  // For one sample or one event.
  IoDeadline NewDeadline() const;
  // For how long one piece of its work may hold up the others.
  Duration max_slice() const;
  // The ingest thread's.
  WorkClock& work_clock() const;

  bool HasRoom(Resource resource, size_t more = 1) const;
  void Adjust(Resource resource, size_t from, size_t to);
  // It counts for as long as anyone keeps it open.
  void AddFile(std::weak_ptr<const void> file);

  void Drop(uint64_t Drops::* count);
  const Drops& drops() const { return drops_; }
  void Note(Excess excess);
  // Sentences on its recent excesses.
  std::vector<std::string> Advice() const;

 private:
  friend class QuotaTable;

  QuotaTable& all_;
  const QuotaId id_;
  // By Work.
  std::array<TimeBudget, 3> time_;
  std::array<size_t, 4> held_{};
  std::vector<std::weak_ptr<const void>> files_;
  Drops drops_;
  std::array<MonoTime, 5> last_excess_{};
};

// An amount of a resource, which counts against a share for as long as this exists.
class QuotaLease {
 public:
  QuotaLease(std::shared_ptr<Quota> quota, Resource resource)
      : quota_(std::move(quota)), resource_(resource) {}
  QuotaLease(const QuotaLease&) = delete;
  QuotaLease& operator=(const QuotaLease&) = delete;
  ~QuotaLease() { Set(0); }

  void Set(size_t amount) { quota_->Adjust(resource_, std::exchange(amount_, amount), amount); }

 private:
  const std::shared_ptr<Quota> quota_;
  const Resource resource_;
  size_t amount_ = 0;
};

// All the shares. It must outlive them. Owned by the ingest thread, which may change nothing here
// while other threads unwind.
class QuotaTable {
 public:
  QuotaTable(const ResourceLimits& limits, const Clock& clock)
      : limits_(limits), work_clock_(clock) {}

  // One that splits off from another starts with its debts.
  std::shared_ptr<Quota> Create(const Quota* origin = nullptr);
  // To be called about once a second.
  void Review(MonoTime now);
  void ForEach(absl::FunctionRef<void(const Quota&)> visit) const;

  const ResourceLimit& limit(Resource resource) const {
    return limits_[static_cast<size_t>(resource)];
  }
  const Drops& drops() const { return drops_; }

 private:
  friend class Quota;

  struct Terms {
    TimeBudget::Terms time;
    Duration max_slice;
  };
  Terms terms() const;

  const ResourceLimits limits_;
  ThreadChecker thread_;
  WorkClock work_clock_;
  std::vector<std::weak_ptr<Quota>> quotas_;
  std::array<size_t, 4> held_{};
  // Those that have a running process.
  size_t running_ = 0;
  size_t debts_ = 0;
  uint64_t last_id_ = 0;
  Drops drops_;
};

}  // namespace profd

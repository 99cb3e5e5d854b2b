#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/patience.h"

// Each series has a share of profd's time and memory. One that wants more gets a rougher profile,
// and the others lose nothing.
namespace profd {

// Each kind has time of its own, so that a storm of forks thins no samples.
enum class Work : uint8_t { kSamples, kEvents, kWaits };

enum class Resource : uint8_t { kProcesses, kFiles, kMappingBytes };

struct ResourceLimit {
  // A share may always have this much, whatever the others hold.
  size_t assured = 0;
  size_t each = 0;
  size_t all = 0;
};
// By Resource.
using ResourceLimits = std::array<ResourceLimit, 3>;
// Processes and files take descriptors.
ResourceLimits LimitsFor(size_t most_descriptors);

// What was given up to keep within a share. See profd.v1.Losses.
struct Drops {
  uint64_t thinned = 0;
  uint64_t over_limit = 0;
  uint64_t process_records = 0;

  bool operator==(const Drops&) const = default;
};

// The ways in which a series can go beyond its share.
enum class Excess : uint8_t { kSampleTime, kEventTime, kProcesses, kFiles, kMappings };

enum class ShareId : uint64_t {};

class Shares;

// Owned by the ingest thread, but the calls on time are thread-safe.
class Share {
 public:
  static constexpr uint32_t kLongestStride = 1024;

  Share(Shares& all, ShareId id) : all_(all), id_(id) {}
  ~Share();

  ShareId id() const { return id_; }

  void Charge(Work work, Duration cost, MonoTime now);
  // How long it will be until its work is paid for. Not positive while it is within its share.
  Duration Debt(Work work, MonoTime now) const {
    return paid_until_[static_cast<size_t>(work)].load(std::memory_order_relaxed) - now;
  }
  // One in this many of its samples can be afforded.
  uint32_t Stride(MonoTime now) const;
  // Whether its events are to be handled without a look at /proc or at a file.
  bool IsInHaste(MonoTime now) const;
  // For one sample or one event.
  Patience NewPatience() const;
  Duration longest_turn() const;

  bool HasRoom(Resource resource, size_t more = 1) const;
  void Adjust(Resource resource, size_t from, size_t to);
  // It counts for as long as anyone keeps it open.
  void AddFile(std::weak_ptr<const void> file);

  void Drop(uint64_t Drops::* count);
  const Drops& drops() const { return drops_; }
  void Note(Excess excess) { last_excess_[static_cast<size_t>(excess)] = Now(); }
  // Sentences on its recent excesses.
  std::vector<std::string> Advice() const;

 private:
  friend class Shares;

  Shares& all_;
  const ShareId id_;
  std::array<std::atomic<MonoTime>, 3> paid_until_{};
  std::array<size_t, 3> held_{};
  std::vector<std::weak_ptr<const void>> files_;
  Drops drops_;
  std::array<MonoTime, 5> last_excess_{};
};

// An amount of a resource, which counts against a share for as long as this exists.
class Claim {
 public:
  Claim(std::shared_ptr<Share> share, Resource resource)
      : share_(std::move(share)), resource_(resource) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { Set(0); }

  void Set(size_t amount) { share_->Adjust(resource_, std::exchange(amount_, amount), amount); }

 private:
  const std::shared_ptr<Share> share_;
  const Resource resource_;
  size_t amount_ = 0;
};

// All the shares. It must outlive them. Owned by the ingest thread, which may change nothing here
// while other threads unwind.
class Shares {
 public:
  explicit Shares(const ResourceLimits& limits) : limits_(limits) {}

  // One that splits off from another starts with its debts.
  std::shared_ptr<Share> Create(const Share* origin = nullptr);
  // To be called about once a second.
  void Review(MonoTime now);
  void ForEach(absl::FunctionRef<void(const Share&)> visit) const;

  const ResourceLimit& limit(Resource resource) const {
    return limits_[static_cast<size_t>(resource)];
  }
  const Drops& drops() const { return drops_; }

 private:
  friend class Share;

  struct Terms {
    // The part of one thread's time.
    double rate;
    // For how long unused time is saved up.
    Duration savings;
    Duration longest_turn;
  };
  Terms terms() const;

  const ResourceLimits limits_;
  std::vector<std::weak_ptr<Share>> shares_;
  std::array<size_t, 3> held_{};
  // Those that have a running process.
  size_t running_ = 0;
  size_t debts_ = 0;
  uint64_t last_id_ = 0;
  Drops drops_;
};

}  // namespace profd

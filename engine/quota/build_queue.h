#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <sys/types.h>

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

namespace profd {

// Lets one profile be built at a time, which bounds the memory and the CPU that fetches take.
// Clients take turns, so however much one asks for, another waits for just one build of it.
// Thread-safe.
class BuildQueue {
 public:
  // A user who reaches only their own processes, or nothing for all the operators together.
  using Client = std::optional<uid_t>;
  // The next one starts when this has gone.
  using Slot = std::shared_ptr<void>;

  // CANCELLED if `cancelled` comes to hold before the turn begins.
  absl::StatusOr<Slot> Await(Client client, absl::FunctionRef<bool()> cancelled);

 private:
  struct Waiter {
    Client client;
    std::condition_variable first_in_line;
  };

  uint64_t RoundForLocked(Client client) const;
  void WakeFirstLocked();

  std::mutex mutex_;
  // By round, and then by arrival. A client has one place in each round.
  std::multimap<uint64_t, Waiter*> line_;
  uint64_t round_ = 0;
  // Those whose turn in that round has begun.
  std::set<Client> served_;
  bool is_taken_ = false;
};

}  // namespace profd

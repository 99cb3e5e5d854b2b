#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "engine/caller.h"

namespace profd {

// Whom a connection or a call counts against.
struct ClientId {
  // Operators are all who reach everything. An address stands in for a user who is not known yet.
  enum class Kind : uint8_t { kOperators, kUser, kAddress };

  static ClientId Of(const Caller& caller) {
    return caller.restricted() ? ClientId{Kind::kUser, caller.restricted_to->user} : ClientId{};
  }

  Kind kind = Kind::kOperators;
  uint64_t number = 0;

  auto operator<=>(const ClientId&) const = default;
};

// How many of something clients may have at once. Nobody else can use up what operators have.
struct ClientLimit {
  const char* what;
  size_t each_user;
  size_t all_users;
  size_t operators;
  const char* remedy;
};

// For gRPC and for HTTP, each on its own. A scraper holds two for each target.
inline constexpr ClientLimit kConnectionLimit = {"open connections", 256, 4096, 4096,
                                                 "Close some, or send several requests over one"};
// From the request until the last byte is sent, over both together.
inline constexpr ClientLimit kFetchLimit = {"fetches in progress", 128, 2048, 2048,
                                            "Wait for one to end, or cancel one"};
inline constexpr ClientLimit kWatchLimit = {"watches", 16, 256, 256,
                                            "End one, such as a `profctl top`"};

// How long a client may stay without a request, or leave an answer unread.
Duration ClientTimeout();

// Counts what each client holds. Thread-safe.
class ClientQuota {
 public:
  // It is given back when its last copy goes, which must be before the quota does.
  using Place = std::shared_ptr<void>;

  explicit ClientQuota(const ClientLimit& limit) : limit_(limit) {}

  // RESOURCE_EXHAUSTED at the limit.
  absl::StatusOr<Place> Take(ClientId client);

 private:
  void GiveBack(ClientId client);

  const ClientLimit limit_;
  std::mutex mutex_;
  std::map<ClientId, size_t> held_;
  size_t held_by_users_ = 0;
};

}  // namespace profd

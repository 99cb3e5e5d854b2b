#include "daemon/access/client_quota.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdlib>

#include "base/units.h"

namespace profd {

Duration ClientTimeout() {
  const char* setting = getenv("PROFD_CLIENT_TIMEOUT");
  const Duration timeout =
      ParseDuration(setting != nullptr ? setting : "").value_or(std::chrono::minutes(2));
  return std::clamp<Duration>(timeout, std::chrono::seconds(1), std::chrono::hours(24));
}

absl::StatusOr<ClientQuota::Place> ClientQuota::Take(ClientId client) {
  const auto refuse = [&](size_t most, const char* whom, const char* remedy) {
    return absl::ResourceExhaustedError(absl::StrCat("too many ", limit_.what, ": the limit is ",
                                                     FormatCount(most), " for ", whom, ". ",
                                                     remedy));
  };
  const bool is_operator = client == ClientId();
  const std::lock_guard lock(mutex_);
  const auto known = held_.find(client);
  const size_t held = known != held_.end() ? known->second : 0;
  if (is_operator) {
    if (held >= limit_.operators) return refuse(held, "all who reach everything", limit_.remedy);
  } else if (held >= limit_.each_user) {
    return refuse(held, "each user", limit_.remedy);
  } else if (held_by_users_ >= limit_.all_users) {
    return refuse(held_by_users_, "all users together", "Try again later, or use sudo");
  }
  ++held_[client];
  held_by_users_ += !is_operator;
  return Place(this, [client](ClientQuota* quota) { quota->GiveBack(client); });
}

void ClientQuota::GiveBack(ClientId client) {
  const std::lock_guard lock(mutex_);
  if (--held_[client] == 0) held_.erase(client);
  held_by_users_ -= client != ClientId();
}

}  // namespace profd

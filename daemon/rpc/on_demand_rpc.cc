#include "daemon/rpc/on_demand_rpc.h"

#include "base/io/target_file.h"
#include "daemon/trim_heap.h"

namespace profd {
namespace {

constexpr Duration kBetweenChecks = std::chrono::seconds(2);
// By then the library has nothing left to wait for.
constexpr Duration kBeforeRelease = std::chrono::seconds(10);

}  // namespace

absl::Status OnDemandRpc::Listen(const TlsOptions& tls) {
  listens_ = !tls.address.empty();
  if (!listens_) return absl::OkStatus();
  ASSIGN_OR_RETURN(server_, RpcServer::Start(api_, tls));
  return absl::OkStatus();
}

absl::Status OnDemandRpc::Serve(ScopedFd connection, const Caller& caller) {
  if (server_ == nullptr) {
    ++unreleased_starts_;
    ASSIGN_OR_RETURN(server_, RpcServer::Start(api_, {}));
    next_check_ = Now() + kBetweenChecks;
  }
  if (!listens_) connections_.push_back({connection.get(), CachedInfo(connection.get()).st_ino});
  server_->Serve(std::move(connection), caller);
  return absl::OkStatus();
}

std::optional<Duration> OnDemandRpc::Tend() {
  if (unreleased_starts_ == 0) return std::nullopt;
  if (const Duration left = next_check_ - Now(); left > Duration()) return left;
  next_check_ = Now() + kBetweenChecks;
  const bool last_is_stopping =
      stopped_.valid() && stopped_.wait_for(Duration()) == std::future_status::timeout;
  if (server_ == nullptr && !last_is_stopping) {
    for (; unreleased_starts_ > 0; --unreleased_starts_) RpcServer::ReleaseLibrary();
    Engine::DropCaches();
    TrimHeap();
    return std::nullopt;
  }
  if (connections_.empty() && !last_is_stopping) {
    // If no thread can be had, it stops on this one.
    stopped_ = std::async(std::launch::async | std::launch::deferred,
                          [server = std::move(server_)]() mutable { server.reset(); });
    next_check_ = Now() + kBeforeRelease;
    return kBeforeRelease;
  }
  std::erase_if(connections_,
                [](const Connection& it) { return CachedInfo(it.fd).st_ino != it.inode; });
  return kBetweenChecks;
}

}  // namespace profd

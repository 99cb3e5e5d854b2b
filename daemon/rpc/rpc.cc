#include "daemon/rpc/rpc.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>

#include <future>
#include <list>

#include "base/io/file.h"
#include "daemon/access/handed_connections.h"
#include "daemon/rpc/rpc_service.h"
#include "daemon/settings/address.h"
#include "daemon/trim_heap.h"
#include "proto/service.grpc.pb.h"

namespace profd {
namespace {

constexpr auto kShutdownGrace = std::chrono::seconds(3);
constexpr auto kLongestHandshake = std::chrono::seconds(10);
constexpr auto kKeepaliveInterval = std::chrono::hours(2);
// Beside fetches and watches: for brief calls, and for the refusals themselves.
constexpr size_t kSpareCalls = 32;
// What gRPC may hold of one user's requests.
constexpr size_t kMaxBufferedPerUser = size_t{64} << 20;
constexpr size_t kMaxIdleServers = 32;
// Connections past the limit that are kept, this briefly, to be told so. Further ones are closed.
constexpr ClientLimit kRefusedLimit = {"refused connections", 16, 256, 16, ""};
constexpr auto kRefusedStay = std::chrono::seconds(3);
constexpr Duration kBetweenChecks = std::chrono::seconds(2);
// By then the library has nothing left to wait for.
constexpr Duration kBeforeRelease = std::chrono::seconds(10);

int Milliseconds(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MutualTls(const TlsOptions& files) {
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  auto& own = tls.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadFile(files.ca));
  ASSIGN_OR_RETURN(own.cert_chain, ReadFile(files.cert));
  ASSIGN_OR_RETURN(own.private_key, ReadFile(files.key));
  return grpc::SslServerCredentials(tls);
}

// gRPC tells a call only the number of its connection's descriptor, which another user's connection
// may have taken over by then. So each kind of caller gets a server of its own.
class CallerServer {
 public:
  CallerServer(Api& api, const Caller& caller, absl::Status refusal = {})
      : service_(api, caller, std::move(refusal)) {}
  ~CallerServer() { Stop(kShutdownGrace); }

  absl::Status Start(const TlsOptions& tls) {
    grpc::ServerBuilder builder;
    int port = 0;
    if (!tls.address.empty()) {
      ASSIGN_OR_RETURN(const auto credentials, MutualTls(tls));
      ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Parse(tls.address));
      builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
      builder.AddListeningPort(address.ToString(), credentials, &port);
      tls_address_ = address.host();
    }
    SetLimits(builder);
    server_ = builder.RegisterService(&service_).BuildAndStart();
    if (server_ == nullptr) {
      if (tls.address.empty()) return absl::InternalError("cannot start the gRPC server");
      return absl::FailedPreconditionError(
          "cannot listen at " + tls.address +
          ". Check that the address is free, and that the --tls files are PEM and belong together");
    }
    if (port != 0) tls_address_ += ":" + std::to_string(port);
    server_->GetHealthCheckService()->SetServingStatus(v1::Profiler::service_full_name(), true);
    return absl::OkStatus();
  }

  void Stop(Duration grace) {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + grace);
    server_.reset();
  }

  void Serve(ScopedFd connection) {
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

  const RpcService& service() const { return service_; }
  const std::string& tls_address() const { return tls_address_; }

 private:
  // These lie beyond profd's own limits, whose refusals say more.
  void SetLimits(grpc::ServerBuilder& builder) const {
    const bool refuses = !service_.refusal().ok();
    const bool is_limited = refuses || service_.caller().restricted();
    const auto most = is_limited ? &ClientLimit::each_user : &ClientLimit::operators;
    const int calls = kSpareCalls + (refuses ? 0 : kFetchLimit.*most + kWatchLimit.*most);
    grpc::ResourceQuota quota;
    if (is_limited) quota.Resize(kMaxBufferedPerUser);
    builder.SetResourceQuota(quota.SetMaxThreads(calls));
    builder.SetMaxReceiveMessageSize(4 * kLargestRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, calls);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                               Milliseconds(kLongestHandshake));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, Milliseconds(ClientTimeout()));
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(kKeepaliveInterval));
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Milliseconds(ClientTimeout()));
    if (!refuses) return;
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, Milliseconds(kRefusedStay));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, 1000);
  }

  RpcService service_;
  std::unique_ptr<grpc::Server> server_;
  std::string tls_address_;
};

}  // namespace

// The servers of all callers.
class RpcServer::Pool {
 public:
  explicit Pool(Api& api) : api_(api), trusted_(api, {}) {}
  // gRPC would wait for ever for a client that does not read.
  ~Pool() {
    const std::future<void> stopped = std::async(std::launch::async, [this] {
      trusted_.Stop(kShutdownGrace);
      others_.clear();
    });
    if (stopped.wait_for(kShutdownGrace) == std::future_status::ready) return;
    served_.BreakAll();
    refused_.BreakAll();
  }

  absl::Status Start(const TlsOptions& tls) { return trusted_.Start(tls); }

  void Serve(ScopedFd connection, const Caller& caller) {
    const absl::Status refusal = served_.Add(connection.get(), caller);
    if (!refusal.ok() && !refused_.Add(connection.get(), caller).ok()) return;
    if (refusal.ok() && !caller.restricted()) return trusted_.Serve(std::move(connection));
    const auto known = std::ranges::find_if(others_, [&](const CallerServer& it) {
      return it.service().caller() == caller && it.service().refusal() == refusal;
    });
    if (known != others_.end()) {
      others_.splice(others_.end(), others_, known);
    } else if (!others_.emplace_back(api_, caller, refusal).Start({}).ok()) {
      return others_.pop_back();
    }
    others_.back().Serve(std::move(connection));
    if (others_.size() > kMaxIdleServers) StopAnIdleServer();
  }

  void ForgetClosed() {
    served_.ForgetClosed();
    refused_.ForgetClosed();
  }

  bool may_have_clients() const { return !served_.empty() || !refused_.empty(); }
  std::string tls_address() const { return trusted_.tls_address(); }

 private:
  void StopAnIdleServer() {
    const auto idle = std::ranges::find_if(others_, [&](const CallerServer& it) {
      const RpcService& service = it.service();
      const HandedConnections& connections = service.refusal().ok() ? served_ : refused_;
      return !service.is_busy() && !connections.MayHaveAny(service.caller());
    });
    if (idle == others_.end()) return;
    idle->Stop(Duration());
    others_.erase(idle);
  }

  Api& api_;
  HandedConnections served_{kConnectionLimit};
  HandedConnections refused_{kRefusedLimit};
  CallerServer trusted_;
  // The one that was connected to last is last.
  std::list<CallerServer> others_;
};

RpcServer::RpcServer(Api& api) : api_(api) {}
RpcServer::~RpcServer() = default;

absl::Status RpcServer::Start(const TlsOptions& tls) {
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // They would log every failed handshake and malformed request, in a form of their own.
  if (getenv("GRPC_VERBOSITY") == nullptr) {
    gpr_set_log_function([](gpr_log_func_args*) {});
    google::protobuf::SetLogHandler(nullptr);
  }
  auto pool = std::make_unique<Pool>(api_);
  RETURN_IF_ERROR(pool->Start(tls));
  pool_ = std::move(pool);
  return absl::OkStatus();
}

absl::Status RpcServer::Listen(const TlsOptions& tls) {
  return tls.address.empty() ? absl::OkStatus() : Start(tls);
}

std::string RpcServer::tls_address() const { return pool_ != nullptr ? pool_->tls_address() : ""; }

absl::Status RpcServer::Serve(ScopedFd connection, const Caller& caller) {
  if (pool_ == nullptr) {
    ++unreleased_starts_;
    RETURN_IF_ERROR(Start({}));
    next_check_ = Now() + kBetweenChecks;
  }
  pool_->Serve(std::move(connection), caller);
  return absl::OkStatus();
}

std::optional<Duration> RpcServer::Tend() {
  if (unreleased_starts_ == 0) return std::nullopt;
  if (const Duration left = next_check_ - Now(); left > Duration()) return left;
  next_check_ = Now() + kBetweenChecks;
  if (stopped_.valid() && stopped_.wait_for(Duration()) == std::future_status::timeout) {
    return kBetweenChecks;
  }
  if (pool_ == nullptr) {
    for (; unreleased_starts_ > 0; --unreleased_starts_) grpc_shutdown();
    Engine::DropCaches();
    TrimHeap();
    return std::nullopt;
  }
  if (pool_->may_have_clients()) {
    pool_->ForgetClosed();
    return kBetweenChecks;
  }
  // If no thread can be had, it stops on this one.
  stopped_ = std::async(std::launch::async | std::launch::deferred,
                        [pool = std::move(pool_)]() mutable { pool.reset(); });
  next_check_ = Now() + kBeforeRelease;
  return kBeforeRelease;
}

}  // namespace profd

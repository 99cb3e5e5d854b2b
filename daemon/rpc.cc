#include "daemon/rpc.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>

#include <list>

#include "base/file.h"
#include "base/text.h"
#include "daemon/settings/address.h"
#include "daemon/trim_heap.h"
#include "profile/chunks.h"
#include "proto/service.grpc.pb.h"

namespace profd {
namespace {

// Well inside the 4 MiB that gRPC clients accept by default.
constexpr size_t kPartBytes = size_t{1} << 20;
constexpr auto kShutdownGrace = std::chrono::seconds(3);
constexpr auto kHandoverLimit = std::chrono::seconds(30);
// For those who reach only their own processes.
constexpr size_t kMostUsers = 32;
constexpr int kMostCallsPerUser = 16;

// The two libraries number their codes alike.
grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), ValidUtf8(ToStd(status.message()))};
}

template <typename Message>
grpc::Status Reply(absl::StatusOr<Message> result, Message* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

// Whoever is at the other end of a streaming call.
template <typename Response>
class Client final : public FetchObserver {
 public:
  Client(const grpc::ServerContext& context, grpc::ServerWriter<Response>& writer)
      : context_(context), writer_(writer) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() override { TrimHeap(); }

  bool cancelled() const override { return context_.IsCancelled(); }

  void Notice(const std::string& sentence, Duration wait) override {
    if constexpr (std::is_same_v<Response, v1::FetchResponse>) {
      Response response;
      response.set_notice(sentence);
      response.set_wait_ns(wait.count());
      writer_.Write(response);
    }
  }

  bool Send(const v1::Profile& profile) {
    return SplitProfileForWire(profile, kPartBytes, [&](v1::Profile&& part) {
      Response response;
      *response.mutable_part() = std::move(part);
      return writer_.Write(response);
    });
  }

 private:
  const grpc::ServerContext& context_;
  grpc::ServerWriter<Response>& writer_;
};

class Service final : public v1::Profiler::Service {
 public:
  Service(Profiler& profiler, const Caller& caller) : profiler_(profiler), caller_(caller) {}

  grpc::Status Fetch(grpc::ServerContext* context, const v1::FetchRequest* request,
                     grpc::ServerWriter<v1::FetchResponse>* writer) override {
    Client client(*context, *writer);
    const absl::StatusOr<v1::Profile> profile = profiler_.Fetch(*request, caller_, client);
    if (!profile.ok()) return ToGrpc(profile.status());
    return client.Send(*profile) ? grpc::Status::OK : grpc::Status::CANCELLED;
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override {
    Client client(*context, *writer);
    v1::WatchResponse end;
    end.set_complete(true);
    return ToGrpc(profiler_.Watch(*request, caller_, client, [&](const v1::Profile& profile) {
      return client.Send(profile) && writer->Write(end);
    }));
  }

  grpc::Status GetStatus(grpc::ServerContext* /*context*/, const v1::GetStatusRequest* /*request*/,
                         v1::GetStatusResponse* response) override {
    *response = profiler_.Status(caller_);
    return grpc::Status::OK;
  }

  grpc::Status GetStacks(grpc::ServerContext* /*context*/, const v1::GetStacksRequest* request,
                         v1::GetStacksResponse* response) override {
    return Reply(profiler_.Stacks(*request, caller_), response);
  }

  grpc::Status Attach(grpc::ServerContext* /*context*/, const v1::AttachRequest* request,
                      v1::AttachResponse* response) override {
    return Reply(profiler_.Attach(request->pid(), caller_), response);
  }

  grpc::Status Detach(grpc::ServerContext* /*context*/, const v1::DetachRequest* request,
                      v1::DetachResponse* /*response*/) override {
    return ToGrpc(profiler_.Detach(request->pid(), caller_));
  }

  grpc::Status Clear(grpc::ServerContext* /*context*/, const v1::ClearRequest* /*request*/,
                     v1::ClearResponse* response) override {
    return Reply(profiler_.Clear(caller_), response);
  }

  grpc::Status Set(grpc::ServerContext* /*context*/, const v1::SetRequest* request,
                   v1::SetResponse* response) override {
    return Reply(profiler_.Set(*request, caller_), response);
  }

 private:
  Profiler& profiler_;
  const Caller caller_;
};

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
  CallerServer(Profiler& profiler, const Caller& caller)
      : caller_(caller), service_(profiler, caller) {}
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
    if (caller_.restricted()) {
      builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostCallsPerUser));
    }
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

  const Caller& caller() const { return caller_; }
  const std::string& tls_address() const { return tls_address_; }

 private:
  const Caller caller_;
  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::string tls_address_;
};

class Server final : public RpcServer {
 public:
  explicit Server(Profiler& profiler) : profiler_(profiler), trusted_(profiler, {}) {}

  absl::Status Start(const TlsOptions& tls) { return trusted_.Start(tls); }

  void Serve(ScopedFd connection, const Caller& caller) override {
    if (!caller.restricted()) return trusted_.Serve(std::move(connection));
    const auto known = std::ranges::find(restricted_, caller, &CallerServer::caller);
    if (known != restricted_.end()) {
      restricted_.splice(restricted_.end(), restricted_, known);
    } else if (!restricted_.emplace_back(profiler_, caller).Start({}).ok()) {
      return restricted_.pop_back();
    }
    restricted_.back().Serve(std::move(connection));
    if (restricted_.size() <= kMostUsers) return;
    restricted_.front().Stop(Duration());
    restricted_.pop_front();
  }

  std::string tls_address() const override { return trusted_.tls_address(); }

 private:
  Profiler& profiler_;
  CallerServer trusted_;
  // The one that connected last is last.
  std::list<CallerServer> restricted_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Profiler& profiler,
                                                            const TlsOptions& tls) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // It would log every failed handshake, in a form of its own.
  if (getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  auto server = std::make_unique<Server>(profiler);
  RETURN_IF_ERROR(server->Start(tls));
  return server;
}

absl::StatusOr<v1::AttachResponse> AttachThrough(ScopedFd connection, pid_t pid) {
  const auto daemon =
      v1::Profiler::NewStub(grpc::CreateInsecureChannelFromFd("profd", connection.Release()));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kHandoverLimit);
  v1::AttachRequest request;
  request.set_pid(pid);
  v1::AttachResponse response;
  const grpc::Status status = daemon->Attach(&context, request, &response);
  if (status.ok()) return response;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

}  // namespace profd

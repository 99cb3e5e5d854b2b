#include "daemon/rpc.h"

#include <gperftools/malloc_extension.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>

#include "base/text.h"
#include "profile/chunks.h"
#include "proto/service.grpc.pb.h"

namespace profd {
namespace {

// Well inside the 4 MiB that gRPC clients accept by default.
constexpr size_t kPartBytes = size_t{1} << 20;
constexpr auto kShutdownGrace = std::chrono::seconds(3);
constexpr auto kHandoverLimit = std::chrono::seconds(30);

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

class Client final : public FetchObserver {
 public:
  Client(const grpc::ServerContext& context, grpc::ServerWriter<v1::FetchResponse>& writer)
      : context_(context), writer_(writer) {}

  bool cancelled() const override { return context_.IsCancelled(); }

  void Notice(const std::string& sentence, Duration wait) override {
    v1::FetchResponse response;
    response.set_notice(sentence);
    response.set_wait_ns(wait.count());
    writer_.Write(response);
  }

 private:
  const grpc::ServerContext& context_;
  grpc::ServerWriter<v1::FetchResponse>& writer_;
};

class Service final : public v1::Profiler::Service {
 public:
  explicit Service(Profiler& profiler) : profiler_(profiler) {}

  grpc::Status Fetch(grpc::ServerContext* context, const v1::FetchRequest* request,
                     grpc::ServerWriter<v1::FetchResponse>* writer) override {
    const absl::Status status = Stream(*context, *request, *writer);
    // A fetch needs far more memory than sampling does, and the allocator would keep it.
    MallocExtension::instance()->ReleaseFreeMemory();
    return ToGrpc(status);
  }

  grpc::Status GetStatus(grpc::ServerContext* /*context*/, const v1::GetStatusRequest* /*request*/,
                         v1::GetStatusResponse* response) override {
    *response = profiler_.Status();
    return grpc::Status::OK;
  }

  grpc::Status GetStacks(grpc::ServerContext* /*context*/, const v1::GetStacksRequest* request,
                         v1::GetStacksResponse* response) override {
    return Reply(profiler_.Stacks(*request), response);
  }

  grpc::Status Attach(grpc::ServerContext* /*context*/, const v1::AttachRequest* request,
                      v1::AttachResponse* response) override {
    return Reply(profiler_.Attach(request->pid()), response);
  }

  grpc::Status Detach(grpc::ServerContext* /*context*/, const v1::DetachRequest* request,
                      v1::DetachResponse* /*response*/) override {
    return ToGrpc(profiler_.Detach(request->pid()));
  }

  grpc::Status Clear(grpc::ServerContext* /*context*/, const v1::ClearRequest* /*request*/,
                     v1::ClearResponse* response) override {
    response->set_samples_dropped(profiler_.Clear());
    return grpc::Status::OK;
  }

  grpc::Status Set(grpc::ServerContext* /*context*/, const v1::SetRequest* request,
                   v1::SetResponse* response) override {
    return Reply(profiler_.Set(*request), response);
  }

 private:
  absl::Status Stream(const grpc::ServerContext& context, const v1::FetchRequest& request,
                      grpc::ServerWriter<v1::FetchResponse>& writer) {
    Client client(context, writer);
    ASSIGN_OR_RETURN(const v1::Profile profile, profiler_.Fetch(request, client));
    const bool sent = SplitProfile(profile, kPartBytes, [&](v1::Profile&& part) {
      v1::FetchResponse response;
      *response.mutable_part() = std::move(part);
      return writer.Write(response);
    });
    return sent ? absl::OkStatus() : absl::CancelledError("the client has gone");
  }

  Profiler& profiler_;
};

class Server final : public RpcServer {
 public:
  explicit Server(Profiler& profiler) : service_(profiler) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    server_ = builder.RegisterService(&service_).BuildAndStart();
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->SetServingStatus(v1::Profiler::service_full_name(), true);
  }

  ~Server() override {
    if (started()) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  bool started() const { return server_ != nullptr; }

  void Serve(ScopedFd connection) override {
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

 private:
  Service service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Profiler& profiler) {
  auto server = std::make_unique<Server>(profiler);
  if (!server->started()) return absl::InternalError("cannot start the gRPC server");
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

#include "cli/client/fake_daemon.h"

#include <grpc/grpc.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include "profile/chunks.h"
#include "profile/view/view.h"
#include "proto/service.grpc.pb.h"

namespace profd::testing {

class FakeDaemon::Server : public v1::Profiler::Service {
 public:
  Server(const std::string& socket, State& state)
      : state_(state),
        server_(grpc::ServerBuilder()
                    .AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials())
                    .RegisterService(this)
                    .BuildAndStart()) {}

  grpc::Status Fetch(grpc::ServerContext* /*context*/, const v1::FetchRequest* request,
                     grpc::ServerWriter<v1::FetchResponse>* writer) override {
    state_.fetch = *request;
    v1::FetchResponse first;
    first.set_notice(state_.notice);
    writer->Write(first);
    absl::StatusOr<v1::Profile> view = BuildView(state_.base, request->filter(), request->shape());
    if (!view.ok()) return {grpc::NOT_FOUND, std::string(view.status().message())};
    state_.before_sending(*view);
    SplitProfileForWire(*view, 200, [&](v1::Profile&& part) {
      v1::FetchResponse response;
      *response.mutable_part() = std::move(part);
      return writer->Write(response);
    });
    return {};
  }

  grpc::Status GetStatus(grpc::ServerContext* /*context*/, const v1::GetStatusRequest* /*request*/,
                         v1::GetStatusResponse* response) override {
    *response = state_.status;
    return {};
  }

  grpc::Status Attach(grpc::ServerContext* /*context*/, const v1::AttachRequest* request,
                      v1::AttachResponse* response) override {
    response->mutable_target()->set_pid(request->pid());
    response->mutable_target()->set_name("app\x1b");
    return {};
  }

  grpc::Status Detach(grpc::ServerContext* /*context*/, const v1::DetachRequest* request,
                      v1::DetachResponse* /*response*/) override {
    return {grpc::NOT_FOUND, "pid " + std::to_string(request->pid()) + " is not attached"};
  }

  grpc::Status Set(grpc::ServerContext* /*context*/, const v1::SetRequest* request,
                   v1::SetResponse* response) override {
    state_.set = *request;
    if (request->native_alloc()) response->add_notes("pid 7 is linked statically.");
    response->mutable_settings()->set_period_ns(request->period_ns());
    return {};
  }

 private:
  State& state_;
  std::unique_ptr<grpc::Server> server_;
};

FakeDaemon::FakeDaemon(const std::string& socket, State& state)
    : server_(std::make_unique<Server>(socket, state)) {
  // Never undone: after a write that had to wait, shutting gRPC down can take 10 s.
  grpc_init();
}

FakeDaemon::~FakeDaemon() = default;

}  // namespace profd::testing

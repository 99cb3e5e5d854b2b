#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>

#include "daemon/api.h"
#include "proto/service.grpc.pb.h"

namespace profd {

// Answers the API's calls, each as one from `caller`. gRPC calls it from many threads at once.
class RpcService final : public v1::Profiler::Service {
 public:
  // With a `refusal`, that is the answer to every call.
  RpcService(Api& api, const Caller& caller, absl::Status refusal)
      : api_(api), caller_(caller), refusal_(std::move(refusal)) {}

  const Caller& caller() const { return caller_; }
  const absl::Status& refusal() const { return refusal_; }
  bool is_busy() const { return calls_ > 0; }

  grpc::Status Fetch(grpc::ServerContext* context, const v1::FetchRequest* request,
                     grpc::ServerWriter<v1::FetchResponse>* writer) override;
  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override;
  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override;
  grpc::Status GetStacks(grpc::ServerContext* context, const v1::GetStacksRequest* request,
                         v1::GetStacksResponse* response) override;
  grpc::Status Attach(grpc::ServerContext* context, const v1::AttachRequest* request,
                      v1::AttachResponse* response) override;
  grpc::Status Detach(grpc::ServerContext* context, const v1::DetachRequest* request,
                      v1::DetachResponse* response) override;
  grpc::Status Clear(grpc::ServerContext* context, const v1::ClearRequest* request,
                     v1::ClearResponse* response) override;
  grpc::Status Set(grpc::ServerContext* context, const v1::SetRequest* request,
                   v1::SetResponse* response) override;

 private:
  grpc::Status Answer(const google::protobuf::Message& request,
                      absl::FunctionRef<absl::Status()> call);

  Api& api_;
  const Caller caller_;
  const absl::Status refusal_;
  std::atomic<int> calls_ = 0;
};

}  // namespace profd

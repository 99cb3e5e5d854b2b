#include "tests/support/rpc_client.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>

#include <stdexcept>

#include "proto/service.grpc.pb.h"

namespace profd::testing {
namespace {

std::shared_ptr<grpc::Channel> Connect(const std::string& socket) {
  return grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials());
}

void Check(const grpc::Status& status) {
  if (!status.ok()) throw std::runtime_error("the call failed: " + status.error_message());
}

}  // namespace

std::vector<v1::Profile> FetchParts(const std::string& socket, const v1::FetchRequest& request) {
  const auto stub = v1::Profiler::NewStub(Connect(socket));
  grpc::ClientContext context;
  const auto stream = stub->Fetch(&context, request);
  std::vector<v1::Profile> parts;
  for (v1::FetchResponse response; stream->Read(&response);) {
    parts.push_back(std::move(*response.mutable_part()));
  }
  Check(stream->Finish());
  return parts;
}

std::string CallRaw(const std::string& socket, const std::string& method,
                    const std::string& request) {
  // A message with no fields of its own carries any bytes, as unknown fields.
  v1::ClearRequest sent;
  v1::ClearRequest received;
  sent.ParseFromString(request);
  grpc::ClientContext context;
  const grpc::internal::RpcMethod call(method.c_str(), grpc::internal::RpcMethod::NORMAL_RPC);
  Check(grpc::internal::BlockingUnaryCall(Connect(socket).get(), call, &context, sent, &received));
  return received.SerializeAsString();
}

}  // namespace profd::testing

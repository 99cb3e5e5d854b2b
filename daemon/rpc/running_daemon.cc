#include "daemon/rpc/running_daemon.h"

#include <absl/functional/function_ref.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/support/channel_arguments.h>

#include "base/io/unix_socket.h"
#include "profile/validate.h"
#include "proto/service.grpc.pb.h"

namespace profd {
namespace {

using Stub = v1::Profiler::Stub;

constexpr std::chrono::seconds kLongestCall(30);
constexpr std::chrono::minutes kLongestFetch(5);

absl::Status Call(const std::string& socket, std::chrono::seconds limit,
                  absl::FunctionRef<grpc::Status(Stub&, grpc::ClientContext*)> call) {
  ASSIGN_OR_RETURN(ScopedFd connection, ConnectToDaemon(socket));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  Stub stub(grpc::CreateCustomInsecureChannelFromFd("profd", connection.Release(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + limit);
  const grpc::Status status = call(stub, &context);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace

absl::StatusOr<v1::GetStatusResponse> RunningDaemon::Status() const {
  v1::GetStatusResponse response;
  RETURN_IF_ERROR(Call(socket_, kLongestCall, [&](Stub& daemon, grpc::ClientContext* context) {
    return daemon.GetStatus(context, {}, &response);
  }));
  return response;
}

absl::StatusOr<v1::AttachResponse> RunningDaemon::Attach(pid_t pid, bool no_children) const {
  v1::AttachRequest request;
  request.set_no_children(no_children);
  request.set_pid(pid);
  v1::AttachResponse response;
  RETURN_IF_ERROR(Call(socket_, kLongestCall, [&](Stub& daemon, grpc::ClientContext* context) {
    return daemon.Attach(context, request, &response);
  }));
  return response;
}

absl::StatusOr<v1::Profile> RunningDaemon::Fetch(const v1::FetchRequest& request) const {
  v1::Profile profile;
  RETURN_IF_ERROR(Call(socket_, kLongestFetch, [&](Stub& daemon, grpc::ClientContext* context) {
    const auto reader = daemon.Fetch(context, request);
    for (v1::FetchResponse response; reader->Read(&response);) profile.MergeFrom(response.part());
    return reader->Finish();
  }));
  RETURN_IF_ERROR(ValidateView(profile));
  return profile;
}

}  // namespace profd

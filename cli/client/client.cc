#include "cli/client/client.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <thread>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "base/repeating_task.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/validate.h"
#include "proto/service.grpc.pb.h"

namespace profd {
namespace {

using Stub = v1::Profiler::Stub;

// For a daemon that answers health checks but never finishes. A fetch may download debug files.
constexpr Duration kLongestCall = std::chrono::minutes(1);
constexpr Duration kLongestFetch = std::chrono::minutes(15);
constexpr Duration kLongestWatch = std::chrono::years(3);
constexpr Duration kBetweenTries = std::chrono::milliseconds(10);

void SetTimeout(Duration timeout, grpc::ClientContext& context) {
  context.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                    gpr_time_from_nanos(timeout.count(), GPR_TIMESPAN)));
}

// The daemon's errors may take two lines, and may quote a target.
std::string PrintableLines(const std::string& text) {
  const size_t end = text.find('\n');
  if (end == std::string::npos) return Printable(text);
  return Printable(text.substr(0, end)) + "\n" + Printable(text.substr(end + 1));
}

// A column that grows as its parts arrive takes twice the fresh memory, which costs more than
// parsing it. Room that is never written costs nothing.
void ReserveUsualTrie(const v1::Shape& shape, v1::Profile& profile) {
  constexpr int kRows = 1 << 21;
  if (shape.tries_size() != 1 || shape.tries(0) != v1::Shape::INCLUSIVE_FUNCTION) return;
  v1::Trie& trie = *profile.mutable_inclusive_function_trie();
  trie.mutable_index()->Reserve(kRows);
  trie.mutable_child_count()->Reserve(kRows);
  trie.mutable_count()->Reserve(kRows);
  trie.mutable_weight()->Reserve(kRows);
}

class GrpcClient final : public Client {
 public:
  GrpcClient(std::string path, std::shared_ptr<grpc::Channel> channel, Duration timeout)
      : path_(std::move(path)),
        timeout_(timeout),
        channel_(std::move(channel)),
        stub_(v1::Profiler::NewStub(channel_)) {}

  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request,
                                    const NoticeHandler& on_notice) override {
    // Each message is parsed on top of the last, which joins the parts without copying them.
    v1::FetchResponse all;
    ReserveUsualTrie(request.shape(), *all.mutable_part());
    bool is_sound = true;
    RETURN_IF_ERROR(Watched(Duration(request.duration_ns()) + kLongestFetch, [&](auto& context) {
      const auto reader = StartRawFetch(request, context);
      for (grpc::ByteBuffer bytes; reader->Read(&bytes);) {
        grpc::ProtoBufferReader stream(&bytes);
        is_sound &= all.MergeFromBoundedZeroCopyStream(&stream, static_cast<int>(bytes.Length()));
        if (!all.notice().empty()) on_notice(PrintableLines(all.notice()), Duration(all.wait_ns()));
        all.clear_notice();
        all.clear_wait_ns();
      }
      return reader->Finish();
    }));
    if (!is_sound) return absl::InvalidArgumentError("the profile is malformed: it does not parse");
    RETURN_IF_ERROR(ValidateView(all.part()));
    return std::move(*all.mutable_part());
  }

  absl::Status Watch(const v1::WatchRequest& request, const std::stop_token& stop,
                     const std::function<void(v1::Profile)>& on_profile) override {
    absl::Status valid;
    const absl::Status status = Watched(kLongestWatch, [&](auto& context) {
      const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
      const auto reader = stub_->Watch(&context, request);
      v1::Profile profile;
      for (v1::WatchResponse response; valid.ok() && reader->Read(&response);) {
        profile.MergeFrom(response.part());
        if (!response.complete()) continue;
        valid = ValidateView(profile);
        if (valid.ok()) on_profile(std::exchange(profile, {}));
      }
      if (!valid.ok()) context.TryCancel();
      return reader->Finish();
    });
    return !valid.ok() || stop.stop_requested() ? valid : status;
  }

  absl::StatusOr<v1::GetStatusResponse> GetStatus() override { return Call(&Stub::GetStatus, {}); }

  absl::StatusOr<v1::GetStacksResponse> GetStacks(const v1::GetStacksRequest& request) override {
    return Call(&Stub::GetStacks, request);
  }

  absl::StatusOr<v1::AttachResponse> Attach(int32_t pid, bool no_children) override {
    v1::AttachRequest request;
    request.set_no_children(no_children);
    request.set_pid(pid);
    return Call(&Stub::Attach, request);
  }

  absl::Status Detach(int32_t pid) override {
    v1::DetachRequest request;
    request.set_pid(pid);
    return Call(&Stub::Detach, request).status();
  }

  absl::StatusOr<v1::ClearResponse> Clear() override { return Call(&Stub::Clear, {}); }

  absl::StatusOr<v1::SetResponse> Set(const v1::SetRequest& request) override {
    return Call(&Stub::Set, request);
  }

  grpc::Status CheckHealth() {
    grpc::ClientContext context;
    SetTimeout(timeout_, context);
    grpc::CompletionQueue queue;
    const grpc::Slice empty;
    const auto call = grpc::GenericStub(channel_).PrepareUnaryCall(
        &context, "/grpc.health.v1.Health/Check", grpc::ByteBuffer(&empty, 1), &queue);
    grpc::ByteBuffer response;
    grpc::Status status;
    call->StartCall();
    call->Finish(&response, &status, this);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    return status;
  }

 private:
  std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> StartRawFetch(
      const v1::FetchRequest& request, grpc::ClientContext& context) {
    const grpc::internal::RpcMethod method("/profd.v1.Profiler/Fetch",
                                           grpc::internal::RpcMethod::SERVER_STREAMING);
    return std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>>(
        grpc::internal::ClientReaderFactory<grpc::ByteBuffer>::Create(channel_.get(), method,
                                                                      &context, request));
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    Response response;
    RETURN_IF_ERROR(Watched(kLongestCall, [&](auto& context) {
      return (*stub_.*method)(&context, request, &response);
    }));
    return response;
  }

  absl::Status Watched(Duration timeout,
                       const std::function<grpc::Status(grpc::ClientContext&)>& call) {
    grpc::ClientContext context;
    SetTimeout(timeout, context);
    std::atomic<bool> silent = false;
    const RepeatingTask watchdog("profctl-watch", timeout_ / 4, [&] {
      // Any answer will do, even an error.
      if (silent || CheckHealth().error_code() != grpc::DEADLINE_EXCEEDED) return;
      silent = true;
      context.TryCancel();
    });
    const grpc::Status status = call(context);
    if (status.ok()) return {};
    if (silent) return Hung(timeout_);
    return status.error_code() == grpc::DEADLINE_EXCEEDED ? Hung(timeout) : Explain(status);
  }

  absl::Status Hung(Duration waited) const {
    return absl::DeadlineExceededError("the daemon at " + path_ + " has not answered for " +
                                       FormatDuration(waited) +
                                       ". If it is stopped, resume it; otherwise restart it");
  }

  absl::Status Explain(const grpc::Status& status) const {
    if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
      return absl::UnavailableError("the daemon at " + path_ +
                                    " went away before it answered. See its log, and if it has "
                                    "ended, start it again with `profd --pid PID`");
    }
    if (status.error_code() == grpc::UNIMPLEMENTED && status.error_message().empty()) {
      return absl::UnimplementedError("the daemon at " + path_ +
                                      " does not know this command. Use profd and profctl of the "
                                      "same version");
    }
    return {static_cast<absl::StatusCode>(status.error_code()),
            PrintableLines(status.error_message())};
  }

  std::string path_;
  Duration timeout_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stub> stub_;
};

absl::StatusOr<std::unique_ptr<Client>> ConnectOverTls(const Endpoint& daemon,
                                                       grpc::ChannelArguments arguments,
                                                       Duration timeout) {
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadFile(daemon.tls_ca));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadFile(daemon.tls_cert));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadFile(daemon.tls_key));
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const std::string address = Printable(daemon.address);
  auto client = std::make_unique<GrpcClient>(
      address, grpc::CreateCustomChannel(daemon.address, grpc::SslCredentials(tls), arguments),
      timeout);
  if (client->CheckHealth().ok()) return client;
  return absl::UnavailableError(
      "cannot connect to " + address +
      ". Check that profd has --listen there, that its certificate names this host, and that each "
      "side's --tls-ca signed the other's certificate");
}

absl::StatusOr<std::unique_ptr<Client>> ConnectLocally(const Endpoint& daemon,
                                                       const grpc::ChannelArguments& arguments,
                                                       Duration timeout) {
  absl::Status error;
  for (const std::string& path :
       daemon.socket.empty() ? SocketSearchPaths() : std::vector{daemon.socket}) {
    absl::StatusOr<ScopedFd> connection = ConnectToDaemon(path);
    if (connection.ok()) {
      return std::make_unique<GrpcClient>(
          Printable(path),
          grpc::CreateCustomInsecureChannelFromFd("profd", connection->Release(), arguments),
          timeout);
    }
    // A socket that is there but unusable says more than one that is not there.
    if (error.ok() || (absl::IsNotFound(error) && !absl::IsNotFound(connection.status()))) {
      error = connection.status();
    }
  }
  return error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const Endpoint& daemon, Duration timeout) {
  // Its log would repeat, less clearly, what the errors here say.
  if (getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  if (!daemon.address.empty()) return ConnectOverTls(daemon, arguments, timeout);
  for (const MonoTime deadline = Now() + daemon.wait_for_start;;) {
    absl::StatusOr<std::unique_ptr<Client>> client = ConnectLocally(daemon, arguments, timeout);
    const bool is_absent =
        absl::IsNotFound(client.status()) || absl::IsUnavailable(client.status());
    if (!is_absent || Now() >= deadline) return client;
    std::this_thread::sleep_for(kBetweenTries);
  }
}

}  // namespace profd

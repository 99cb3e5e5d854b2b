#include "daemon/rpc/rpc_service.h"

#include <absl/strings/numbers.h>
#include <grpcpp/alarm.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/log.h"
#include "daemon/trim_heap.h"
#include "profile/chunks.h"

namespace profd {
namespace {

// Well inside the 4 MiB that gRPC clients accept by default.
constexpr size_t kPartBytes = size_t{1} << 20;
// An error travels in metadata, of which clients accept 8 KiB. A byte may take three there.
constexpr size_t kLongestErrorBytes = 2000;

// The two libraries number their codes alike.
grpc::Status ToGrpc(const absl::Status& status) {
  std::string message = ValidUtf8(ToStd(status.message()));
  if (message.size() > kLongestErrorBytes) {
    // The remedy is at the end.
    constexpr size_t kHalf = kLongestErrorBytes / 2;
    message = ValidUtf8(message.substr(0, kHalf) + "…" + message.substr(message.size() - kHalf));
  }
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

// UNIMPLEMENTED if it has a field, at any depth, that only a later daemon knows.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the requests' types nest.
absl::Status CheckFieldsAreKnown(const google::protobuf::Message& request) {
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(request); !unknown.empty()) {
    return absl::UnimplementedError(absl::StrCat("this daemon has no field ",
                                                 unknown.field(0).number(), " in ",
                                                 request.GetTypeName(), ". Upgrade it"));
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    RETURN_IF_ERROR(CheckFieldsAreKnown(reflection.GetMessage(request, field)));
  }
  return {};
}

template <typename Message>
absl::Status Reply(absl::StatusOr<Message> result, Message* response) {
  ASSIGN_OR_RETURN(*response, std::move(result));
  return {};
}

// gRPC finishes no cancellation while a write to the socket is pending. Over TCP, its keepalive
// ends such a connection. The descriptor may have been used again, but hardly by another that is
// full.
void Drop(const grpc::ServerContext& context) {
  Warn("dropped a client that read nothing for " + FormatDuration(ClientTimeout()));
  const std::string peer = context.peer();
  int number = -1;
  if (peer.starts_with("fd:") && absl::SimpleAtoi(peer.substr(3), &number)) {
    pollfd state{.fd = number, .events = POLLOUT};
    if (poll(&state, 1, 0) == 0) shutdown(number, SHUT_RDWR);
  }
  context.TryCancel();
}

// Drops a client that leaves a write waiting, since that holds a thread and a profile.
class WriteDeadline {
 public:
  explicit WriteDeadline(const grpc::ServerContext& context) {
    const gpr_timespec timeout = gpr_time_from_nanos(ClientTimeout().count(), GPR_TIMESPAN);
    alarm_.Set(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), timeout),
               [&context, write = write_](bool expired) {
                 const std::lock_guard lock(write->mutex);
                 if (expired && write->is_pending) Drop(context);
               });
  }
  ~WriteDeadline() {
    const std::lock_guard lock(write_->mutex);
    write_->is_pending = false;
  }

 private:
  // The alarm may still call back after the write, and the call, have ended.
  struct Write {
    std::mutex mutex;
    bool is_pending = true;
  };

  const std::shared_ptr<Write> write_ = std::make_shared<Write>();
  grpc::Alarm alarm_;
};

// Whoever is at the other end of a call.
class Client : public FetchObserver {
 public:
  explicit Client(const grpc::ServerContext& context) : context_(context) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() override { TrimHeap(); }

  bool cancelled() const override { return context_.IsCancelled(); }

 protected:
  const grpc::ServerContext& context() const { return context_; }

 private:
  const grpc::ServerContext& context_;
};

template <typename Response>
class StreamClient final : public Client {
 public:
  StreamClient(const grpc::ServerContext& context, grpc::ServerWriter<Response>& writer)
      : Client(context), writer_(writer) {}

  bool only_forwards() const override { return true; }

  void Notice(const std::string& sentence, Duration wait) override {
    if constexpr (std::is_same_v<Response, v1::FetchResponse>) {
      Response response;
      response.set_notice(sentence);
      response.set_wait_ns(wait.count());
      Write(response);
    }
  }

  bool Write(const Response& response) {
    const WriteDeadline deadline(context());
    return writer_.Write(response);
  }

  bool Send(const v1::Profile& profile) {
    return SplitProfileForWire(profile, kPartBytes, [&](v1::Profile&& part) {
      Response response;
      *response.mutable_part() = std::move(part);
      return Write(response);
    });
  }

 private:
  grpc::ServerWriter<Response>& writer_;
};

}  // namespace

grpc::Status RpcService::Fetch(grpc::ServerContext* context, const v1::FetchRequest* request,
                               grpc::ServerWriter<v1::FetchResponse>* writer) {
  return Answer(*request, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto place, api_.fetches.Take(ClientId::Of(caller_)));
    StreamClient client(*context, *writer);
    ASSIGN_OR_RETURN(const v1::Profile profile, api_.engine.Fetch(*request, caller_, client));
    return client.Send(profile) ? absl::OkStatus() : absl::CancelledError();
  });
}

grpc::Status RpcService::Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                               grpc::ServerWriter<v1::WatchResponse>* writer) {
  return Answer(*request, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto place, api_.watches.Take(ClientId::Of(caller_)));
    StreamClient client(*context, *writer);
    v1::WatchResponse end;
    end.set_complete(true);
    return api_.engine.Watch(*request, caller_, client, [&](const v1::Profile& profile) {
      return client.Send(profile) && client.Write(end);
    });
  });
}

grpc::Status RpcService::GetStatus(grpc::ServerContext* /*context*/,
                                   const v1::GetStatusRequest* request,
                                   v1::GetStatusResponse* response) {
  return Answer(*request, [&] { return Reply({api_.engine.Status(caller_)}, response); });
}

grpc::Status RpcService::GetStacks(grpc::ServerContext* context,
                                   const v1::GetStacksRequest* request,
                                   v1::GetStacksResponse* response) {
  return Answer(*request, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto place, api_.fetches.Take(ClientId::Of(caller_)));
    return Reply(api_.engine.Stacks(*request, caller_, Client(*context)), response);
  });
}

grpc::Status RpcService::Attach(grpc::ServerContext* /*context*/, const v1::AttachRequest* request,
                                v1::AttachResponse* response) {
  return Answer(*request, [&] { return Reply(api_.engine.Attach(*request, caller_), response); });
}

grpc::Status RpcService::Detach(grpc::ServerContext* /*context*/, const v1::DetachRequest* request,
                                v1::DetachResponse* /*response*/) {
  return Answer(*request, [&] { return api_.engine.Detach(request->pid(), caller_); });
}

grpc::Status RpcService::Clear(grpc::ServerContext* /*context*/, const v1::ClearRequest* request,
                               v1::ClearResponse* response) {
  return Answer(*request, [&] { return Reply(api_.engine.Clear(caller_), response); });
}

grpc::Status RpcService::Set(grpc::ServerContext* /*context*/, const v1::SetRequest* request,
                             v1::SetResponse* response) {
  return Answer(*request, [&] { return Reply(api_.engine.Set(*request, caller_), response); });
}

grpc::Status RpcService::Answer(const google::protobuf::Message& request,
                                absl::FunctionRef<absl::Status()> call) {
  ++calls_;
  absl::Status status = refusal_;
  status.Update(CheckFieldsAreKnown(request));
  if (status.ok()) status = call();
  --calls_;
  return ToGrpc(status);
}

}  // namespace profd

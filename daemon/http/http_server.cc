#include "daemon/http/http_server.h"

#include <absl/strings/str_cat.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/access/peer.h"
#include "daemon/http/routes.h"
#include "daemon/trim_heap.h"

namespace profd {
namespace {

// With room for those that are being refused.
constexpr unsigned kMaxConnections = kConnectionLimit.all_users + kConnectionLimit.operators + 256;

class Client final : public FetchObserver {
 public:
  explicit Client(int connection) : connection_(connection) {}

  bool cancelled() const override {
    pollfd state{.fd = connection_, .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
  }

 private:
  int connection_;
};

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

HttpRequest ReadRequest(MHD_Connection* connection, const char* path) {
  const auto header = [&](const char* name) {
    const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return std::string(value != nullptr ? value : "");
  };
  HttpRequest request{.path = path,
                      .host = header(MHD_HTTP_HEADER_HOST),
                      .authorization = header(MHD_HTTP_HEADER_AUTHORIZATION),
                      .connection = SocketOf(connection)};
  const auto add = [](void* into, MHD_ValueKind, const char* key, const char* value) {
    static_cast<HttpRequest*>(into)->parameters.emplace(key, value != nullptr ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &request);
  return request;
}

MHD_Result Send(MHD_Connection* connection, HttpResponse answer) {
  // The message owns it from here on.
  auto* response = new HttpResponse(std::move(answer));
  const auto release = [](void* owned) {
    delete static_cast<HttpResponse*>(owned);
    TrimHeap();
  };
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> message(
      MHD_create_response_from_buffer_with_free_callback_cls(
          response->body.size(), response->body.data(), release, response),
      MHD_destroy_response);
  if (message == nullptr) {
    release(response);
    return MHD_NO;
  }
  response->headers.insert({{"Content-Type", response->content_type},
                            {"Cache-Control", "no-store"},
                            {"X-Content-Type-Options", "nosniff"},
                            {"X-Frame-Options", "DENY"}});
  for (const auto& [name, value] : response->headers) {
    MHD_add_response_header(message.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(connection, response->status, message.get());
}

void OnConnection(void* server, MHD_Connection* connection, void** state,
                  MHD_ConnectionNotificationCode event) {
  if (event == MHD_CONNECTION_NOTIFY_STARTED) {
    *state = static_cast<HttpServer*>(server)->Accept(SocketOf(connection)).release();
  } else {
    delete static_cast<HttpServer::Connection*>(*state);
  }
}

MHD_Result OnRequest(void* server, MHD_Connection* connection, const char* path, const char* method,
                     const char* /*version*/, const char* /*upload*/, size_t* upload_size,
                     void** state) {
  auto* accepted = static_cast<HttpServer::Connection*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
  if (accepted == nullptr) return MHD_NO;
  if (std::string_view(method) != MHD_HTTP_METHOD_GET &&
      std::string_view(method) != MHD_HTTP_METHOD_HEAD) {
    HttpResponse refusal = HttpResponse::Error(405, "this server takes only GET");
    refusal.headers["Allow"] = "GET, HEAD";
    return Send(connection, std::move(refusal));
  }
  // An answer before the end of the request would close the connection.
  if (std::exchange(*state, server) == nullptr || std::exchange(*upload_size, 0) != 0)
    return MHD_YES;
  return Send(connection,
              static_cast<HttpServer*>(server)->Answer(ReadRequest(connection, path), *accepted));
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Api& api, const HttpOptions& options,
                                                              ScopedFd socket) {
  if (!socket) {
    ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Parse(options.address));
    ASSIGN_OR_RETURN(socket, address.Listen());
  }
  std::unique_ptr<HttpServer> server(new HttpServer(api, ListenAddress::OfSocket(socket.get())));
  ASSIGN_OR_RETURN(HttpGate gate, server->GateFor(options));
  server->set_gate(std::move(gate));
  // Without its own channel to wake it, it would shut down a socket that may be systemd's.
  constexpr unsigned kMode =
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
  const unsigned idle_seconds = std::chrono::ceil<std::chrono::seconds>(ClientTimeout()).count();
  server->daemon_ = MHD_start_daemon(
      kMode, 0, nullptr, nullptr, OnRequest, server.get(), MHD_OPTION_LISTEN_SOCKET,
      socket.Release(), MHD_OPTION_CONNECTION_LIMIT, kMaxConnections, MHD_OPTION_CONNECTION_TIMEOUT,
      idle_seconds, MHD_OPTION_NOTIFY_CONNECTION, OnConnection, server.get(), MHD_OPTION_END);
  if (server->daemon_ == nullptr) return ErrnoError("cannot start the HTTP server");
  return server;
}

HttpServer::~HttpServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

void HttpServer::set_gate(HttpGate gate) {
  const std::lock_guard lock(mutex_);
  gate_ = std::make_shared<const HttpGate>(std::move(gate));
}

// A refusal cannot wait for a request, which may never come.
std::unique_ptr<HttpServer::Connection> HttpServer::Accept(int socket) {
  const ClientId origin = OriginOf(socket);
  const absl::StatusOr<ClientQuota::Place> place = connections_.Take(origin);
  if (place.ok()) return std::make_unique<Connection>(Connection{origin, *place});
  const absl::string_view why = place.status().message();
  const std::string refusal = absl::StrCat(
      "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nContent-Type: text/plain\r\n"
      "X-Go-Pprof: 1\r\nContent-Length: ",
      why.size() + 1, "\r\n\r\n", why, "\n");
  send(socket, refusal.data(), refusal.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(socket, SHUT_RDWR);
  return nullptr;
}

HttpResponse HttpServer::Answer(const HttpRequest& request, Connection& connection) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const HttpGate> gate = gate_;
  lock.unlock();
  const std::variant<Caller, HttpResponse> admitted = gate->Admit(request);
  if (const auto* refusal = std::get_if<HttpResponse>(&admitted)) return *refusal;
  const Caller& caller = std::get<Caller>(admitted);
  if (!caller.restricted() && connection.client != ClientId()) {
    if (const auto place = connections_.Take({}); place.ok()) connection = {{}, *place};
  }
  Client client(request.connection);
  return Route(api_, request, caller, client);
}

}  // namespace profd

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "daemon/command.h"
#include "daemon/http/http_server.h"
#include "daemon/listener.h"
#include "daemon/rpc/rpc.h"
#include "daemon/service/discovery.h"
#include "daemon/service/exporter.h"

namespace profd {

// The running daemon: its parts, and the main thread's loop.
class Daemon {
 public:
  // `command` is null unless this is launch mode. No thread may have started yet.
  Daemon(const Options& options, Command* command, std::unique_ptr<Listener> listener);

  // `http_socket` is from socket activation, or empty.
  absl::Status Start(ScopedFd http_socket);
  // Returns the exit status, once it has been told to stop or the command has ended.
  absl::StatusOr<int> Serve();

 private:
  absl::StatusOr<std::string> AttachTargets();
  std::string DescribeAddresses() const;
  // Returns whether it was the command's end that ended the wait.
  bool Wait();
  // Returns whether to stop.
  bool OnSignal();
  void OnConnection();
  void OnTargetsEnded();
  void Reload();
  absl::Status Apply(const Options& next);
  absl::Status WriteProfile(bool is_last);

  // As at the start, and as last reloaded.
  const Options options_;
  Options live_options_ = options_;
  Command* command_;
  ScopedFd signals_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Api> api_;
  std::optional<Discovery> discovery_;
  std::optional<Exporter> profile_dir_;
  std::optional<RpcServer> server_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<Listener> listener_;
  bool wrote_ = false;
};

}  // namespace profd

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proto/service.pb.h"

namespace profd::testing {

// A real gRPC server on a Unix socket, which builds views of a fixed profile.
class FakeDaemon {
 public:
  struct State {
    v1::Profile base;
    v1::GetStatusResponse status;
    // The last request of each kind.
    v1::FetchRequest fetch;
    v1::SetRequest set;
    // Sent before the profile.
    std::string notice;
    // Called between building a view and sending it.
    std::function<void(v1::Profile&)> before_sending = [](v1::Profile&) {};
  };

  // `state` must outlive it, and may be changed between calls.
  FakeDaemon(const std::string& socket, State& state);
  ~FakeDaemon();

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace profd::testing

#pragma once

#include <string>
#include <variant>
#include <vector>

#include "daemon/http/exchange.h"
#include "daemon/options.h"
#include "engine/caller.h"

namespace profd {

// Decides who may make an HTTP request. With a token, whoever sends it reaches everything. Without,
// the server is on loopback, and each local user reaches what they would on the Unix socket.
class HttpGate {
 public:
  // Reads the token.
  static absl::StatusOr<HttpGate> Create(const HttpOptions& options, bool on_loopback);

  // The caller, or the refusal to send.
  std::variant<Caller, HttpResponse> Admit(const HttpRequest& request) const;

 private:
  bool IsOurName(const std::string& host_header) const;
  bool HasToken(const std::string& authorization) const;

  std::string token_;
  std::vector<std::string> names_;
};

}  // namespace profd

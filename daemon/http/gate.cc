#include "daemon/http/gate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/io/file.h"
#include "daemon/access/peer.h"
#include "daemon/settings/address.h"

namespace profd {
namespace {

constexpr size_t kShortestToken = 16;

// Its time does not depend on where they differ.
bool AreEqual(const std::string& guess, const std::string& secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<uint8_t>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(std::string token, ReadFile(path));
  if (token.starts_with("\xef\xbb\xbf")) token.erase(0, 3);
  absl::StripAsciiWhitespace(&token);
  if (token.size() >= kShortestToken && std::ranges::all_of(token, absl::ascii_isgraph))
    return token;
  return absl::InvalidArgumentError(
      path +
      " must hold one token of at least 16 characters. Make one with `openssl rand -hex 16`");
}

}  // namespace

absl::StatusOr<HttpGate> HttpGate::Create(const HttpOptions& options, bool on_loopback) {
  HttpGate gate;
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(gate.token_, ReadToken(options.token_file));
  } else if (!on_loopback) {
    return absl::InvalidArgumentError("HTTP off loopback needs a token. Set http-token-file");
  }
  std::array<char, HOST_NAME_MAX + 1> own_name{};
  gethostname(own_name.data(), own_name.size() - 1);
  gate.names_ = options.hosts;
  gate.names_.insert(gate.names_.end(), {"localhost", own_name.data()});
  return gate;
}

// A web page can point a name of its own at this address, and then read the answers. It cannot do
// that with a numeric one.
bool HttpGate::IsOurName(const std::string& host_header) const {
  const std::string host = WithoutPort(host_header);
  return IsIpLiteral(host) || std::ranges::any_of(names_, [&](const std::string& name) {
           return absl::EqualsIgnoreCase(name, host);
         });
}

bool HttpGate::HasToken(const std::string& authorization) const {
  const std::string credentials = authorization.substr(authorization.find(' ') + 1);
  if (absl::StartsWithIgnoreCase(authorization, "Bearer ")) return AreEqual(credentials, token_);
  // Browsers and `go tool pprof` can send it only as a password.
  std::string pair;
  return absl::StartsWithIgnoreCase(authorization, "Basic ") &&
         absl::Base64Unescape(credentials, &pair) &&
         AreEqual(pair.substr(pair.find(':') + 1), token_);
}

std::variant<Caller, HttpResponse> HttpGate::Admit(const HttpRequest& request) const {
  if (!IsOurName(request.host)) {
    return HttpResponse::Error(403,
                               "the Host header does not name this host. Use its address, or add "
                               "the name with --http-host");
  }
  if (token_.empty()) {
    if (const std::optional<Caller> caller = LoopbackPeer(request.connection)) return *caller;
    return HttpResponse::Error(403,
                               "this daemon does not serve your user. Start it with "
                               "--http-token-file, and send the token");
  }
  if (HasToken(request.authorization)) return Caller();
  HttpResponse refusal = HttpResponse::Error(
      401,
      "send the token as `Authorization: Bearer TOKEN`, or as the password with any user name");
  refusal.headers["WWW-Authenticate"] = "Basic realm=\"profd\"";
  return refusal;
}

}  // namespace profd

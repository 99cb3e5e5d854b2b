#include "daemon/settings/address.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cstring>

namespace profd {
namespace {

std::string WithoutBrackets(const std::string& host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

bool ResolveNumeric(const std::string& host, const std::string& port, sockaddr_storage& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(WithoutBrackets(host).c_str(), port.c_str(), &hints, &found) != 0) return false;
  std::memcpy(&address, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return true;
}

std::pair<std::string, std::string> HostAndPort(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof(address), host.data(),
              host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string bare = host.data();
  return {address.ss_family == AF_INET6 ? "[" + bare + "]" : bare, port.data()};
}

}  // namespace

bool IsIpLiteral(const std::string& host) {
  in6_addr unused{};
  return inet_pton(AF_INET, host.c_str(), &unused) == 1 ||
         inet_pton(AF_INET6, WithoutBrackets(host).c_str(), &unused) == 1;
}

std::string WithoutPort(const std::string& authority) {
  return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
}

absl::StatusOr<ListenAddress> ListenAddress::Parse(const std::string& text) {
  const std::string port = text.substr(text.rfind(':') + 1);
  std::string host = port == text ? "" : WithoutPort(text);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  uint32_t number = 0;
  ListenAddress result;
  if (absl::SimpleAtoi(port, &number) && number <= UINT16_MAX && IsIpLiteral(host) &&
      ResolveNumeric(host, port, result.address_)) {
    return result;
  }
  return absl::InvalidArgumentError(
      "'" + text +
      "' is not a numeric address with a port. Give one as 127.0.0.1:7070 or [::]:7070");
}

ListenAddress ListenAddress::OfSocket(int socket) {
  ListenAddress result;
  socklen_t size = sizeof(result.address_);
  getsockname(socket, reinterpret_cast<sockaddr*>(&result.address_), &size);
  return result;
}

std::string ListenAddress::host() const { return HostAndPort(address_).first; }

bool ListenAddress::is_loopback() const { return host().starts_with("127.") || host() == "[::1]"; }

std::string ListenAddress::ToString() const { return host() + ":" + HostAndPort(address_).second; }

absl::StatusOr<ScopedFd> ListenAddress::Listen() const {
  ScopedFd fd(socket(address_.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (fd && setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
      bind(fd.get(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) == 0 &&
      listen(fd.get(), SOMAXCONN) == 0) {
    return fd;
  }
  const absl::Status error = ErrnoError("cannot listen at " + ToString());
  return absl::Status(error.code(), std::string(error.message()) + ". Choose another address");
}

}  // namespace profd

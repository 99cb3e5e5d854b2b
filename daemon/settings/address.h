#pragma once

#include <sys/socket.h>

#include <string>

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// Where to listen for TCP.
class ListenAddress {
 public:
  // "127.0.0.1:7070", "[::]:7070", or "localhost:7070". ":7070" and "7070" are on loopback too.
  static absl::StatusOr<ListenAddress> Parse(const std::string& text);
  static ListenAddress OfSocket(int socket);

  bool is_loopback() const;
  std::string host() const;
  std::string ToString() const;
  absl::StatusOr<ScopedFd> Listen() const;

 private:
  sockaddr_storage address_{};
};

// Whether it is a numeric address, with IPv6 in brackets or not.
bool IsIpLiteral(const std::string& host);

// "a:1" and "[::1]:1" without their port. Text that has none is unchanged.
std::string WithoutPort(const std::string& authority);

}  // namespace profd

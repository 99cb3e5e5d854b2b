#include "symbolizer/elf/debug_files/loopback_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <system_error>

#include "base/io/file.h"

namespace profd::testing {

LoopbackDebuginfod::LoopbackDebuginfod()
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 16) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  thread_ = std::thread([this] {
    while (const ScopedFd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      Answer(connection.get());
    }
  });
}

LoopbackDebuginfod::~LoopbackDebuginfod() {
  shutdown(listener_.get(), SHUT_RDWR);
  Release();
  thread_.join();
}

void LoopbackDebuginfod::Offer(const std::string& build_id, const std::string& path) {
  const std::lock_guard lock(mutex_);
  files_by_request_["GET /buildid/" + build_id + "/debuginfo"] = ReadFile(path).value();
}

int LoopbackDebuginfod::request_count() {
  const std::lock_guard lock(mutex_);
  return request_count_;
}

void LoopbackDebuginfod::SetHolding(bool is_holding) {
  const std::lock_guard lock(mutex_);
  is_holding_ = is_holding;
  released_.notify_all();
}

void LoopbackDebuginfod::Answer(int connection) {
  std::string request;
  for (char byte = 0; !request.ends_with("\r\n\r\n"); request += byte) {
    if (read(connection, &byte, 1) != 1) return;
  }
  std::unique_lock lock(mutex_);
  ++request_count_;
  released_.wait(lock, [&] { return !is_holding_; });
  const auto file = files_by_request_.find(request.substr(0, request.find(" HTTP/")));
  const bool is_found = file != files_by_request_.end();
  const std::string body = is_found ? file->second : "";
  const std::string response =
      std::string("HTTP/1.1 ") + (is_found ? "200 OK" : "404 Not Found") +
      "\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  send(connection, response.data(), response.size(), MSG_NOSIGNAL);
}

}  // namespace profd::testing

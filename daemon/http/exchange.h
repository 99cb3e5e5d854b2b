#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/text.h"

namespace profd {

struct HttpRequest {
  std::string path;
  std::multimap<std::string, std::string> parameters;
  // Headers. Empty if they are absent.
  std::string host;
  std::string authorization;
  int connection = -1;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
  // Kept until the last byte has been sent.
  std::shared_ptr<void> hold;

  // `go tool pprof` shows the text of an error only with this header.
  static HttpResponse Error(int status, const std::string& message) {
    return {.status = status, .body = Printable(message) + "\n", .headers = {{"X-Go-Pprof", "1"}}};
  }
};

}  // namespace profd

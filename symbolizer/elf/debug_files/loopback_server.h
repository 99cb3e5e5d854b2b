#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/io/scoped_fd.h"

namespace profd::testing {

// A debuginfod server for tests, on a free loopback port.
class LoopbackDebuginfod {
 public:
  LoopbackDebuginfod();
  ~LoopbackDebuginfod();

  void Offer(const std::string& build_id, const std::string& path);
  // In between, requests get no answer at all.
  void Hold() { SetHolding(true); }
  void Release() { SetHolding(false); }

  const std::string& url() const { return url_; }
  int request_count();

 private:
  void SetHolding(bool is_holding);
  void Answer(int connection);

  ScopedFd listener_;
  std::string url_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::map<std::string, std::string> files_by_request_;
  bool is_holding_ = false;
  int request_count_ = 0;
  std::thread thread_;
};

}  // namespace profd::testing

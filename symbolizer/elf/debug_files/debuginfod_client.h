#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace profd {

// Downloads debug files from the servers in $DEBUGINFOD_URLS, on threads of its own. Thread-safe:
// share one, so that a slow server delays a fetch once, however many files it needs.
class DebuginfodClient {
 public:
  // Null if no server is configured.
  static std::shared_ptr<DebuginfodClient> FromEnvironment();

  // Callers wait no longer than `timeout` in any half minute, all together. It takes on no
  // more than `max_files` files in five minutes.
  explicit DebuginfodClient(Duration timeout, size_t max_files = 16384)
      : timeout_(timeout), max_files_(max_files) {}
  // Cancels the downloads, which can take a second.
  ~DebuginfodClient();

  // The path of the file in the local cache. Fails with kNotFound if no server has it, and with
  // kDeadlineExceeded if the download is going on in the background: ask again later.
  absl::StatusOr<std::string> Find(const std::string& build_id);

 private:
  struct Download {
    // Empty until there is an answer.
    std::optional<absl::StatusOr<std::string>> result;
    MonoTime ended;
  };

  bool MakeRoomLocked();
  void StartLocked(const std::string& build_id);
  void Await(const Download& download, std::unique_lock<std::mutex>& lock);
  void Work();

  const Duration timeout_;
  const size_t max_files_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Download> downloads_;
  std::deque<std::string> queue_;
  std::optional<MonoTime> wait_renewed_;
  Duration wait_left_{};
  std::vector<std::thread> workers_;
};

}  // namespace profd

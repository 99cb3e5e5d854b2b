#include "symbolizer/elf/debug_files/debuginfod_client.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <cstdlib>

#include "base/io/scoped_fd.h"

namespace profd {
namespace {

using std::chrono_literals::operator""s;

constexpr Duration kDefaultTimeout = 3s;
constexpr Duration kTimeoutInterval = 30s;
constexpr Duration kRetryInterval = 300s;
constexpr size_t kMaxWorkers = 4;

// libdebuginfod brings curl and some thirty more libraries, so it is loaded only when it is needed.
struct Library {
  template <typename Function>
  Function* Find(const char* name) {
    void* function = handle == nullptr ? nullptr : dlsym(handle, name);
    is_complete &= function != nullptr;
    return reinterpret_cast<Function*>(function);
  }

  void* handle = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_LOCAL);
  bool is_complete = true;
#define PROFD_IMPORT(name) decltype(::name)* name = Find<decltype(::name)>(#name)  // NOLINT
  PROFD_IMPORT(debuginfod_begin);
  PROFD_IMPORT(debuginfod_end);
  PROFD_IMPORT(debuginfod_find_debuginfo);
  PROFD_IMPORT(debuginfod_get_user_data);
  PROFD_IMPORT(debuginfod_set_progressfn);
  PROFD_IMPORT(debuginfod_set_user_data);
#undef PROFD_IMPORT
};

const Library& LoadLibrary() {
  static const Library kLibrary;
  return kLibrary;
}

int IsCancelled(debuginfod_client* client, long /*done*/, long /*total*/) {
  return *static_cast<std::atomic<bool>*>(LoadLibrary().debuginfod_get_user_data(client)) ? 1 : 0;
}

absl::StatusOr<std::string> DownloadToCache(const std::string& build_id,
                                            std::atomic<bool>& is_cancelled) {
  const Library& library = LoadLibrary();
  if (!library.is_complete) {
    return absl::UnavailableError("cannot load " DEBUGINFOD_SONAME ". Install libdebuginfod1");
  }
  const std::unique_ptr<debuginfod_client, decltype(library.debuginfod_end)> client(
      library.debuginfod_begin(), library.debuginfod_end);
  if (client == nullptr) return absl::UnavailableError("cannot start libdebuginfod");
  library.debuginfod_set_user_data(client.get(), &is_cancelled);
  library.debuginfod_set_progressfn(client.get(), &IsCancelled);
  char* path = nullptr;
  const int result = library.debuginfod_find_debuginfo(
      client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
  if (result == -ENOENT) return absl::NotFoundError("no server has it");
  if (result < 0) {
    return absl::UnavailableError(std::generic_category().message(-result) +
                                  ". Check DEBUGINFOD_URLS");
  }
  const ScopedFd file(result);
  const std::unique_ptr<char, decltype(&std::free)> owner(path, &std::free);
  return path;
}

}  // namespace

std::shared_ptr<DebuginfodClient> DebuginfodClient::FromEnvironment() {
  const char* urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (urls == nullptr || *urls == '\0') return nullptr;
  return std::make_shared<DebuginfodClient>(kDefaultTimeout);
}

DebuginfodClient::~DebuginfodClient() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

absl::StatusOr<std::string> DebuginfodClient::Find(const std::string& build_id) {
  std::unique_lock lock(mutex_);
  if (!downloads_.contains(build_id) && !MakeRoomLocked()) {
    return absl::ResourceExhaustedError("too many files were asked for. Fetch again in 5 minutes");
  }
  const auto [entry, is_new] = downloads_.try_emplace(build_id);
  Download& download = entry->second;
  const bool is_stale =
      download.result && (download.result->ok() ? access((*download.result)->c_str(), R_OK) != 0
                                                : Now() - download.ended > kRetryInterval);
  if (is_new || is_stale) StartLocked(build_id);
  if (is_new) Await(download, lock);
  return download.result.value_or(absl::DeadlineExceededError("it is still being downloaded"));
}

bool DebuginfodClient::MakeRoomLocked() {
  if (downloads_.size() < max_files_) return true;
  const MonoTime long_ago = Now() - kRetryInterval;
  std::erase_if(downloads_, [&](const auto& entry) { return entry.second.ended < long_ago; });
  return downloads_.size() < max_files_;
}

void DebuginfodClient::StartLocked(const std::string& build_id) {
  Download& download = downloads_[build_id];
  // While it is tried again, a failure is still the best answer.
  if (download.result && download.result->ok()) download.result.reset();
  download.ended = MonoTime::max();
  queue_.push_back(build_id);
  if (workers_.size() < kMaxWorkers) workers_.emplace_back([this] { Work(); });
  changed_.notify_all();
}

void DebuginfodClient::Await(const Download& download, std::unique_lock<std::mutex>& lock) {
  const MonoTime start = Now();
  if (!wait_renewed_ || start - *wait_renewed_ > kTimeoutInterval) {
    wait_renewed_ = start;
    wait_left_ = timeout_;
  }
  changed_.wait_until(lock, start + wait_left_, [&] { return download.result.has_value(); });
  wait_left_ -= Now() - start;
}

void DebuginfodClient::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_stopping_ || !queue_.empty(); });
    if (is_stopping_) return;
    const std::string build_id = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    absl::StatusOr<std::string> result = DownloadToCache(build_id, is_stopping_);
    lock.lock();
    downloads_[build_id] = {std::move(result), Now()};
    changed_.notify_all();
  }
}

}  // namespace profd

#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "symbolizer/module.h"
#include "symbolizer/release/file_copier.h"
#include "symbolizer/release/lasting_mounts.h"

namespace profd {

// Makes modules let go of the mounts that they were opened through, so that those can be unmounted.
// A module then gives the same names from another process's file, or from copies. The work is done
// in order, on a thread that starts with the first of it. Thread-safe. Must be in a shared_ptr.
class FileReleaser : public std::enable_shared_from_this<FileReleaser> {
 public:
  // The same build, as a process that still maps it has it. Empty if none does.
  struct Successor {
    TargetFile file;
    std::shared_ptr<const ScopedFd> root;
  };

  const LastingMounts& lasting_mounts() const { return lasting_; }

  void Release(std::weak_ptr<Module> module, Successor successor);

 private:
  struct Job {
    std::weak_ptr<Module> module;
    Successor successor;
  };

  static constexpr uint64_t kMaxCopiedBytes = uint64_t{4} << 30;

  void Run(const std::stop_token& stop);
  void Do(const Job& job, const std::stop_token& stop);
  absl::Status ReleaseFile(const ObjectFile& file, const Successor& successor,
                           const std::stop_token& stop);

  const LastingMounts lasting_;
  FileCopier copier_{"/var/tmp", kMaxCopiedBytes};
  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<Job> jobs_;
  std::jthread thread_;
};

}  // namespace profd

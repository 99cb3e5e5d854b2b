#include "symbolizer/release/file_releaser.h"

#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <algorithm>

#include "base/text.h"

namespace profd {
namespace {

// For the look for one module's debug files.
constexpr Duration kTimeout = std::chrono::seconds(2);

bool IsSame(const std::weak_ptr<Module>& a, const std::weak_ptr<Module>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

void FileReleaser::Release(std::weak_ptr<Module> module, Successor successor) {
  const std::lock_guard lock(mutex_);
  // Only the latest counts, and an earlier one would keep its successor's mount busy.
  const auto earlier =
      std::ranges::find_if(jobs_, [&](const Job& job) { return IsSame(job.module, module); });
  if (earlier != jobs_.end()) {
    earlier->successor = std::move(successor);
    return;
  }
  jobs_.push_back({std::move(module), std::move(successor)});
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
  has_jobs_.notify_one();
}

void FileReleaser::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "profd-release");
  while (true) {
    std::unique_lock lock(mutex_);
    has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); });
    if (stop.stop_requested()) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    Do(job, stop);
  }
}

void FileReleaser::Do(const Job& job, const std::stop_token& stop) {
  const std::shared_ptr<Module> module = job.module.lock();
  if (module == nullptr) return;
  // Set first, so that a fetch which finds a debug file from here on has it released too.
  std::function<void()> again;
  if (!job.successor.file) {
    again = [self = weak_from_this(), unused = job.module] {
      if (const std::shared_ptr<FileReleaser> releaser = self.lock()) releaser->Release(unused, {});
    };
  }
  module->NoteRelease("", again);

  const std::vector<std::shared_ptr<const ObjectFile>> debug_files = [&] {
    IoDeadline deadline(IoKey::OfPath(module->file().path()), kTimeout);
    const IoDeadline::Scope scope(deadline);
    return module->OpenDebugFiles();
  }();
  absl::Status status = ReleaseFile(module->file(), job.successor, stop);
  for (const auto& file : debug_files) status.Update(ReleaseFile(*file, {}, stop));
  if (!status.ok()) module->NoteRelease(Printable(ToStd(status.message())), again);
}

absl::Status FileReleaser::ReleaseFile(const ObjectFile& file, const Successor& successor,
                                       const std::stop_token& stop) {
  FileStore& store = file.store();
  if (const auto root = store.root(); root == nullptr || !lasting_.Hold(root->get())) {
    store.set_root(successor.root);
  }
  const TargetFile source = store.source();
  if (store.is_copy() || lasting_.Hold(source.fd())) return absl::OkStatus();
  if (TargetFile other = successor.file ? successor.file : lasting_.Reopen(source, file.path())) {
    store.ReadFrom(std::move(other));
    return absl::OkStatus();
  }
  absl::StatusOr<FileCopy> copy = copier_.Copy(source, stop);
  if (!copy.ok()) {
    return {copy.status().code(),
            absl::StrCat(file.path(), " stays open and keeps its file system busy, because ",
                         copy.status().message(),
                         ". To close it, run `profctl detach PID` if the process still runs, and "
                         "`profctl clear`")};
  }
  store.ReadFrom(*std::move(copy));
  return absl::OkStatus();
}

}  // namespace profd

#include "engine/ingest_thread.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/scheduling.h"

namespace profd {

IngestThread::IngestThread(const Clock& clock)
    : clock_(clock),
      tasks_posted_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      targets_ended_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void IngestThread::Start(Loop& loop) {
  loop_ = &loop;
  thread_ = std::thread([this] { Run(); });
}

void IngestThread::Stop() {
  Post(std::packaged_task<void()>([this] { stopping_ = true; }));
  thread_.join();
}

void IngestThread::Post(std::packaged_task<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  eventfd_write(tasks_posted_.get(), 1);
}

void IngestThread::RunTasks() {
  eventfd_t count = 0;
  eventfd_read(tasks_posted_.get(), &count);
  std::vector<std::packaged_task<void()>> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
  }
  for (std::packaged_task<void()>& task : tasks) task();
}

void IngestThread::Publish() {
  any_running_ = loop_->any_running();
  had_targets_ |= any_running_;
}

void IngestThread::Run() {
  pthread_setname_np(pthread_self(), "profd-ingest");
  AskForPromptWakeups();
  std::vector<pollfd> waits;
  while (!stopping_) {
    const std::optional<Duration> sleep = loop_->Tick();
    Publish();
    if (!any_running_ && std::exchange(had_targets_, false)) {
      eventfd_write(targets_ended_.get(), 1);
    }
    // A new CPU brings new rings.
    waits.assign({{.fd = tasks_posted_.get(), .events = POLLIN}});
    for (const int fd : loop_->WakeDescriptors()) waits.push_back({.fd = fd, .events = POLLIN});
    clock_.Poll(waits, sleep);
    if (waits.front().revents != 0) RunTasks();
  }
}

}  // namespace profd

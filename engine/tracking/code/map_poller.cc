#include "engine/tracking/code/map_poller.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "base/byte_reader.h"
#include "base/io/file.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// A runtime may write thousands of lines a second, each with a call of its own.
constexpr Duration kLeastPause = milliseconds(1);
constexpr Duration kLongestSleep = std::chrono::hours(1);

}  // namespace

MapPoller::MapPoller()
    : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      changes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void MapPoller::Add(std::shared_ptr<CodeFollower> follower) {
  const std::lock_guard lock(mutex_);
  followers_.push_back(std::move(follower));
}

void MapPoller::Reconsider() {
  const std::lock_guard lock(mutex_);
  if (NextDueLocked() < sleeps_until_) Wake();
}

void MapPoller::Wake() const { eventfd_write(wake_.get(), 1); }

MonoTime MapPoller::NextDueLocked() const {
  MonoTime next = MonoTime::max();
  for (const auto& follower : followers_) next = std::min(next, follower->due());
  return next;
}

bool MapPoller::Watch(const TargetFile& file, const std::shared_ptr<CodeFollower>& follower) {
  const int watch =
      file.Guarded([file, changes = ShareDescriptor(changes_.get())] {
            const std::string path = PathOfDescriptor(file.fd());
            return inotify_add_watch(changes->get(), path.c_str(), IN_MODIFY | IN_ATTRIB);
          })
          .value_or(-1);
  if (watch >= 0) watches_[watch].push_back(follower);
  return watch >= 0;
}

void MapPoller::DropFinishedWatches() {
  for (auto& [watch, followers] : watches_) {
    std::erase_if(followers, [](const auto& follower) { return follower->done(); });
    if (followers.empty()) inotify_rm_watch(changes_.get(), watch);
  }
  absl::erase_if(watches_, [](const auto& watch) { return watch.second.empty(); });
}

MonoTime MapPoller::Sleep(MonoTime until, WakeClock& clock) {
  const MonoTime now = Now();
  const Duration wait = std::clamp(until, now, now + kLongestSleep) - now;
  std::array<pollfd, 2> sources = {{{wake_.get(), POLLIN}, {changes_.get(), POLLIN}}};
  clock.BeforeSleep();
  if (poll(sources.data(), sources.size(), std::chrono::ceil<milliseconds>(wait).count()) == 0) {
    return now + wait;
  }
  // An earlier write would have ended the sleep sooner.
  const MonoTime quiet_until = clock.AsleepUntil().value_or(MonoTime());
  eventfd_t wakes = 0;
  if (sources[0].revents != 0) eventfd_read(wake_.get(), &wakes);
  if (sources[1].revents != 0) {
    std::this_thread::sleep_for(now + kLeastPause - Now());
    PassOnChanges(quiet_until);
  }
  return quiet_until;
}

void MapPoller::PassOnChanges(MonoTime quiet_until) {
  std::array<uint8_t, 4096> events{};
  const ssize_t size = read(changes_.get(), events.data(), events.size());
  // A watch on a file gives events without names.
  ByteReader reader(Bytes(events.data(), std::max<ssize_t>(size, 0)));
  while (reader.remaining() >= sizeof(inotify_event)) {
    ByteReader event(reader.Take(sizeof(inotify_event)));
    const auto watch = watches_.find(event.Read<int>());
    const auto mask = event.Read<uint32_t>();
    if ((mask & IN_Q_OVERFLOW) != 0) {
      for (const auto& [descriptor, followers] : watches_) {
        for (const auto& follower : followers) follower->NoteChange();
      }
    }
    if (watch == watches_.end()) continue;
    // A file that takes this one's place may have been written to at any time.
    const MonoTime since = mask == IN_MODIFY ? quiet_until : MonoTime();
    for (const auto& follower : watch->second) follower->NoteChange(since);
  }
}

// Of the costly ones, only the one that has had least gets a step, so the others wait for just one.
void MapPoller::PollDue(const std::vector<std::shared_ptr<CodeFollower>>& followers,
                        MonoTime quiet_until) {
  const auto poll = [&](const std::shared_ptr<CodeFollower>& follower) {
    follower->NoteQuietUntil(quiet_until);
    follower->Poll([&](const TargetFile& file) { return Watch(file, follower); });
  };
  std::shared_ptr<CodeFollower> costly;
  const MonoTime now = Now();
  for (const auto& follower : followers) {
    if (follower->due() > now) continue;
    if (!follower->is_costly()) {
      poll(follower);
    } else if (costly == nullptr || follower->rested_at() < costly->rested_at()) {
      costly = follower;
    }
  }
  if (costly != nullptr) poll(costly);
}

void MapPoller::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "profd-maps");
  const std::stop_callback wake_to_stop(stop, [this] { Wake(); });
  WakeClock clock;
  MonoTime quiet_until;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const std::vector<std::shared_ptr<CodeFollower>> followers = followers_;
    lock.unlock();
    PollDue(followers, quiet_until);
    DropFinishedWatches();
    lock.lock();
    std::erase_if(followers_, [](const auto& follower) { return follower->done(); });
    const MonoTime until = sleeps_until_ = NextDueLocked();
    lock.unlock();
    quiet_until = Sleep(until, clock);
    lock.lock();
  }
}

}  // namespace profd

#include "cli/top/top.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "base/io/file.h"
#include "cli/top/full_screen.h"
#include "cli/top/profile_feed.h"
#include "cli/top/top_view.h"
#include "export/terminal.h"

namespace profd {
namespace {

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// Does what the blocked signal does by default, so that the shell sees what happened.
void YieldTo(int signal) {
  const sigset_t set = SetOf({signal});
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

class Session {
 public:
  Session(ProfileFeed& feed, TopBy by, const ScopedFd& signals, int out)
      : feed_(feed), view_(by), signals_(signals), out_(out) {}

  absl::Status Run() {
    std::array<pollfd, 3> sources = {{{signals_.get(), POLLIN},
                                      {isatty(STDIN_FILENO) == 1 ? STDIN_FILENO : -1, POLLIN},
                                      {feed_.fd(), POLLIN}}};
    for (;;) {
      Draw();
      if (poll(sources.data(), sources.size(), -1) < 0) continue;
      if (sources[0].revents != 0 && !HandleSignal()) return {};
      // After a stop, the shell may have read what was typed.
      if (sources[0].revents != 0) continue;
      if (sources[1].revents != 0 && !HandleKeys()) return {};
      ASSIGN_OR_RETURN(std::optional<v1::Profile> profile, feed_.Take());
      if (profile) view_.Update(*std::move(profile));
    }
  }

 private:
  void Draw() {
    if (!screen_) screen_.emplace(STDIN_FILENO, out_);
    const FullScreen::Size size = screen_->size();
    // $COLUMNS does not follow a resize.
    const ExportOptions options{.width = size.columns, .colour = OptionsForTerminal(out_).colour};
    screen_->Draw(view_.Screen(options, size.rows));
  }

  // These return false to quit.
  bool HandleSignal() {
    signalfd_siginfo info{};
    if (read(signals_.get(), &info, sizeof(info)) != sizeof(info)) return true;
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGWINCH) return true;
    screen_.reset();
    if (signal != SIGINT && signal != SIGCONT) YieldTo(signal);
    return signal != SIGINT;
  }

  bool HandleKeys() {
    std::array<char, 256> bytes;
    const ssize_t size = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (size <= 0) return size < 0 && (errno == EINTR || errno == EAGAIN);
    for (const Key key : ParseKeys({bytes.data(), static_cast<size_t>(size)})) {
      if (key == 'q') return false;
      view_.Press(key);
    }
    return true;
  }

  ProfileFeed& feed_;
  TopView view_;
  const ScopedFd& signals_;
  int out_;
  std::optional<FullScreen> screen_;
};

absl::Status PrintTables(ProfileFeed& feed, const TopOptions& options, int out) {
  TopView view(options.by);
  // With no events asked for, `out` reports only that its reader has left, as `head` does.
  std::array<pollfd, 2> sources = {{{feed.fd(), POLLIN}, {out}}};
  for (uint32_t printed = 0; options.count == 0 || printed < options.count;) {
    poll(sources.data(), sources.size(), -1);
    if (sources[1].revents != 0) break;
    ASSIGN_OR_RETURN(std::optional<v1::Profile> profile, feed.Take());
    if (!profile) continue;
    view.Update(*std::move(profile));
    const absl::Status status =
        WriteAll(out, (printed++ > 0 ? "\n" : "") + view.Plain(OptionsForTerminal(out)));
    if (!status.ok() && poll(&sources[1], 1, 0) == 0) return status;
  }
  return {};
}

}  // namespace

absl::Status RunTop(const Endpoint& daemon, const v1::FetchRequest& fetch,
                    const TopOptions& options, int out) {
  ScopedFd signals;
  if (options.count == 0 && TakesEscapes(out)) {
    const sigset_t set = SetOf({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH});
    signals.Reset(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals) return ErrnoError("cannot wait for signals");
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(daemon));
  v1::WatchRequest request;
  *request.mutable_fetch() = fetch;
  request.set_interval_ns(options.interval.count());
  ProfileFeed feed(*client, request);
  return signals ? Session(feed, options.by, signals, out).Run() : PrintTables(feed, options, out);
}

}  // namespace profd

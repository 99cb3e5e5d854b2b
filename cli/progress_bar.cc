#include "cli/progress_bar.h"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "base/io/file.h"
#include "base/units.h"
#include "export/short_name.h"
#include "export/terminal.h"

namespace profd {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

}  // namespace

std::string ProgressLine(Duration elapsed, Duration duration, size_t width) {
  if (elapsed >= duration) return KeepStart("Building the profile…", width);
  const size_t columns = std::min<size_t>(width / 3, 30);
  const double seconds = std::chrono::duration<double>(elapsed).count();
  const double done = seconds / std::chrono::duration<double>(duration).count();
  std::string line = "Sampling ";
  for (size_t i = 0; i < columns; ++i) line += i + 0.5 < done * columns ? "█" : "░";
  return KeepStart(line + absl::StrFormat(" %.1f s of %s", seconds, FormatDuration(duration)),
                   width);
}

ProgressBar::ProgressBar(int fd, Duration duration) : fd_(fd), duration_(duration) {
  if (TakesEscapes(fd))
    ticker_.emplace("profctl-bar", std::chrono::milliseconds(100), [this] { Draw(); });
}

ProgressBar::~ProgressBar() {
  ticker_.reset();
  if (drawn_) WriteAll(fd_, kEraseLine).IgnoreError();
}

void ProgressBar::Draw() {
  const Duration elapsed = Now() - start_;
  const pid_t foreground = tcgetpgrp(fd_);
  const bool in_background = foreground > 0 && foreground != getpgrp();
  const bool still_quick =
      duration_ == Duration::zero() && elapsed < std::chrono::milliseconds(500);
  if (in_background || still_quick) return;
  drawn_ = true;
  // The last column stays empty, or some terminals would wrap.
  const std::string line = ProgressLine(elapsed, duration_, OptionsForTerminal(fd_).width - 1);
  WriteAll(fd_, std::string(kEraseLine) + line).IgnoreError();
}

}  // namespace profd

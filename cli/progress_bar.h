#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/repeating_task.h"

namespace profd {

// One line of at most `width` columns. After `duration` it says that the profile is being built.
std::string ProgressLine(Duration elapsed, Duration duration, size_t width);

// While it lives, a terminal at `fd` shows how much of a fetch is left. It leaves no trace, and
// writes nothing to a file, a pipe, or the terminal of a background job.
class ProgressBar {
 public:
  ProgressBar(int fd, Duration duration);
  ~ProgressBar();

 private:
  void Draw();

  int fd_;
  Duration duration_;
  MonoTime start_ = Now();
  bool drawn_ = false;
  std::optional<RepeatingTask> ticker_;
};

}  // namespace profd

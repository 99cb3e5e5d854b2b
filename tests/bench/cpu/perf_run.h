#pragma once

#include <optional>
#include <string>

#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// `perf record` on a running process, at 1 kHz and with copies of the stack as large as profd's.
class PerfRun {
 public:
  // Returns once it samples.
  explicit PerfRun(pid_t target);

  // The calls below come after this one.
  void Stop();

  // Of recording and of `perf script`, with the programs that it starts.
  double MicrosPerSample(bool with_inlines) const;
  double BytesPerSample() const;

 private:
  const Scratch scratch_;
  const std::string data_ = scratch_.PathOf("perf.data");
  std::optional<Subprocess> record_;
  double recording_seconds_ = 0;
  double samples_ = 0;
};

}  // namespace profd::testing

#pragma once

#include <string>

#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// programs/work.dart, built in each form when that is first asked for.
class DartProgram {
 public:
  enum class Form { kJit, kSnapshot, kExecutable, kWithProbePoints };

  // `runtimes` is the folder that holds Dart's bin.
  explicit DartProgram(const std::string& runtimes) : bin_(runtimes + "/bin/") {}

  // Without the workload's name. `vm_flags` are for kJit, which publishes nothing by default.
  Argv Command(Form form, const Argv& vm_flags = {"--generate-perf-events-symbols"});

 private:
  std::string Compile(const std::string& output, const Argv& arguments);

  const std::string bin_;
  Scratch scratch_;
};

}  // namespace profd::testing

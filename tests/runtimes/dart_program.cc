#include "tests/runtimes/dart_program.h"

#include <unistd.h>

namespace profd::testing {

Argv DartProgram::Command(Form form, const Argv& vm_flags) {
  switch (form) {
    case Form::kJit:
      return Argv{bin_ + "dartvm"} + vm_flags + Argv{Compile("work.dill", {"kernel"})};
    case Form::kSnapshot:
      return {bin_ + "dartaotruntime", Compile("work.aot", {"aot-snapshot"})};
    case Form::kExecutable:
      return {Compile("work", {"exe"})};
    case Form::kWithProbePoints:
      break;
  }
  return {Compile("probed", {"exe", "--extra-gen-snapshot-options=--generate-probe-points"})};
}

std::string DartProgram::Compile(const std::string& output, const Argv& arguments) {
  std::string path = scratch_.PathOf(output);
  if (access(path.c_str(), F_OK) == 0) return path;
  const std::string source = scratch_.Copy("tests/runtimes/programs/work.dart", "work.dart");
  OutputOf(Argv{bin_ + "dart", "--suppress-analytics", "compile"} + arguments +
               Argv{"--output", path, source},
           {.environment = {"HOME=" + scratch_.path()}});
  return path;
}

}  // namespace profd::testing

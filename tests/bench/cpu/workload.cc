#include "tests/bench/cpu/workload.h"

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "tests/runtimes/dart_program.h"

namespace profd::testing {
namespace {

std::string Absolute(const char* path) { return std::filesystem::absolute(path); }

Argv DartCommand() {
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  if (runtimes == nullptr || *runtimes == 0) {
    throw std::runtime_error(
        "Dart is missing. Install micromamba, or leave it out with --workloads");
  }
  // It is compiled once.
  static DartProgram program(runtimes);
  return program.Command(DartProgram::Form::kJit) + Argv{"everything"};
}

Argv CommandOf(const std::string& name) {
  if (name == "cc1plus") {
    return {"sh", "-c",
            "echo ready; read go; while g++ -std=c++20 -O2 -DLARGER -S -o /dev/null $0; do :; done",
            Absolute("tests/programs/large_compile.cc")};
  }
  if (name == "python3") {
    return {"/usr/bin/python3", Absolute("tests/bench/debug_info/workload.py"), "inf"};
  }
  if (name == "node") {
    return {"node", "--perf-basic-prof", "--interpreted-frames-native-stack",
            Absolute("tests/bench/cpu/workload.js")};
  }
  if (name == "dart") return DartCommand();
  return {"redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""};
}

}  // namespace

Workload::Workload(const std::string& name) {
  program_.emplace(CommandOf(name), SpawnOptions{.directory = scratch_.path()});
  map_remover_.emplace(pid());
  program_->Await(name == "redis" ? "to accept connections" : "ready");
  if (name != "redis") return;
  load_command_ = {
      "redis-benchmark", "-s", scratch_.PathOf("redis.sock"),           "-q", "-l", "-r",
      "100000",          "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd"};
}

void Workload::Go() {
  if (load_command_.empty()) return program_->Tell();
  load_.emplace(load_command_);
}

void Workload::Halt() {
  if (!program_->running() || (load_ && !load_->running())) {
    throw std::runtime_error("a workload has ended: " + program_->err());
  }
  load_.reset();
  kill(-pid(), SIGSTOP);
}

}  // namespace profd::testing

#include "tests/support/harness.h"

#include <google/protobuf/util/json_util.h>

#include <stdexcept>

#include "base/io/file.h"
#include "base/text.h"
#include "tests/support/rpc_client.h"

namespace profd::testing {
namespace {

bool AnyUserMaySample() {
  return std::stoi(ReadFile("/proc/sys/kernel/perf_event_paranoid").value()) <= 2;
}

}  // namespace

void ProfdTest::SetUp() {
  spawn_options_.directory = scratch_.path();
  // Nothing here may ask a server of the developer's for debug files.
  spawn_options_.environment = {"DEBUGINFOD_URLS="};
  SKIP_UNLESS(geteuid() == 0 || AnyUserMaySample(),
              "kernel.perf_event_paranoid forbids sampling: run the tests with sudo");
}

void ProfdTest::TearDown() {
  while (!processes_.empty()) {
    const Subprocess& process = *processes_.back();
    if (HasFailure()) std::cerr << "stderr of process " << process.pid() << ":\n" << process.err();
    const std::string perf_map = "/tmp/perf-" + PidOf(process) + ".map";
    processes_.pop_back();
    unlink(perf_map.c_str());
  }
}

void ProfdTest::DropPrivilege() {
  SKIP_UNLESS(AnyUserMaySample(), "kernel.perf_event_paranoid is above 2: only root may sample");
  if (geteuid() == 0) spawn_options_.user = kNobody;
}

std::string ProfdTest::Install(const std::string& path, const std::string& name) {
  return scratch_.Copy(path, name.empty() ? std::string(BaseName(path)) : name);
}

std::string ProfdTest::Tool(const std::string& path) {
  const std::string name = "bin/" + std::string(BaseName(path));
  return access(scratch_.PathOf(name).c_str(), X_OK) == 0 ? scratch_.PathOf(name)
                                                          : Install(path, name);
}

Subprocess& ProfdTest::Spawn(const Argv& argv) {
  return *processes_.emplace_back(std::make_unique<Subprocess>(argv, spawn_options_));
}

Subprocess& ProfdTest::StartReady(const Argv& argv, const std::string& greeting) {
  Subprocess& process = Spawn(argv);
  process.Await(greeting);
  return process;
}

Subprocess& ProfdTest::StartProgram(const std::string& name, const Argv& arguments) {
  return StartReady(Argv{Install("tests/programs/" + name)} + arguments);
}

Argv ProfdTest::Profd(const Argv& arguments) {
  const Argv sampler = sampler_ == "perf" ? Argv{"--events", events_} : Argv{"--sampler", sampler_};
  return Argv{Tool("daemon/profd"), "--socket", socket_} + sampler + arguments;
}

Argv ProfdTest::Profctl(const Argv& arguments) {
  return Argv{Tool("cli/profctl"), "--socket", socket_} + arguments;
}

Subprocess& ProfdTest::StartDaemon(const Argv& arguments) {
  return StartReady(Profd(arguments), "profd: ready");
}

Subprocess& ProfdTest::AttachTo(const Subprocess& target, const Argv& arguments) {
  return StartDaemon(Argv{"--pid", PidOf(target)} + arguments);
}

Subprocess& ProfdTest::RunAttached(const std::string& name, const Argv& arguments,
                                   const Argv& daemon_arguments) {
  Subprocess& program = StartProgram(name, arguments);
  AttachTo(program, daemon_arguments);
  program.Tell();
  const Outcome outcome = program.Wait();
  if (outcome.status == 0) return program;
  throw std::runtime_error(name + " exited with " + std::to_string(outcome.status));
}

std::string ProfdTest::Ctl(const Argv& arguments) {
  return OutputOf(Profctl(arguments), spawn_options_);
}

Folded ProfdTest::Fetch(const Argv& arguments) {
  return Folded(Ctl(Argv{"fetch", "--format=folded"} + arguments));
}

v1::Profile ProfdTest::FetchMessage(const v1::FetchRequest& request) {
  v1::Profile whole;
  for (const v1::Profile& part : FetchParts(socket_, request)) whole.MergeFrom(part);
  return whole;
}

v1::GetStatusResponse ProfdTest::Status() {
  v1::GetStatusResponse status;
  const auto parsed =
      google::protobuf::util::JsonStringToMessage(Ctl({"status", "--json"}), &status);
  if (!parsed.ok()) throw std::runtime_error("bad JSON from status: " + parsed.ToString());
  return status;
}

void ProfdTest::AwaitSamples(uint64_t count) {
  WaitUntil(std::to_string(count) + " samples", [&] { return Status().samples_taken() >= count; });
}

void BothEventsTest::SetUp() {
  ProfdTest::SetUp();
  events_ = per_cpu() ? "per-cpu" : "per-thread";
  if (per_cpu()) {
    REQUIRE_ROOT();
  } else {
    DropPrivilege();
  }
}

}  // namespace profd::testing

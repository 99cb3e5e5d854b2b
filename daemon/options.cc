#include "daemon/options.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/setting_limits.h"
#include "base/units.h"
#include "base/unix_socket.h"
#include "base/version.h"
#include "daemon/log.h"
#include "export/export.h"

namespace profd {
namespace {

constexpr const char* kDescription =
    "Samples running programs from outside, and serves their profiles to profctl.\n";

constexpr const char* kExamples = R"(Examples:
  profd --pid 1234                 attach to a process; then run `profctl fetch`
  profd -- make -j4                profile a command and its children, and print the result
  profd -o out.folded -- ./server  write the profile to a file instead
  profd --native-alloc -- ./app    show what a command allocates and never frees
  profd                            wait for `profctl attach PID`)";

constexpr uint64_t kLargestStackCopy = 64 * 1024;
constexpr uint64_t kSmallestStackCopy = 512;
constexpr uint64_t kSmallestBuffer = 64 * 1024;

using Setter = absl::Status (*)(const std::string& value, Options& options);

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

absl::Status AddPid(const std::string& value, Options& options) {
  pid_t pid = 0;
  if (!absl::SimpleAtoi(value, &pid) || pid <= 0) {
    return Invalid("'" + value + "' is not a process id. Find one with `pgrep -a NAME`");
  }
  options.pids.push_back(pid);
  return absl::OkStatus();
}

absl::Status SetSocket(const std::string& value, Options& options) {
  options.socket = value;
  return SocketAddress(value).status();
}

absl::Status SetOutput(const std::string& value, Options& options) {
  options.output = value;
  return value.empty() ? Invalid("the path is empty") : FormatForPath(value).status();
}

absl::Status SetPeriod(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.profiler.sampler.period, ParseDuration(value));
  return CheckPeriod(options.profiler.sampler.period);
}

absl::Status SetDepth(const std::string& value, Options& options) {
  int64_t depth = 0;
  if (!absl::SimpleAtoi(value, &depth)) return Invalid("'" + value + "' is not a whole number");
  options.profiler.depth = depth;
  return CheckDepth(depth);
}

absl::Status SetStackCopy(const std::string& value, Options& options) {
  options.profiler.auto_stack_copy = value == "auto";
  if (value == "auto") return absl::OkStatus();
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(value));
  if (bytes < kSmallestStackCopy || bytes > kLargestStackCopy) {
    return Invalid("the size must be between 512 and 64K, the most that the kernel copies");
  }
  options.profiler.sampler.stack_copy_bytes =
      std::min<uint64_t>(bytes, kLargestPerfStackCopy) / 8 * 8;
  return absl::OkStatus();
}

absl::Status SetBuffer(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.profiler.buffer_bytes, ParseSize(value));
  if (options.profiler.buffer_bytes < kSmallestBuffer) return Invalid("it must be at least 64K");
  return absl::OkStatus();
}

absl::Status SetAllocInterval(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.profiler.heap.interval, ParseSize(value));
  return CheckAllocInterval(options.profiler.heap.interval);
}

absl::Status SetSampler(const std::string& value, Options& options) {
  options.profiler.sampler_choice =
      value == "ptrace" ? SamplerChoice::kPtrace : SamplerChoice::kPerf;
  if (value == "perf" || value == "ptrace") return absl::OkStatus();
  return Invalid("'" + value + "' is not one of perf and ptrace");
}

absl::Status SetEvents(const std::string& value, Options& options) {
  for (const auto& [name, choice] :
       {std::pair{"auto", EventChoice::kAuto}, std::pair{"per-cpu", EventChoice::kPerCpu},
        std::pair{"per-thread", EventChoice::kPerThread}}) {
    options.profiler.events = choice;
    if (value == name) return absl::OkStatus();
  }
  return Invalid("'" + value + "' is not one of auto, per-cpu and per-thread");
}

void AddFlags(CLI::App& app, Options& options) {
  const auto add = [&](const std::string& name, const char* type, Setter set, const char* help) {
    const auto each = [&options, name, set](const std::string& value) {
      const absl::Status status = set(value, options);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    };
    app.add_option(name, CLI::callback_t([](const CLI::results_t&) { return true; }), help)
        ->type_name(type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each(each);
  };
  add("--pid", "PID", AddPid, "A running process to attach to; may be repeated");
  add("-o", "FILE", SetOutput,
      "Write the profile when the targets end; its extension picks the format");
  add("--socket", "PATH", SetSocket, "Where to listen [$PROFD_SOCKET, or a path for this user]");
  add("--period", "TIME", SetPeriod, "Time between samples of a running thread [1ms]");
  add("--depth", "N", SetDepth, "Frames kept per sample [512]");
  add("--stack-copy", "SIZE", SetStackCopy, "Stack copied per sample, up to 64K [auto]");
  add("--buffer", "SIZE", SetBuffer, "Memory for stored samples; the oldest leave first [64M]");
  add("--events", "KIND", SetEvents, "auto, per-cpu (needs privilege) or per-thread [auto]");
  add("--sampler", "NAME", SetSampler, "perf, or ptrace where perf is forbidden [perf]");
  app.add_flag_callback(
      "--no-continue-stacks", [&options] { options.profiler.continue_stacks = false; },
      "Cut a stack where its copy ends");
  app.add_flag_callback(
      "--no-kernel-frames", [&options] { options.profiler.sampler.kernel_frames = false; },
      "Leave the kernel's frames out of stacks");
  app.add_flag_callback(
      "--no-children", [&options] { options.profiler.sampler.follow_children = false; },
      "Do not follow forks");
  app.add_flag("--native-alloc", options.profiler.native_alloc,
               "Track the heap from the start; -o then writes what is live");
  add("--alloc-interval", "SIZE", SetAllocInterval,
      "Mean bytes between allocation samples; 1 takes every call [512K]");
  app.add_flag_callback(
      "--no-inject", [&options] { options.profiler.heap.inject = false; },
      "Never write into a running target, or signal it");
  app.add_flag("--allow-seccomp", options.profiler.heap.allow_seccomp,
               "Hook a target whose seccomp filter cannot be shown to allow it");
  app.set_version_flag("--version", absl::StrCat("profd ", kVersion));
}

class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(23); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: profd [OPTIONS] [--pid PID]...\n       profd [OPTIONS] -- COMMAND [ARGS]\n";
  }
};

absl::Status CheckWhole(const CLI::App& app, const Options& options, bool has_separator) {
  if (const std::vector<std::string> extras = app.remaining(); !extras.empty()) {
    const std::string& first = extras.front();
    if (first.starts_with('-')) return Invalid("unknown option " + first + ". See `profd --help`");
    return Invalid("unexpected '" + first + "'. Use `profd --pid PID` or `profd -- COMMAND`");
  }
  if (has_separator && options.command.empty()) return Invalid("a command must follow --");
  if (has_separator && !options.pids.empty()) return Invalid("give --pid or a command, not both");
  return absl::OkStatus();
}

}  // namespace

std::variant<Options, int> ParseOptions(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  Options options{.socket = DefaultSocketPath()};
  if (separator != end) options.command.assign(separator + 1, end);

  CLI::App app(kDescription, "profd");
  app.formatter(std::make_shared<HelpFormatter>())->footer(kExamples)->allow_extras();
  AddFlags(app, options);
  absl::Status status;
  try {
    app.parse(static_cast<int>(separator - argv), argv);
    status = CheckWhole(app, options, separator != end);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ValidationError& error) {
    status = Invalid(error.what());
  } catch (const CLI::ParseError& error) {
    status = Invalid(absl::StrCat(error.what(), ". See `profd --help`"));
  }
  if (!status.ok()) {
    Log(status);
    return kExitUsage;
  }
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();
    if (option->count() > 0 && name != "--pid" && name != "--socket") {
      options.daemon_flags.push_back(name);
    }
  }
  return options;
}

}  // namespace profd

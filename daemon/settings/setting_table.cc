#include "daemon/settings/setting_table.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "base/input/values.h"
#include "base/io/unix_socket.h"
#include "base/setting_limits.h"
#include "base/units.h"
#include "daemon/service/selector.h"
#include "daemon/settings/address.h"
#include "export/formats/format.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

constexpr uint64_t kLargestStackCopy = 64 * 1024;
constexpr uint64_t kSmallestStackCopy = 512;
constexpr uint64_t kSmallestBuffer = 64 * 1024;

using Use = Setting::Use;

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

absl::StatusOr<int> OneOf(const std::string& value, absl::Span<const char* const> choices) {
  absl::StatusOr<int> choice = Choose(value, choices);
  return choice.ok() ? choice : Invalid(absl::StrCat("it ", choice.status().message()));
}

// A list in one value would be taken for a name that nothing has.
absl::Status CheckIsOneName(const std::string& value) {
  if (value.empty()) return Invalid("the name is empty");
  if (value.find_first_of(", \t\n") == std::string::npos) return absl::OkStatus();
  return Invalid("'" + value +
                 R"(' is not one name. Repeat the flag, or write ["a", "b"] in a config file)");
}

absl::Status AddPid(const std::string& value, Options& options) {
  return AddPids(value, options.pids);
}

absl::Status SetSocket(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.socket, ParsePath(value));
  return SocketAddress(options.socket).status();
}

absl::Status SetOutput(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.output, ParsePath(value));
  return FormatForPath(value).status();
}

absl::Status SetDuration(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.duration, ParseDuration(value));
  return *options.duration > Duration() ? absl::OkStatus() : Invalid("it must be longer than 0");
}

absl::Status SetPeriod(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.engine.sampler.period, ParseDuration(value));
  return CheckPeriod(options.engine.sampler.period);
}

absl::Status SetDepth(const std::string& value, Options& options) {
  int64_t depth = 0;
  if (!absl::SimpleAtoi(value, &depth)) return Invalid("'" + value + "' is not a whole number");
  options.engine.depth = depth;
  return CheckDepth(depth);
}

absl::Status SetStackCopy(const std::string& value, Options& options) {
  options.engine.auto_stack_copy = absl::EqualsIgnoreCase(value, "auto");
  if (options.engine.auto_stack_copy) {
    options.engine.sampler.stack_copy_bytes = SamplerConfig().stack_copy_bytes;
    return absl::OkStatus();
  }
  const uint64_t bytes = ParseSize(value).value_or(0);
  if (bytes < kSmallestStackCopy || bytes > kLargestStackCopy) {
    return Invalid("it takes auto, or a size between 512 and 64K, the most that the kernel copies");
  }
  options.engine.sampler.stack_copy_bytes =
      std::min<uint64_t>(bytes, kLargestPerfStackCopy) / 8 * 8;
  return absl::OkStatus();
}

absl::Status SetBuffer(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.engine.buffer_bytes, ParseSize(value));
  if (options.engine.buffer_bytes < kSmallestBuffer) return Invalid("it must be at least 64K");
  return absl::OkStatus();
}

absl::Status SetAllocInterval(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.engine.heap.interval, ParseSize(value));
  return CheckAllocInterval(options.engine.heap.interval);
}

absl::Status SetSampler(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(const int choice, OneOf(value, {"perf", "ptrace"}));
  options.engine.sampler_choice = static_cast<SamplerChoice>(choice);
  return absl::OkStatus();
}

absl::Status SetEvents(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(const int choice, OneOf(value, {"auto", "per-cpu", "per-thread"}));
  options.engine.events = static_cast<EventChoice>(choice);
  return absl::OkStatus();
}

absl::Status AddName(const std::string& value, Options& options) {
  options.selectors.names.push_back(value);
  return CheckNamePattern(value);
}

absl::Status AddCgroup(const std::string& value, Options& options) {
  constexpr std::string_view kMountPoint = "/sys/fs/cgroup";
  if (value.empty()) return Invalid("the path is empty. See one with `cat /proc/PID/cgroup`");
  const std::string path =
      value.starts_with(kMountPoint) ? value.substr(kMountPoint.size()) : value;
  options.selectors.cgroups.push_back(path.starts_with('/') ? path : "/" + path);
  return absl::OkStatus();
}

absl::Status AddUnit(const std::string& value, Options& options) {
  options.selectors.units.push_back(value);
  if (value.find('/') == std::string::npos) return CheckIsOneName(value);
  return Invalid("'" + value + "' is not a unit's name. `systemctl list-units` shows them");
}

absl::Status SetProfileEvery(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.profile_dir.every, ParseDuration(value));
  if (options.profile_dir.every >= std::chrono::seconds(1)) return absl::OkStatus();
  return Invalid("it must be at least 1s");
}

absl::Status SetProfileDirSize(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN(options.profile_dir.max_bytes, ParseSize(value));
  return options.profile_dir.max_bytes > 0 ? absl::OkStatus() : Invalid("it must be more than 0");
}

absl::Status AddHttpHost(const std::string& value, Options& options) {
  options.http.hosts.push_back(value);
  return CheckIsOneName(value);
}

// The templates below take the members that lead from Options to the one that they set.
template <auto... Members>
absl::Status SetPath(const std::string& value, Options& options) {
  ASSIGN_OR_RETURN((options.*....*Members), ParsePath(value));
  return absl::OkStatus();
}

template <auto... Members>
absl::Status SetAddress(const std::string& value, Options& options) {
  (options.*....*Members) = value;
  return ListenAddress::Parse(value).status();
}

template <auto Member, const auto& Choices>
absl::Status SetChoice(const std::string& value, Options& options) {
  options.query.*Member = value;
  return OneOf(value, Choices).status();
}

template <bool WhenGiven, auto... Members>
absl::Status SetSwitch(const std::string& value, Options& options) {
  (options.*....*Members) = (value == "true") == WhenGiven;
  return absl::OkStatus();
}

constexpr auto kProfiler = &Options::engine;

constexpr auto kSettings = std::to_array<Setting>({
    {"pid", "PID,...", AddPid, Use::kAtStart, "Attach to processes, with all their descendants",
     true},
    {"name", "REGEX", AddName, Use::kLive, "Attach to processes by name, now and later", true},
    {"unit", "NAME", AddUnit, Use::kLive, "The same for a systemd unit or slice", true},
    {"cgroup", "PATH", AddCgroup, Use::kLive, "The same for a cgroup and those below it", true},
    {"all", nullptr, SetSwitch<true, &Options::selectors, &SelectorOptions::all>, Use::kLive,
     "The same for every process"},
    {"no-children", nullptr,
     SetSwitch<false, kProfiler, &EngineOptions::sampler, &SamplerConfig::follow_children>,
     Use::kAtStart, "Take each process alone, without its descendants"},

    {"period", "TIME", SetPeriod, Use::kLive, "Time between samples of a running thread [1ms]"},
    {"depth", "N", SetDepth, Use::kLive, "Frames kept per sample [512]"},
    {"stack-copy", "SIZE", SetStackCopy, Use::kAtStart,
     "Stack copied per sample, up to 64K [auto]"},
    {"no-continue-stacks", nullptr, SetSwitch<false, kProfiler, &EngineOptions::continue_stacks>,
     Use::kAtStart, "Cut a stack where its copy ends"},
    {"no-kernel-frames", nullptr,
     SetSwitch<false, kProfiler, &EngineOptions::sampler, &SamplerConfig::kernel_frames>,
     Use::kAtStart, "Leave the kernel's frames out of stacks"},
    {"buffer", "SIZE", SetBuffer, Use::kAtStart,
     "Memory for stored samples; the oldest leave first [64M]"},
    {"events", "KIND", SetEvents, Use::kAtStart,
     "auto, per-cpu (needs privilege) or per-thread [auto]"},
    {"sampler", "NAME", SetSampler, Use::kAtStart,
     "perf, or ptrace where perf is forbidden [perf]"},
    {"off-cpu", nullptr, SetSwitch<true, kProfiler, &EngineOptions::off_cpu>, Use::kLive,
     "Watch waits from the start; -o then writes wall-clock time"},

    {"native-alloc", nullptr, SetSwitch<true, kProfiler, &EngineOptions::native_alloc>, Use::kLive,
     "Track the heap from the start; -o then writes what is live"},
    {"alloc-interval", "SIZE", SetAllocInterval, Use::kLive,
     "Mean bytes between allocation samples; 1 takes every call [512K]"},
    {"no-inject", nullptr, SetSwitch<false, kProfiler, &EngineOptions::heap, &HeapOptions::inject>,
     Use::kAtStart, "Never write into a running target, or signal it"},
    {"allow-seccomp", nullptr,
     SetSwitch<true, kProfiler, &EngineOptions::heap, &HeapOptions::allow_seccomp>, Use::kAtStart,
     "Hook a target whose seccomp filter cannot be read"},

    {"duration", "TIME", SetDuration, Use::kFlagOnly,
     "Watch this long, print or write the profile, and exit"},
    {"kind", "KIND", SetChoice<&Query::kind, kKindNames>, Use::kFlagOnly,
     "Of that profile: cpu, wall, off-cpu, native-alloc, class-alloc or event [cpu]"},
    {"event", "NAME", SetChoice<&Query::event, kEventNames>, Use::kFlagOnly,
     "For --kind=event, which it implies: page-faults, context-switches,\ncycles, instructions, "
     "cache-misses or branch-misses"},
    {"alloc", "WHICH", SetChoice<&Query::alloc, kViewNames>, Use::kFlagOnly,
     "Of native allocations: live or total [live]"},
    {"output", "FILE", SetOutput, Use::kAtStart,
     "Write the profile to a file, whose extension picks the format"},
    {"profile-dir", "DIR", SetPath<&Options::profile_dir, &ProfileDirOptions::path>, Use::kLive,
     "Save a profile here now and then, and when a target ends"},
    {"profile-every", "TIME", SetProfileEvery, Use::kLive, "How often [1m]"},
    {"profile-dir-size", "SIZE", SetProfileDirSize, Use::kLive,
     "The oldest profiles there are deleted beyond this [1G]"},

    {"socket", "PATH", SetSocket, Use::kAtStart,
     "Where to listen [$PROFD_SOCKET, or a path for this user]"},
    {"http", "ADDR", SetAddress<&Options::http, &HttpOptions::address>, Use::kAtStart,
     "Serve pages, pprof and metrics, as at 127.0.0.1:7070 [off]"},
    {"http-token-file", "FILE", SetPath<&Options::http, &HttpOptions::token_file>, Use::kLive,
     "The token that HTTP clients must send; needed off loopback"},
    {"http-host", "NAME", AddHttpHost, Use::kLive,
     "Another name that HTTP clients use for this host", true},
    {"listen", "ADDR", SetAddress<&Options::tls, &TlsOptions::address>, Use::kAtStart,
     "Serve gRPC over TCP too, with mutual TLS [off]"},
    {"tls-cert", "FILE", SetPath<&Options::tls, &TlsOptions::cert>, Use::kAtStart,
     "For --listen: this host's certificate"},
    {"tls-key", "FILE", SetPath<&Options::tls, &TlsOptions::key>, Use::kAtStart, "Its private key"},
    {"tls-ca", "FILE", SetPath<&Options::tls, &TlsOptions::ca>, Use::kAtStart,
     "Who signs the certificates of clients"},

    {"config", "FILE", SetPath<&Options::config>, Use::kFlagOnly,
     "These settings in TOML; flags win, and SIGHUP reloads it"},
    {"check", nullptr, SetSwitch<true, &Options::check_only>, Use::kFlagOnly,
     "Check the settings, and exit"},
    {"service", nullptr, SetSwitch<true, &Options::service>, Use::kFlagOnly,
     "Default to what suits always on: a period of 10ms"},
    {"read-filters", nullptr, SetSwitch<true, &Options::reads_filters>, Use::kFlagOnly,
     "For profd-filters@.service: answer one request on stdin"},
});

}  // namespace

std::span<const Setting> AllSettings() { return kSettings; }

const Setting* FindSetting(const std::string& name) {
  const auto* found = std::ranges::find(kSettings, name, &Setting::name);
  return found == kSettings.end() ? nullptr : found;
}

}  // namespace profd

#include "daemon/settings/idle_settings.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdlib>

#include "profile/sample_type.h"

namespace profd {
namespace {

struct Rule {
  bool holds;
  std::vector<std::string> idle;
  const char* why;
};

std::vector<Rule> RulesFor(const Options& options) {
  const v1::Kind kind = options.profile.kind();
  const bool once = options.duration.has_value();
  const bool has_profile = once || !options.command.empty() || !options.output.empty();
  // The service manager may hand over a socket for HTTP, and does not tell a --check of it.
  const bool may_serve_http =
      !options.http.address.empty() || options.service || getenv("LISTEN_FDS") != nullptr;
  const EngineOptions& engine = options.engine;
  constexpr const char* kOtherKind = "with this --kind and --duration. Leave it out";
  return {
      {!has_profile,
       {"kind", "alloc", "event"},
       "without --duration, -o or a command. Add one, or give it to `profctl fetch`"},
      {once,
       {"http", "http-token-file", "http-host", "listen", "tls-cert", "tls-key", "tls-ca",
        "profile-dir", "profile-every", "profile-dir-size"},
       "with --duration, which takes one profile and serves nothing. Leave one of them out"},
      {once && !HasWaits(kind), {"off-cpu"}, kOtherKind},
      {once && kind != v1::KIND_NATIVE_ALLOC, {"native-alloc", "allow-seccomp"}, kOtherKind},
      {once && !TraitsOf(kind).is_allocation, {"alloc-interval"}, kOtherKind},
      {engine.sampler_choice == SamplerChoice::kPtrace && engine.events != EventChoice::kAuto,
       {"events"},
       "with --sampler=ptrace, which opens no perf events. Leave it out"},
      {options.profile_dir.path.empty(),
       {"profile-every", "profile-dir-size"},
       "without --profile-dir. Add that"},
      {!may_serve_http, {"http-token-file", "http-host"}, "without --http. Add that"},
      {options.tls.address.empty(),
       {"tls-cert", "tls-key", "tls-ca"},
       "without --listen. Add that"},
  };
}

bool Sets(const std::vector<Assignment>& assignments, const std::string& name) {
  return std::ranges::any_of(
      assignments, [&](const Assignment& it) { return it.name == name && it.value != "false"; });
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CheckForIdleSettings(const Options& options) {
  for (const Assignment& flag : options.flags) {
    if (!options.reads_filters || flag.name == "read-filters") continue;
    return absl::InvalidArgumentError("--read-filters takes no --" + flag.name + ". Leave it out");
  }
  std::vector<std::string> warnings;
  std::vector<std::string> named;
  for (const Rule& rule : RulesFor(options)) {
    for (const std::string& name : rule.idle) {
      if (!rule.holds || std::ranges::count(named, name) > 0) continue;
      named.push_back(name);
      const std::string problem = absl::StrCat(name, " has no effect ", rule.why);
      if (Sets(options.flags, name)) return absl::InvalidArgumentError("--" + problem);
      if (Sets(options.from_config, name)) warnings.push_back(options.config + ": " + problem);
    }
  }
  return warnings;
}

}  // namespace profd

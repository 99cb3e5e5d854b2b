#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "engine/options.h"
#include "profile/query/query.h"
#include "proto/service.pb.h"

namespace profd {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

// Patterns for processes to attach to, now and later. One match is enough.
struct SelectorOptions {
  std::vector<std::string> names;
  std::vector<std::string> cgroups;
  std::vector<std::string> units;
  bool all = false;

  bool empty() const { return names.empty() && cgroups.empty() && units.empty() && !all; }
  bool operator==(const SelectorOptions&) const = default;
};

struct ProfileDirOptions {
  // Empty if there is none.
  std::string path;
  Duration every = std::chrono::minutes(1);
  uint64_t max_bytes = uint64_t{1} << 30;
};

struct HttpOptions {
  // Empty if it is off.
  std::string address;
  std::string token_file;
  // Names that clients may use for this host, besides its own.
  std::vector<std::string> hosts;
};

// gRPC over TCP. The last three are paths of PEM files.
struct TlsOptions {
  // Empty if it is off.
  std::string address;
  std::string ca;
  std::string cert;
  std::string key;
};

// One value of one setting, as it was given.
struct Assignment {
  std::string name;
  std::string value;
};

struct Options {
  EngineOptions engine;
  std::vector<pid_t> pids;
  std::vector<std::string> command;
  SelectorOptions selectors;
  std::string socket;
  // Empty if no profile is to be written.
  std::string output;
  // The profile that profd itself writes or prints, and its --kind, --alloc and --event as typed.
  v1::FetchRequest profile;
  Query query;
  // If it is set, profd serves nothing, and exits after watching for this long.
  std::optional<Duration> duration;
  ProfileDirOptions profile_dir;
  HttpOptions http;
  TlsOptions tls;

  std::string config;
  bool service = false;
  bool check_only = false;
  bool reads_filters = false;

  // What the above was made from.
  std::vector<Assignment> flags;
  std::vector<Assignment> from_config;
};

}  // namespace profd

#include "daemon/settings/load_options.h"

#include <absl/strings/str_cat.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/input/values.h"
#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "base/version.h"
#include "daemon/log.h"
#include "daemon/settings/address.h"
#include "daemon/settings/config_file.h"
#include "daemon/settings/idle_settings.h"
#include "daemon/settings/setting_table.h"
#include "export/formats/format.h"
#include "profile/near_matches.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr const char* kDescription =
    "Samples running programs from outside, and serves their profiles to profctl.\n";

constexpr const char* kExamples = R"(Examples:
  profd --pid 1234 --duration 10s  print a profile of the next 10 s, and exit
  profd --pid 1234                 attach to a process; then run `profctl fetch`
  profd -- make -j4                profile a command and its children, and print the result
  profd -o out.folded -- ./server  write the profile to a file instead
  profd --kind wall -- ./app       show where a command waits, too
  profd --native-alloc -- ./app    show what a command allocates and never frees
  profd --unit redis --name node   attach to all that match, across restarts
  profd                            wait for `profctl attach PID`)";

constexpr auto kServicePeriod = std::chrono::milliseconds(10);

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(27); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: profd [OPTIONS] [--pid PID,...]\n"
           "       profd [OPTIONS] --pid PID,... --duration TIME\n"
           "       profd [OPTIONS] -- COMMAND [ARGS]\n";
  }
};

void AddFlags(CLI::App& app, std::vector<Assignment>& flags) {
  for (const Setting& setting : AllSettings()) {
    const std::string name = setting.name;
    const std::string spelling = (name == "output" ? "-o,--" : "--") + name;
    if (setting.type == nullptr) {
      // --NAME=off counts as less than none, and overrules the config file.
      const auto add = [&flags, name](int64_t count) {
        flags.push_back({name, count > 0 ? "true" : "false"});
      };
      app.add_flag_function(spelling, add, setting.help);
      continue;
    }
    app.add_option(spelling, CLI::callback_t([](const CLI::results_t&) { return true; }),
                   setting.help)
        ->type_name(setting.type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([&flags, name](const std::string& value) { flags.push_back({name, value}); });
  }
  app.set_version_flag("--version", absl::StrCat("profd ", kVersion));
}

absl::Status Unexpected(const std::string& word) {
  if (!word.starts_with('-')) {
    return Invalid("unexpected '" + word + "'. Use `profd --pid PID` or `profd -- COMMAND`");
  }
  std::vector<std::string> known;
  for (const Setting& setting : AllSettings()) known.push_back(std::string("--") + setting.name);
  const std::string flag = word.substr(0, word.find('='));
  const bool is_near = flag.size() > 2 && !NearMatches(flag, known, 1).empty();
  return Invalid("unknown option " + flag + ". " +
                 (is_near ? Suggestion(flag, known) : "See `profd --help`"));
}

absl::Status Apply(const std::vector<Assignment>& assignments, Options& options) {
  for (const Assignment& it : assignments) {
    const absl::Status status = FindSetting(it.name)->set(it.value, options);
    if (!status.ok()) return Invalid(absl::StrCat("--", it.name, ": ", status.message()));
  }
  return absl::OkStatus();
}

absl::Status CheckWhole(const Options& options) {
  if (!options.command.empty() && !options.pids.empty()) {
    return Invalid("give --pid or a command, not both");
  }
  if (options.duration && !options.command.empty()) {
    return Invalid(
        "--duration is not for a command, which is profiled to its end. Use `profd -- timeout "
        "SECONDS COMMAND`");
  }
  if (options.duration && options.pids.empty() && options.selectors.empty()) {
    return Invalid("--duration needs a process to watch. Add --pid PID");
  }
  const TlsOptions& tls = options.tls;
  if (!tls.address.empty() && (tls.ca.empty() || tls.cert.empty() || tls.key.empty())) {
    return Invalid("--listen requires mutual TLS. Add --tls-cert, --tls-key and --tls-ca");
  }
  const HttpOptions& http = options.http;
  if (!http.address.empty() && http.token_file.empty() &&
      !ListenAddress::Parse(http.address)->is_loopback()) {
    return Invalid(
        "--http off loopback needs a token. Make one with `openssl rand -hex 16 > FILE`, "
        "and add --http-token-file FILE");
  }
  return absl::OkStatus();
}

// Its kind is what the query says, or else what --native-alloc or --off-cpu watches.
absl::Status ChooseProfile(Options& options) {
  v1::FetchRequest& profile = options.profile;
  if (options.engine.off_cpu) profile.set_kind(v1::KIND_WALL);
  if (options.engine.native_alloc) profile.set_kind(v1::KIND_NATIVE_ALLOC);
  RETURN_IF_ERROR(ReadKind(options.query, profile));
  options.engine.off_cpu |= HasWaits(profile.kind());
  options.engine.native_alloc |= profile.kind() == v1::KIND_NATIVE_ALLOC;
  ASSIGN_OR_RETURN(const Format format, FormatForPath(options.output));
  FitShape(format, profile.kind(), {}, *profile.mutable_shape());
  return CheckFitsKind(options.query, profile);
}

absl::StatusOr<Options> Compose(const std::vector<Assignment>& flags,
                                const std::vector<std::string>& command) {
  Options first_look;
  RETURN_IF_ERROR(Apply(flags, first_look));
  Options options{.command = command, .socket = DefaultSocketPath(), .flags = flags};
  if (first_look.service) options.engine.sampler.period = kServicePeriod;
  if (!first_look.config.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(first_look.config));
    ASSIGN_OR_RETURN(options.from_config, ParseConfig(text, first_look.config));
  }
  RETURN_IF_ERROR(Apply(options.from_config, options));
  RETURN_IF_ERROR(Apply(flags, options));
  RETURN_IF_ERROR(CheckWhole(options));
  RETURN_IF_ERROR(ChooseProfile(options));
  ASSIGN_OR_RETURN(const std::vector<std::string> warnings, CheckForIdleSettings(options));
  for (const std::string& warning : warnings) Warn(warning);
  return options;
}

std::vector<std::string> ValuesOf(const Setting& setting, const Options& options) {
  std::vector<std::string> values;
  for (const auto* source : {&options.from_config, &options.flags}) {
    for (const Assignment& it : *source) {
      if (it.name != setting.name) continue;
      if (!setting.repeats) values.clear();
      values.push_back(it.value);
    }
  }
  return values;
}

}  // namespace

std::variant<Options, int> ParseOptions(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  std::vector<Assignment> flags;
  CLI::App app(kDescription, "profd");
  app.formatter(std::make_shared<HelpFormatter>())->footer(kExamples)->allow_extras();
  AddFlags(app, flags);
  absl::StatusOr<Options> options;
  try {
    std::vector<std::string> arguments =
        JoinPidArguments({std::min(argv + 1, separator), separator});
    std::ranges::reverse(arguments);
    app.parse(std::move(arguments));
    if (!app.remaining().empty()) {
      options = Unexpected(app.remaining().front());
    } else if (separator + 1 == end) {
      options = Invalid("a command must follow --");
    } else {
      options = Compose(flags, {separator == end ? end : separator + 1, end});
    }
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    options = Invalid(absl::StrCat(error.what(), ". See `profd --help`"));
  }
  if (options.ok()) return *std::move(options);
  Log(options.status());
  return kExitUsage;
}

absl::StatusOr<Options> ReloadOptions(const Options& current) {
  return Compose(current.flags, current.command);
}

std::vector<std::string> ChangesThatNeedRestart(const Options& running, const Options& reloaded) {
  std::vector<std::string> names;
  for (const Setting& setting : AllSettings()) {
    if (setting.use == Setting::Use::kAtStart &&
        ValuesOf(setting, running) != ValuesOf(setting, reloaded)) {
      names.emplace_back(setting.name);
    }
  }
  return names;
}

}  // namespace profd

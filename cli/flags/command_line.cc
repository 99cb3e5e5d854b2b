#include "cli/flags/command_line.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <utility>

#include "base/input/values.h"
#include "base/text.h"
#include "base/version.h"
#include "profile/near_matches.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

using Command = Invocation::Command;

constexpr const char* kExamples = R"(Examples:
  profd --pid 1234 &                 start the daemon on a running process
  profctl fetch --duration 10s       where its CPU time goes in the next 10 s
  profctl fetch -o flame.html        all that is stored, as a flame graph
  profctl top                        what is hot right now
  profctl fetch --kind=native-alloc  who allocated the memory that is not freed
  profctl callers malloc             who calls malloc

`profctl COMMAND --help` lists a command's flags.
Exit status: 0 done, 1 failed, 2 wrong usage.)";

constexpr const char* kFetchExamples = R"(Examples:
  profctl fetch                                all that is stored, at once
  profctl fetch --duration 10s                 the next 10 s
  profctl fetch --from 14:30 --duration 10s    10 s from then
  profctl fetch --last 1m --tree=exclusive     hot functions, and their callers
  profctl fetch --frames=managed --tags=none   only the runtime's own code
  profctl fetch --kind=native-alloc            who allocated what is still live
  profctl fetch --event=page-faults            who touches fresh memory
  profctl fetch --from 14:30 --to 14:32:10 --thread worker -o out.json)";

constexpr const char* kShowExamples = R"(Examples:
  profctl show incident.profd --tree=exclusive
  profctl show incident.profd --last 30s -o incident.pprof)";

constexpr const char* kTopExamples = R"(Keys:
  f function   c code   t VM tag   u user tag   h thread   p process   l class
  arrows move   Enter callers   Esc back   s sort   Space pause   q quit

Examples:
  profctl top --by=thread --last 30s
  profctl top --kind=native-alloc      who holds memory now)";

constexpr const char* kDiffExamples = R"(Examples:
  profctl diff old.profd new.profd
  profctl diff old.profd new.profd -o diff.html               as a flame graph
  profctl diff old.profd new.profd --absolute --fail-above 5  in CI)";

constexpr const char* kCallersExamples = R"(Examples:
  profctl callers malloc
  profctl callers Parser::Next --last 30s
  profctl callers init@server.c        one of several functions of that name)";

constexpr const char* kAnnotateExamples = R"(Examples:
  profctl annotate Parser::Next
  profctl annotate hash@table.c --duration 5s)";

std::string KindHelp() {
  return absl::StrJoin(kKindTraits, "\n", [](std::string* help, const KindTraits& kind) {
    absl::StrAppendFormat(help, "%-14s%s", kind.flag, kind.measures);
  });
}

// The commands and flags, with their help. Values stay text here, for Interpret.
class Grammar {
 public:
  explicit Grammar(const std::vector<std::string>& arguments)
      : arguments_(JoinPidArguments(arguments)),
        app_("Fetches profiles from profd, and tells it what to sample.", "profctl") {
    app_.get_formatter()->column_width(28);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->label("Positionals", "Arguments");
    app_.set_help_flag("-h,--help", "Print this help");
    app_.allow_extras()->require_subcommand(0, 1)->footer(kExamples);
    AddCommon(app_);
    AddExport(AddCommand(Command::kFetch, "fetch", "Print or save a profile", kFetchExamples));
    CLI::App& show = AddCommand(Command::kShow, "show", "Print a saved profile", kShowExamples);
    AddValue(show, "FILE", "", flags_.file, "From `profctl fetch -o NAME.profd`, or - for stdin");
    AddExport(show);
    AddTop();
    AddDiff();
    AddFunctionView(Command::kCallers, "callers", "Show a function's callers and callees",
                    kCallersExamples);
    AddFunctionView(Command::kAnnotate, "annotate", "Show a function's time by line and address",
                    kAnnotateExamples);
    AddControls();
  }

  absl::StatusOr<Invocation> Parse() {
    try {
      app_.parse(std::vector<std::string>(arguments_.rbegin(), arguments_.rend()));
    } catch (const CLI::CallForHelp&) {
      // CLI11 leaves two empty lines between groups of flags.
      return Invocation{.text = absl::StrReplaceAll(app_.help(), {{"\n\n\n", "\n\n"}})};
    } catch (const CLI::CallForVersion& version) {
      return Invocation{.text = std::string(version.what()) + "\n"};
    } catch (const CLI::Error& error) {
      return absl::InvalidArgumentError(Printable(error.what()) + ". " + SeeHelp());
    }
    for (const std::string& extra : app_.remaining(/*recurse=*/true)) {
      if (extra != "--") return Unexpected(extra);
    }
    for (const auto& [command, parser] : commands_) {
      if (parser->parsed()) return Interpret(command, flags_);
    }
    return absl::InvalidArgumentError(
        "a command is missing. Try `profctl fetch`, or see `profctl --help`");
  }

 private:
  static CLI::Option* AddValue(CLI::App& command, const std::string& name, const char* type,
                               Flags::Value& value, const std::string& help) {
    const auto store = [&value](const CLI::results_t& results) {
      value = results.back();
      return true;
    };
    return command.add_option(name, store, help)->type_name(type)->take_last();
  }

  static CLI::Option* AddValues(CLI::App& command, const std::string& name, const char* type,
                                Flags::Values& values, const std::string& help) {
    const auto store = [&values](const CLI::results_t& results) {
      values = results;
      return true;
    };
    return command.add_option(name, store, help)->type_name(type)->take_all();
  }

  void AddPids(CLI::App& command, const char* help) {
    AddValues(command, "PID", "", flags_.pids, help)->expected(0, -1)->allow_extra_args();
  }

  void AddPidFilter(CLI::App& command) {
    AddValues(command, "--pid", "PID,...", flags_.query.pids, "Processes, with their descendants");
    command.add_flag("--no-children", flags_.query.no_children, "Those processes alone");
  }

  // Flags take milliseconds to add, so a command that cannot be meant goes without most.
  bool MayBeMeant(const CLI::App& command) const {
    return &command == &app_ || std::ranges::count(arguments_, command.get_name()) > 0;
  }

  void AddCommon(CLI::App& command) {
    if (!MayBeMeant(command)) return;
    command.set_version_flag("--version", std::string("profctl ") + kVersion, "Print the version");
    AddValue(command, "--socket", "PATH", flags_.socket,
             "The daemon's socket; else $PROFD_SOCKET, or the\nplace where profd puts it");
    // Only the main help lists these.
    const char* group = &command == &app_ ? "A daemon on another host" : "";
    AddValue(command, "--connect", "HOST:PORT", flags_.connect, "Its --listen address")
        ->group(group);
    AddValue(command, "--tls-ca", "FILE", flags_.tls_ca, "Who signed its certificate")
        ->group(group);
    AddValue(command, "--tls-cert", "FILE", flags_.tls_cert, "Your certificate")->group(group);
    AddValue(command, "--tls-key", "FILE", flags_.tls_key, "Your private key")->group(group);
  }

  CLI::App& AddCommand(Command command, const char* name, const char* help, const char* examples) {
    CLI::App& parser = *app_.add_subcommand(name, help)->group("Commands")->footer(examples);
    AddCommon(parser);
    commands_.emplace_back(command, &parser);
    return parser;
  }

  void AddQuery(CLI::App& command) {
    if (!MayBeMeant(command)) return;
    // A saved profile has no use for some of these.
    const bool has_daemon = command.get_name() != "show" && command.get_name() != "diff";
    if (!has_daemon) command.option_defaults()->group("");
    AddValue(command, "--kind", "KIND", flags_.query.kind, KindHelp());
    AddValue(command, "--event", "NAME", flags_.query.event,
             "page-faults, context-switches, cycles,\ninstructions, cache-misses or branch-misses");
    AddValue(command, "--alloc", "WHICH", flags_.query.alloc,
             "Of native allocations: live (default) or total");

    command.option_defaults()->group("Window (by default, all that is stored)");
    AddValue(command, "--duration", "TIME", flags_.query.window.duration,
             has_daemon ? "Watch this long, as in 10s: from now, or from --from"
                        : "This long from --from, as in 10s");
    AddValue(command, "--last", "TIME", flags_.query.window.last,
             "The time just past, as in 30s or 5m");
    AddValue(command, "--from", "WHEN", flags_.query.window.from,
             "14:30:05, 2026-01-31T14:30:05, epoch seconds as\n@1767000000.5, or monotonic "
             "microseconds as 123us");
    AddValue(command, "--to", "WHEN", flags_.query.window.to, "The same, for the end");

    command.option_defaults()->group("Filters (repeat one to select several values)");
    AddPidFilter(command);
    if (has_daemon) {
      AddValues(command, "--service", "NAME", flags_.query.services,
                "A service or program, across restarts");
      AddValues(command, "--unit", "NAME", flags_.query.units, "A systemd unit");
      AddValues(command, "--container", "ID", flags_.query.containers, "A container");
    }
    AddValues(command, "--thread", "TID|NAME", flags_.query.threads,
              "A thread, or a pattern such as 'worker-*'");
    AddValues(command, "--task", "TASK", flags_.query.tasks,
              "mutator, compiler, marker, sweeper, scavenger, other");
    AddValues(command, "--vm-tag", "TAG", flags_.query.vm_tags,
              "Managed, Native, Kernel, GCNewSpace..., or an entry");
    AddValues(command, "--user-tag", "TAG", flags_.query.user_tags,
              "A label that the application set");
    AddValues(command, "--class", "NAME", flags_.query.classes, "A class, with --kind=class-alloc");

    command.option_defaults()->group("Shape (the first value is the default)");
    AddValue(command, "--frames", "WHICH", flags_.frames, "all, or managed to drop native frames");
    command.add_flag("--show-invisible", flags_.show_invisible, "Keep a runtime's trampolines");
    command.add_flag("--no-inline", flags_.no_inline,
                     "Name native code by its symbols alone, which is faster");
  }

  void AddExport(CLI::App& fetch) {
    AddValue(fetch, "--format", "FORMAT", flags_.format,
             "text (default), html, folded, json, timeline, pprof,\nspeedscope, devtools, or profd "
             "to save it");
    AddValue(fetch, "-o,--output", "FILE", flags_.output,
             "Write a file; an extension such as .html,\n.pprof or .profd picks the format");
    AddQuery(fetch);
    AddValue(fetch, "--tags", "ORDER", flags_.tags, "vm, user, vm-user, user-vm or none");
    AddValue(fetch, "--tree", "TREE", flags_.tree, "inclusive (callers first) or exclusive");
    AddValue(fetch, "--by", "UNIT", flags_.by, "function, or code for each compiled region");
    fetch.add_flag("--transitions", flags_.transitions, "Mark inlining, and changes of code kind");
  }

  void AddTop() {
    CLI::App& top = AddCommand(Command::kTop, "top", "Show what is hot, live", kTopExamples);
    if (!MayBeMeant(top)) return;
    AddValue(top, "--by", "ROWS", flags_.by,
             "function (default), code, tag, user-tag, thread,\nprocess or class");
    AddValue(top, "--interval", "TIME", flags_.interval, "Between updates; 1s by default");
    AddValue(top, "-n,--count", "N", flags_.count, "Print N tables as plain text, and end");
    AddQuery(top);
    for (const char* flag : {"--duration", "--from", "--to"}) top.get_option(flag)->group("");
    top.get_option("--last")->group("Options")->description(
        "The window: 5s by default, and all for a live heap");
  }

  void AddDiff() {
    CLI::App& diff =
        AddCommand(Command::kDiff, "diff", "Compare two saved profiles", kDiffExamples);
    AddValue(diff, "BEFORE", "", flags_.file, "From `profctl fetch -o NAME.profd`");
    AddValue(diff, "AFTER", "", flags_.after, "Another of the same kind");
    diff.add_flag("--absolute", flags_.absolute,
                  "Compare amounts and not shares, for runs that\ndid the same work");
    AddValue(diff, "--fail-above", "PERCENT", flags_.fail_above,
             "Exit with 1 if a function grew by more than this\nmuch of the profile, and beyond "
             "the noise");
    AddValue(diff, "--format", "FORMAT", flags_.format, "text (default) or html");
    AddValue(diff, "-o,--output", "FILE", flags_.output,
             "Write a file; .txt or .html picks the format");
    AddQuery(diff);
    AddValue(diff, "--tags", "ORDER", flags_.tags,
             "In the graph: vm, user, vm-user, user-vm or none");
    AddValue(diff, "--tree", "TREE", flags_.tree, "Of the graph: inclusive or exclusive");
  }

  void AddFunctionView(Command command, const char* name, const char* help, const char* examples) {
    CLI::App& view = AddCommand(command, name, help, examples);
    AddValue(view, "FUNCTION", "", flags_.function,
             "Its name, with or without scopes and parameters");
    AddValue(view, "-o,--output", "FILE", flags_.output, "Write a file");
    AddValue(view, "--file", "FILE", flags_.file, "Read a saved profile, with no daemon");
    AddQuery(view);
  }

  void AddControls() {
    AddCommand(Command::kStatus, "status", "Show targets, samples, losses and advice",
               "Example:\n  profctl status --json | jq .losses")
        .add_flag("--json", flags_.json, "Print every field and every target as JSON");
    CLI::App& stacks = AddCommand(Command::kStacks, "stacks", "Show every thread's stack now",
                                  "Example:\n  profctl stacks --pid 1234");
    AddPidFilter(stacks);
    stacks.add_flag("--json", flags_.json, "Print every thread as JSON");
    CLI::App& attach = AddCommand(Command::kAttach, "attach", "Start to sample processes",
                                  "Example:\n  profctl attach $(pgrep node)");
    AddPids(attach, "Processes, each with all its descendants");
    attach.add_flag("--no-children", flags_.query.no_children, "Take each process alone");
    AddPids(
        AddCommand(Command::kDetach, "detach", "Stop sampling processes, and keep their samples",
                   "Example:\n  profctl detach 1234"),
        "Processes that `profctl status` lists");
    AddCommand(Command::kClear, "clear", "Drop all stored samples",
               "Example:\n  profctl clear; ./load-test; profctl fetch");
    AddPids(AddCommand(Command::kDoctor, "doctor", "Check what you can profile here",
                       "Examples:\n  profctl doctor\n  profctl doctor 1234"),
            "Check this process too");
    CLI::App& set = AddCommand(Command::kSet, "set", "Change how targets are sampled from now on",
                               "Examples:\n  profctl set --period 250us --depth 1024\n"
                               "  profctl set --alloc-interval 64K --native-alloc=on");
    AddValue(set, "--period", "TIME", flags_.period,
             "Between samples of a running thread, from 50us");
    AddValue(set, "--depth", "N", flags_.depth, "The most frames that a sample keeps");
    AddValue(set, "--off-cpu,--wall", "on|off", flags_.off_cpu, "Keep watching where threads wait");
    AddValue(set, "--native-alloc", "on|off", flags_.native_alloc,
             "Track malloc and free in every target");
    AddValue(set, "--class-alloc", "on|off", flags_.class_alloc,
             "Keep watching a runtime's objects");
    AddValue(set, "--alloc-interval", "SIZE", flags_.alloc_interval,
             "Mean bytes between allocation samples, or 1 for\nall; for tracking that starts from "
             "now on");
  }

  const CLI::App& Chosen() const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    return chosen.empty() ? app_ : *chosen[0];
  }

  std::string SeeHelp() const {
    return &Chosen() == &app_ ? "See `profctl --help`"
                              : "See `profctl " + Chosen().get_name() + " --help`";
  }

  absl::Status Unexpected(const std::string& word) const {
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : Chosen().get_options()) {
        if (option->nonpositional()) {
          known.push_back(option->get_name());
        }
      }
      const std::string flag = word.substr(0, word.find('='));
      const bool is_near = flag.size() > 2 && !NearMatches(flag, known, 1).empty();
      return absl::InvalidArgumentError("unknown flag " + Quoted(flag) + ". " +
                                        (is_near ? Suggestion(flag, known) : SeeHelp()));
    }
    if (&Chosen() != &app_) {
      return absl::InvalidArgumentError("unexpected argument " + Quoted(word) + ". " + SeeHelp());
    }
    known.reserve(commands_.size());
    for (const auto& [command, parser] : commands_) known.push_back(parser->get_name());
    return absl::InvalidArgumentError("this version has no command " + Quoted(word) + ". " +
                                      Suggestion(word, known));
  }

  const std::vector<std::string> arguments_;
  Flags flags_;
  CLI::App app_;
  std::vector<std::pair<Command, const CLI::App*>> commands_;
};

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0] != "help") return Grammar(arguments).Parse();
  std::vector<std::string> asking(arguments.begin() + 1, arguments.end());
  asking.emplace_back("--help");
  return Grammar(asking).Parse();
}

}  // namespace profd

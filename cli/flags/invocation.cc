#include "cli/flags/invocation.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/types/span.h>

#include <cmath>

#include "base/input/values.h"
#include "base/setting_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/near_matches.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

using Command = Invocation::Command;

absl::Status Usage(const std::string& message) { return absl::InvalidArgumentError(message); }

absl::Status InFlag(const char* flag, const absl::Status& status) {
  return status.ok() ? status : Usage(flag + (": " + std::string(status.message())));
}

template <typename Value>
absl::StatusOr<Value> InFlag(const char* flag, absl::StatusOr<Value> result) {
  RETURN_IF_ERROR(InFlag(flag, result.status()));
  return result;
}

// The position of the value among `choices`, of which the first is the default.
absl::StatusOr<int> Choose(const char* flag, const Flags::Value& value,
                           absl::Span<const char* const> choices) {
  absl::StatusOr<int> choice = value ? profd::Choose(*value, choices) : 0;
  if (choice.ok()) return choice;
  return Usage(flag + (" " + std::string(choice.status().message())));
}

// Empty if it is not given.
absl::StatusOr<std::string> ReadPath(const char* flag, const Flags::Value& value) {
  return value ? InFlag(flag, ParsePath(*value)) : std::string();
}

// The window and the filters.
absl::Status ReadSamples(const Flags& flags, Invocation& invocation) {
  const Query& query = flags.query;
  const absl::Status window =
      SetWindow(query.window, Clocks::Read(), query.dashes, invocation.fetch);
  // Elsewhere, times mean what the clocks there say.
  if (!absl::IsOutOfRange(window) || (!flags.file && !flags.connect)) RETURN_IF_ERROR(window);
  return ReadFilters(query, invocation.fetch);
}

absl::Status ReadOutput(const Flags& flags, Invocation& invocation) {
  if (flags.output == "") return Usage("-o takes the name of a file, or - for stdout");
  if (flags.output != "-") {
    ASSIGN_OR_RETURN(invocation.output, ReadPath("-o", flags.output));
  }
  const absl::StatusOr<Format> format =
      flags.format ? FormatNamed(*flags.format) : FormatForPath(invocation.output);
  if (invocation.is_export()) {
    ASSIGN_OR_RETURN(invocation.format, format);
  } else if (invocation.command == Command::kDiff) {
    if (!format.ok() || (*format != Format::kText && *format != Format::kHtml)) {
      return Usage(
          "a difference is text or html. Give --format, or a file that ends in .txt or .html");
    }
    invocation.format = *format;
  } else if (format.value_or(Format::kText) != Format::kText) {
    return Usage("-o: this view is text, and has no format " + std::string(NameOf(*format)) +
                 ". End the file's name in .txt");
  }
  return {};
}

absl::Status ReadShape(const Flags& flags, Invocation& invocation) {
  ASSIGN_OR_RETURN(const int tags,
                   Choose("--tags", flags.tags, {"vm", "user", "vm-user", "user-vm", "none"}));
  ASSIGN_OR_RETURN(const int tree, Choose("--tree", flags.tree, {"inclusive", "exclusive"}));
  ASSIGN_OR_RETURN(const int by, Choose("--by", flags.by, {"function", "code"}));
  ASSIGN_OR_RETURN(const int frames, Choose("--frames", flags.frames, {"all", "managed"}));
  invocation.options.tree = static_cast<ExportOptions::Tree>(tree);
  invocation.options.by = static_cast<ExportOptions::By>(by);
  v1::Shape& shape = *invocation.fetch.mutable_shape();
  shape.set_tags(static_cast<v1::Shape::TagOrder>(tags));
  shape.set_managed_only(frames == 1);
  shape.set_transitions(flags.transitions);
  shape.set_show_invisible(flags.show_invisible);
  shape.set_no_inline(flags.no_inline);
  RETURN_IF_ERROR(
      CheckFormatHasShape(invocation.format, shape, flags.tags.has_value(), invocation.options));
  if (!invocation.is_export()) {
    // These views read only the tables, and this is the smallest trie.
    shape.clear_tries();
    shape.add_tries(v1::Shape::INCLUSIVE_CODE);
    return {};
  }
  FitShape(invocation.format, invocation.fetch.kind(), invocation.options, shape);
  return {};
}

absl::Status ReadSource(const Flags& flags, Invocation& invocation) {
  const Query& query = flags.query;
  RETURN_IF_ERROR(ReadKind(query, invocation.fetch));
  if (flags.file.value_or("").empty()) {
    if (!flags.file && invocation.command != Command::kShow) {
      return CheckFitsKind(query, invocation.fetch);
    }
    return Usage("the file is missing. Save one with `profctl fetch -o NAME.profd`");
  }
  ASSIGN_OR_RETURN(invocation.file, ParsePath(*flags.file));
  if (query.window.duration && !query.window.from) {
    return Usage(
        "--duration alone is the time to come, which a saved profile lacks. Add --from, or use "
        "--last");
  }
  for (const auto& [flag, given] : {std::pair{"--service", !query.services.empty()},
                                    {"--unit", !query.units.empty()},
                                    {"--container", !query.containers.empty()}}) {
    if (given) return Usage(flag + std::string(" is for a daemon. In a saved profile, use --pid"));
  }
  if (flags.connect) return Usage("a saved profile is read on this host. Leave out --connect");
  return {};
}

absl::StatusOr<Endpoint> ReadEndpoint(const Flags& flags) {
  if (flags.socket == "") return Usage("--socket takes the path of the daemon's socket");
  if (flags.connect == "") return Usage("--connect takes HOST:PORT");
  if (flags.socket && flags.connect) return Usage("give --socket or --connect, not both");
  for (const Flags::Value& value : {flags.tls_ca, flags.tls_cert, flags.tls_key}) {
    if (value.has_value() == flags.connect.has_value()) continue;
    return Usage("TCP needs mutual TLS. Give all of --connect, --tls-ca, --tls-cert and --tls-key");
  }
  Endpoint daemon{.address = flags.connect.value_or("")};
  ASSIGN_OR_RETURN(daemon.socket, ReadPath("--socket", flags.socket));
  ASSIGN_OR_RETURN(daemon.tls_ca, ReadPath("--tls-ca", flags.tls_ca));
  ASSIGN_OR_RETURN(daemon.tls_cert, ReadPath("--tls-cert", flags.tls_cert));
  ASSIGN_OR_RETURN(daemon.tls_key, ReadPath("--tls-key", flags.tls_key));
  return daemon;
}

absl::Status ReadQuery(const Flags& flags, Invocation& invocation) {
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  if (!invocation.is_export() && flags.function.value_or("").empty()) {
    return Usage("the name of a function is missing. `profctl fetch` lists the hottest");
  }
  RETURN_IF_ERROR(ReadSamples(flags, invocation));
  RETURN_IF_ERROR(ReadOutput(flags, invocation));
  return ReadShape(flags, invocation);
}

absl::Status ReadTop(Flags flags, Invocation& invocation) {
  TypedWindow& window = flags.query.window;
  if (window.duration || window.from || window.to) {
    return Usage(
        "top shows the time just past, and takes no --duration, --from or --to. Use --last");
  }
  ASSIGN_OR_RETURN(const int by,
                   Choose("--by", std::exchange(flags.by, std::nullopt),
                          {"function", "code", "tag", "user-tag", "thread", "process", "class"}));
  invocation.top.by = static_cast<TopBy>(by);
  ASSIGN_OR_RETURN(invocation.top.interval,
                   InFlag("--interval", ParseDuration(flags.interval.value_or("1s"))));
  if (invocation.top.interval < std::chrono::milliseconds(100))
    return Usage("--interval must be at least 100ms");
  uint32_t& count = invocation.top.count;
  if (flags.count && (!absl::SimpleAtoi(*flags.count, &count) || count == 0)) {
    return Usage("--count takes a number of tables, such as 1");
  }

  v1::FetchRequest& fetch = invocation.fetch;
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  if (invocation.top.by == TopBy::kClass && !HasClasses(fetch.kind())) {
    return Usage("--by=class is for a runtime's objects. Use it with --kind=class-alloc");
  }
  // A leak is in the old blocks.
  if (!window.last && !IsLiveHeap(fetch.kind(), fetch.alloc())) window.last = "5s";
  RETURN_IF_ERROR(ReadSamples(flags, invocation));
  FitShape(Format::kText, fetch.kind(), {}, *fetch.mutable_shape());
  return ReadShape(flags, invocation);
}

absl::Status ReadDiff(const Flags& flags, Invocation& invocation) {
  if (flags.after.value_or("").empty()) {
    return Usage("diff takes two saved profiles. Save each with `profctl fetch -o NAME.profd`");
  }
  if (flags.fail_above) {
    double percent = -1;
    if (!absl::SimpleAtod(absl::StripSuffix(*flags.fail_above, "%"), &percent) ||
        !std::isfinite(percent) || percent < 0) {
      return Usage("--fail-above takes a percentage such as 5, not " + Quoted(*flags.fail_above));
    }
    invocation.fail_above = percent;
  }
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  RETURN_IF_ERROR(ReadSamples(flags, invocation));
  RETURN_IF_ERROR(ReadOutput(flags, invocation));
  if (invocation.format == Format::kText && (flags.tags || flags.tree)) {
    return Usage(std::string(flags.tags ? "--tags" : "--tree") +
                 " shapes the graph, which the text lacks. Leave it out, or add -o diff.html");
  }
  return ReadShape(flags, invocation);
}

absl::Status ReadSwitches(const Flags& flags, v1::SetRequest& request) {
  for (const auto& [flag, value, set] :
       {std::tuple{"--off-cpu", flags.off_cpu, &v1::SetRequest::set_off_cpu},
        {"--native-alloc", flags.native_alloc, &v1::SetRequest::set_native_alloc},
        {"--class-alloc", flags.class_alloc, &v1::SetRequest::set_class_alloc}}) {
    ASSIGN_OR_RETURN(const int choice, Choose(flag, value, {"on", "off"}));
    if (value) (request.*set)(choice == 0);
  }
  return {};
}

absl::Status ReadSettings(const Flags& flags, v1::SetRequest& request) {
  if (flags.period) {
    ASSIGN_OR_RETURN(const Duration period, InFlag("--period", ParseDuration(*flags.period)));
    RETURN_IF_ERROR(InFlag("--period", CheckPeriod(period)));
    request.set_period_ns(period.count());
  }
  if (flags.depth) {
    int32_t depth = 0;
    if (!absl::SimpleAtoi(*flags.depth, &depth)) depth = 0;
    RETURN_IF_ERROR(InFlag("--depth", CheckDepth(depth)));
    request.set_depth(depth);
  }
  RETURN_IF_ERROR(ReadSwitches(flags, request));
  if (flags.alloc_interval) {
    ASSIGN_OR_RETURN(const uint64_t bytes,
                     InFlag("--alloc-interval", ParseSize(*flags.alloc_interval)));
    RETURN_IF_ERROR(InFlag("--alloc-interval", CheckAllocInterval(bytes)));
    request.set_alloc_interval_bytes(bytes);
  }
  if (request.ByteSizeLong() > 0) return {};
  return Usage(
      "nothing to set. Give --period, --depth, --off-cpu, --native-alloc, --class-alloc or "
      "--alloc-interval");
}

}  // namespace

absl::StatusOr<Invocation> Interpret(Command command, const Flags& flags) {
  Invocation invocation{.command = command, .flags = flags};
  ASSIGN_OR_RETURN(invocation.daemon, ReadEndpoint(flags));
  for (const std::string& text : flags.pids) RETURN_IF_ERROR(AddPids(text, invocation.pids));
  if (command == Command::kDoctor && invocation.pids.size() > 1) {
    return Usage("doctor checks one process at a time. Give one process id");
  }
  if (invocation.is_query()) {
    RETURN_IF_ERROR(ReadQuery(flags, invocation));
  } else if (command == Command::kTop) {
    RETURN_IF_ERROR(ReadTop(flags, invocation));
  } else if (command == Command::kDiff) {
    RETURN_IF_ERROR(ReadDiff(flags, invocation));
  } else if (command == Command::kAttach || command == Command::kDetach) {
    if (flags.pids.empty()) {
      return Usage("the process id is missing. Give one, as in `profctl attach 1234`");
    }
  } else if (command == Command::kStacks) {
    RETURN_IF_ERROR(ReadFilters(flags.query, invocation.fetch));
  } else if (command == Command::kSet) {
    RETURN_IF_ERROR(ReadSettings(flags, invocation.set));
  }
  return invocation;
}

}  // namespace profd

#include "cli/flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/types/span.h>

#include <charconv>
#include <cmath>

#include "base/setting_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/time_flag.h"
#include "profile/kind_names.h"
#include "profile/near_matches.h"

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
  std::string list;
  int position = 0;
  for (const char* choice : choices) {
    if (!value || *value == choice) return position;
    if (position++ > 0) list += position == static_cast<int>(choices.size()) ? " or " : ", ";
    list += choice;
  }
  return Usage(flag + (" takes " + list + ", not " + Quoted(*value)));
}

std::optional<int32_t> WholeNumber(const std::string& text) {
  int32_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) return std::nullopt;
  return number;
}

absl::StatusOr<int32_t> ParsePid(const std::string& text) {
  if (const int32_t pid = WholeNumber(text).value_or(0); pid > 0) return pid;
  return Usage(Quoted(text) +
               " is not a process id. Find one with `pgrep NAME` or `profctl status`");
}

absl::StatusOr<uint64_t> PositiveNanos(const char* flag, const std::string& text) {
  ASSIGN_OR_RETURN(const Duration duration, InFlag(flag, ParseDuration(text)));
  if (duration == Duration::zero()) return Usage(std::string(flag) + " must be longer than 0");
  return duration.count();
}

absl::Status ReadWindow(const Flags& flags, v1::FetchRequest& request) {
  if ((flags.duration && flags.last) ||
      ((flags.duration || flags.last) && (flags.from || flags.to))) {
    return Usage("a profile has one window. Give --duration, or --last, or --from and --to");
  }
  if (flags.duration) {
    ASSIGN_OR_RETURN(const uint64_t nanos, PositiveNanos("--duration", *flags.duration));
    request.set_duration_ns(nanos);
  }
  if (flags.last) {
    ASSIGN_OR_RETURN(const uint64_t nanos, PositiveNanos("--last", *flags.last));
    request.set_last_ns(nanos);
  }
  v1::Filter& filter = *request.mutable_filter();
  RETURN_IF_ERROR(SetWindow(flags.from, flags.to, Clocks::Read(), filter));
  // Elsewhere, times mean what the clocks there say.
  if (flags.from && flags.to && filter.from_ns() > filter.to_ns() && !flags.file &&
      !flags.connect) {
    return Usage("--from is later than --to. Swap them");
  }
  return {};
}

absl::Status ReadFilter(const Flags& flags, v1::Filter& filter) {
  for (const std::string& text : flags.pids) {
    ASSIGN_OR_RETURN(const int32_t pid, InFlag("--pid", ParsePid(text)));
    filter.add_pids(pid);
  }
  for (const std::string& name : flags.threads) filter.add_threads(ValidUtf8(name));
  for (const std::string& name : flags.tasks) filter.add_tasks(ValidUtf8(name));
  for (const std::string& name : flags.vm_tags) filter.add_vm_tags(ValidUtf8(name));
  for (const std::string& name : flags.user_tags) filter.add_user_tags(ValidUtf8(name));
  for (const std::string& name : flags.classes) filter.add_classes(ValidUtf8(name));
  return {};
}

absl::Status ReadOutput(const Flags& flags, Invocation& invocation) {
  if (flags.output == "") return Usage("-o takes the name of a file, or - for stdout");
  if (flags.output != "-") invocation.output = flags.output.value_or("");
  if (!invocation.is_export()) return {};
  ASSIGN_OR_RETURN(invocation.format,
                   flags.format ? FormatNamed(*flags.format) : FormatForPath(invocation.output));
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
  if (!invocation.is_export()) {
    // These views read only the tables, and this is the smallest trie.
    shape.add_tries(v1::Shape::INCLUSIVE_CODE);
    return {};
  }
  FitShape(invocation.format, invocation.fetch.kind(), invocation.options, shape);
  return {};
}

absl::Status ReadKind(const Flags& flags, v1::FetchRequest& request) {
  ASSIGN_OR_RETURN(const int kind, Choose("--kind", flags.kind, kKindNames));
  ASSIGN_OR_RETURN(const int view, Choose("--alloc", flags.alloc, {"live", "total"}));
  request.set_kind(static_cast<v1::Kind>(kind));
  request.set_alloc(static_cast<v1::Allocations::View>(view));
  if (flags.alloc && kind != v1::KIND_NATIVE_ALLOC && kind != v1::KIND_CLASS_ALLOC) {
    return Usage("--alloc is for allocation profiles. Add --kind=native-alloc");
  }
  if (flags.alloc == "live" && kind == v1::KIND_CLASS_ALLOC) {
    return Usage("a runtime does not report when its objects die. Leave out --alloc=live");
  }
  if (!flags.classes.empty() && kind != v1::KIND_CLASS_ALLOC && !flags.file) {
    return Usage("--class is for a runtime's objects. Use it with --kind=class-alloc");
  }
  return {};
}

absl::Status ReadSource(const Flags& flags, Invocation& invocation) {
  invocation.file = flags.file.value_or("");
  invocation.from = flags.from;
  invocation.to = flags.to;
  v1::Selection& targets = *invocation.fetch.mutable_targets();
  for (const std::string& name : flags.services) targets.add_services(ValidUtf8(name));
  for (const std::string& name : flags.units) targets.add_units(ValidUtf8(name));
  for (const std::string& name : flags.containers) targets.add_containers(ValidUtf8(name));
  if (invocation.file.empty() && (flags.file || invocation.command == Command::kShow)) {
    return Usage("the file is missing. Save one with `profctl fetch -o NAME.profd`");
  }
  if (flags.file && (flags.kind || flags.alloc || flags.duration || targets.ByteSizeLong() > 0)) {
    return Usage(
        "a saved profile is what it is: --kind, --alloc, --duration, --service, --unit and "
        "--container are for a daemon. Leave them out");
  }
  return {};
}

absl::StatusOr<Endpoint> ReadEndpoint(const Flags& flags) {
  if (flags.socket == "") return Usage("--socket takes the path of the daemon's socket");
  if (flags.socket && flags.connect) return Usage("give --socket or --connect, not both");
  for (const Flags::Value& value : {flags.tls_ca, flags.tls_cert, flags.tls_key}) {
    if (value.has_value() == flags.connect.has_value()) continue;
    return Usage("TCP needs mutual TLS. Give all of --connect, --tls-ca, --tls-cert and --tls-key");
  }
  return Endpoint{flags.socket.value_or(""), flags.connect.value_or(""), flags.tls_ca.value_or(""),
                  flags.tls_cert.value_or(""), flags.tls_key.value_or("")};
}

absl::Status ReadQuery(const Flags& flags, Invocation& invocation) {
  RETURN_IF_ERROR(ReadKind(flags, invocation.fetch));
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  if (!invocation.is_export()) {
    invocation.function = flags.function.value_or("");
    if (invocation.function.empty()) {
      return Usage("the name of a function is missing. `profctl fetch` lists the hottest");
    }
  }
  RETURN_IF_ERROR(ReadWindow(flags, invocation.fetch));
  RETURN_IF_ERROR(ReadFilter(flags, *invocation.fetch.mutable_filter()));
  RETURN_IF_ERROR(ReadOutput(flags, invocation));
  return ReadShape(flags, invocation);
}

absl::Status ReadTop(Flags flags, Invocation& invocation) {
  if (flags.duration || flags.from || flags.to) {
    return Usage("top shows the time just past. Set how much of it with --last");
  }
  ASSIGN_OR_RETURN(const int by,
                   Choose("--by", std::exchange(flags.by, std::nullopt),
                          {"function", "code", "tag", "user-tag", "thread", "process", "class"}));
  invocation.top.by = static_cast<TopBy>(by);
  ASSIGN_OR_RETURN(const uint64_t interval,
                   PositiveNanos("--interval", flags.interval.value_or("1s")));
  invocation.top.interval = Duration(interval);
  if (invocation.top.interval < std::chrono::milliseconds(100))
    return Usage("--interval must be at least 100ms");
  const int32_t count = WholeNumber(flags.count.value_or("0")).value_or(0);
  if (flags.count && count <= 0) return Usage("--count takes a number of tables, such as 1");
  invocation.top.count = count;

  v1::FetchRequest& fetch = invocation.fetch;
  RETURN_IF_ERROR(ReadKind(flags, fetch));
  if (invocation.top.by == TopBy::kClass && fetch.kind() != v1::KIND_CLASS_ALLOC) {
    return Usage("--by=class is for a runtime's objects. Use it with --kind=class-alloc");
  }
  // A leak is in the old blocks.
  const bool is_live_heap =
      fetch.kind() == v1::KIND_NATIVE_ALLOC && fetch.alloc() == v1::Allocations::LIVE;
  if (!flags.last && !is_live_heap) flags.last = "5s";
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  RETURN_IF_ERROR(ReadWindow(flags, fetch));
  RETURN_IF_ERROR(ReadFilter(flags, *fetch.mutable_filter()));
  fetch.mutable_shape()->set_detail(DetailFor(Format::kText, fetch.kind()));
  return ReadShape(flags, invocation);
}

absl::Status ReadDiff(const Flags& flags, Invocation& invocation) {
  invocation.diff = {.after = flags.after.value_or(""), .absolute = flags.absolute};
  if (invocation.diff.after.empty()) {
    return Usage("diff takes two saved profiles. Save each with `profctl fetch -o NAME.profd`");
  }
  if (flags.fail_above) {
    double percent = -1;
    if (!absl::SimpleAtod(absl::StripSuffix(*flags.fail_above, "%"), &percent) ||
        !std::isfinite(percent) || percent < 0) {
      return Usage("--fail-above takes a percentage such as 5, not " + Quoted(*flags.fail_above));
    }
    invocation.diff.fail_above = percent;
  }
  RETURN_IF_ERROR(ReadSource(flags, invocation));
  RETURN_IF_ERROR(ReadWindow(flags, invocation.fetch));
  RETURN_IF_ERROR(ReadFilter(flags, *invocation.fetch.mutable_filter()));
  RETURN_IF_ERROR(ReadOutput(flags, invocation));
  const absl::StatusOr<Format> format =
      flags.format ? FormatNamed(*flags.format) : FormatForPath(invocation.output);
  if (!format.ok() || (*format != Format::kText && *format != Format::kHtml)) {
    return Usage(
        "a difference is text or html. Give --format, or a file that ends in .txt or .html");
  }
  invocation.format = *format;
  return ReadShape(flags, invocation);
}

absl::Status ReadAllocationSettings(const Flags& flags, v1::SetRequest& request) {
  if (flags.native_alloc) {
    ASSIGN_OR_RETURN(const int choice, Choose("--native-alloc", flags.native_alloc, {"on", "off"}));
    request.set_native_alloc(choice == 0);
  }
  if (flags.class_alloc) {
    ASSIGN_OR_RETURN(const int choice, Choose("--class-alloc", flags.class_alloc, {"on", "off"}));
    request.set_class_alloc(choice == 0);
  }
  if (flags.alloc_interval) {
    ASSIGN_OR_RETURN(const uint64_t bytes,
                     InFlag("--alloc-interval", ParseSize(*flags.alloc_interval)));
    RETURN_IF_ERROR(InFlag("--alloc-interval", CheckAllocInterval(bytes)));
    request.set_alloc_interval_bytes(bytes);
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
    const int32_t depth = WholeNumber(*flags.depth).value_or(0);
    RETURN_IF_ERROR(InFlag("--depth", CheckDepth(depth)));
    request.set_depth(depth);
  }
  if (flags.off_cpu) {
    ASSIGN_OR_RETURN(const int choice, Choose("--off-cpu", flags.off_cpu, {"on", "off"}));
    request.set_off_cpu(choice == 0);
  }
  RETURN_IF_ERROR(ReadAllocationSettings(flags, request));
  if (request.ByteSizeLong() > 0) return {};
  return Usage(
      "nothing to set. Give --period, --depth, --off-cpu, --native-alloc, --class-alloc or "
      "--alloc-interval");
}

}  // namespace

absl::StatusOr<Invocation> Interpret(Command command, const Flags& flags) {
  Invocation invocation{.command = command, .json = flags.json};
  ASSIGN_OR_RETURN(invocation.daemon, ReadEndpoint(flags));
  if (command == Command::kDoctor && flags.pid) {
    ASSIGN_OR_RETURN(invocation.pid, ParsePid(*flags.pid));
  }
  if (invocation.is_query()) {
    RETURN_IF_ERROR(ReadQuery(flags, invocation));
  } else if (command == Command::kTop) {
    RETURN_IF_ERROR(ReadTop(flags, invocation));
  } else if (command == Command::kDiff) {
    RETURN_IF_ERROR(ReadDiff(flags, invocation));
  } else if (command == Command::kAttach || command == Command::kDetach) {
    if (!flags.pid)
      return Usage("the process id is missing. Give one, as in `profctl attach 1234`");
    ASSIGN_OR_RETURN(invocation.pid, ParsePid(*flags.pid));
  } else if (command == Command::kStacks) {
    RETURN_IF_ERROR(ReadFilter(flags, *invocation.fetch.mutable_filter()));
  } else if (command == Command::kSet) {
    RETURN_IF_ERROR(ReadSettings(flags, invocation.set));
  }
  return invocation;
}

}  // namespace profd

#include "cli/commands.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/str_cat.h>
#include <poll.h>

#include <algorithm>
#include <optional>

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/client/client.h"
#include "cli/doctor/doctor.h"
#include "cli/flags/command_line.h"
#include "cli/progress_bar.h"
#include "cli/saved_view.h"
#include "cli/source_file.h"
#include "cli/status/message_json.h"
#include "cli/status/stacks_text.h"
#include "cli/status/status_text.h"
#include "cli/top/top.h"
#include "export/diff/diff_text.h"
#include "export/html/viewer_page.h"
#include "export/report/annotate.h"
#include "export/report/callers.h"
#include "export/report/find_function.h"
#include "export/report/summary.h"
#include "export/terminal.h"

namespace profd {
namespace {

using Command = Invocation::Command;

void Say(Streams streams, const std::string& message) {
  WriteAll(streams.err, "profctl: " + message + "\n").IgnoreError();
}

// A reader that has left, as `head` does, had all that it wanted.
absl::Status Print(Streams streams, std::string_view result) {
  absl::Status status = WriteAll(streams.out, result);
  pollfd output{.fd = streams.out};
  const bool reader_left =
      !status.ok() && poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
  return reader_left ? absl::OkStatus() : status;
}

absl::StatusOr<v1::Profile> FetchWithProgress(Client& client, const v1::FetchRequest& request,
                                              Streams streams) {
  // With a start, only the daemon knows how much of the window is still to come.
  const Duration wait(request.filter().has_from_ns() ? 0 : request.duration_ns());
  std::optional<ProgressBar> progress(std::in_place, streams.err, wait);
  return client.Fetch(request, [&](const std::string& notice, Duration left) {
    progress.reset();
    Say(streams, notice);
    progress.emplace(streams.err, left);
  });
}

absl::StatusOr<v1::Profile> GetProfile(const Invocation& invocation, Streams streams) {
  if (!invocation.file.empty()) return ViewSaved(invocation.file, invocation);
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(invocation.daemon));
  v1::FetchRequest request = invocation.fetch;
  const TypedWindow& window = invocation.flags.query.window;
  if (!invocation.daemon.address.empty() && (window.from || window.to)) {
    ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client->GetStatus());
    const Clocks clocks = Clocks::Of(status.now_ns(), status.wall_clock_offset_ns());
    RETURN_IF_ERROR(SetWindow(window, clocks, invocation.flags.query.dashes, request));
  }
  return FetchWithProgress(*client, request, streams);
}

absl::StatusOr<std::string> Render(const v1::Profile& profile, const Invocation& invocation,
                                   const ExportOptions& options) {
  if (invocation.is_export()) return Export(profile, invocation.format, options);
  ASSIGN_OR_RETURN(const std::vector<uint32_t> functions,
                   FindFunction(profile, invocation.flags.function.value_or("")));
  if (invocation.command == Command::kCallers) return ExportCallers(profile, functions, options);
  return ExportAnnotation(profile, functions, ReadSourceFile, options);
}

// For when the user is not looking at the text view, which says this itself.
void SayWhatIsMissing(const v1::Header& header, Streams streams) {
  const std::string losses = DescribeLosses(header.losses(), header.allocations());
  if (!losses.empty()) Say(streams, "lost: " + losses);
  for (const std::string& note : header.notes()) Say(streams, Printable(note));
}

absl::Status RunQuery(const Invocation& invocation, Streams streams) {
  const bool to_file = !invocation.output.empty();
  // Before the wait, not after it.
  if (to_file) RETURN_IF_ERROR(CheckWritable(invocation.output));
  if (!to_file && IsBinary(invocation.format) && isatty(streams.out) != 0) {
    return absl::FailedPreconditionError("this format is binary. Write it to a file with -o FILE");
  }
  ASSIGN_OR_RETURN(const v1::Profile profile, GetProfile(invocation, streams));
  const ExportOptions options =
      to_file ? invocation.options : OptionsForTerminal(streams.out, invocation.options);
  if (to_file || invocation.format != Format::kText) SayWhatIsMissing(profile.header(), streams);
  if (!to_file && invocation.is_export()) {
    absl::Status printed;
    Export(profile, invocation.format, options, [&](std::string_view piece) {
      if (printed.ok()) printed = Print(streams, piece);
    });
    return printed;
  }
  ASSIGN_OR_RETURN(const std::string result, Render(profile, invocation, options));
  if (!to_file) return Print(streams, result);
  RETURN_IF_ERROR(WriteFileAtomically(invocation.output, result));
  Say(streams, "wrote " + CountOf(profile.header().sample_count(), "sample") + " to " +
                   Printable(invocation.output));
  return {};
}

absl::Status Diff(const Invocation& invocation, Streams streams) {
  const bool to_file = !invocation.output.empty();
  const ExportOptions options =
      to_file ? invocation.options : OptionsForTerminal(streams.out, invocation.options);
  ASSIGN_OR_RETURN(const Comparison comparison, CompareSaved(invocation));
  const std::string report = invocation.format == Format::kHtml
                                 ? ExportDiffHtml(comparison, options)
                                 : ExportDiffText(comparison, options);
  RETURN_IF_ERROR(to_file ? WriteFileAtomically(invocation.output, report)
                          : Print(streams, report));
  if (to_file) Say(streams, "wrote " + Printable(invocation.output));
  // The report is wanted either way.
  return invocation.fail_above ? CheckGrowth(comparison, *invocation.fail_above) : absl::OkStatus();
}

absl::StatusOr<std::string> Status(Client& client, bool json, Streams streams) {
  ASSIGN_OR_RETURN(v1::GetStatusResponse status, client.GetStatus());
  if (!json) return StatusText(status, OptionsForTerminal(streams.out));
  // Scripts may count on the zeros.
  status.mutable_settings();
  status.mutable_losses();
  return MessageToJson(status);
}

// Prints the line that `act` gives for each process. One that fails does not stop the others.
absl::Status ForEachProcess(const std::vector<pid_t>& pids, Streams streams,
                            absl::FunctionRef<absl::StatusOr<std::string>(pid_t)> act) {
  std::string done;
  std::vector<absl::Status> failures;
  for (const pid_t pid : pids) {
    const absl::StatusOr<std::string> line = act(pid);
    done += line.value_or("");
    if (!line.ok()) failures.push_back(line.status());
  }
  RETURN_IF_ERROR(Print(streams, done));
  // The last is the command's own error.
  for (size_t i = 0; i + 1 < failures.size(); ++i) Say(streams, std::string(failures[i].message()));
  return failures.empty() ? absl::OkStatus() : failures.back();
}

absl::Status Attach(Client& client, const Invocation& invocation, Streams streams) {
  return ForEachProcess(invocation.pids, streams, [&](pid_t pid) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const v1::AttachResponse response,
                     client.Attach(pid, invocation.flags.query.no_children));
    const v1::Target& target = response.target();
    for (const std::string& advice : target.advice()) Say(streams, Printable(advice));
    if (!target.heap().refusal().empty()) Say(streams, Printable(target.heap().refusal()));
    const uint32_t descendants = response.descendants();
    return absl::StrCat(response.already_attached() ? "Already attached to " : "Attached to ",
                        Printable(target.name()), ", pid ", target.pid(),
                        descendants == 0 ? "" : ", and " + CountOf(descendants, "descendant"),
                        ".\n");
  });
}

// A descendant that is listed beside its attached ancestor goes with that one.
absl::Status Detach(Client& client, const std::vector<pid_t>& pids, Streams streams) {
  std::vector<pid_t> roots = pids;
  if (pids.size() > 1) {
    ASSIGN_OR_RETURN(const v1::GetStatusResponse status, client.GetStatus());
    for (const v1::Target& target : status.targets()) {
      if (target.state() == v1::Target::RUNNING && target.root_pid() != target.pid() &&
          std::ranges::count(pids, target.root_pid()) > 0) {
        std::erase(roots, target.pid());
      }
    }
  }
  return ForEachProcess(roots, streams, [&](pid_t pid) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(client.Detach(pid));
    return absl::StrCat("Detached from pid ", pid, ". Its samples can still be fetched.\n");
  });
}

absl::StatusOr<std::string> Control(Client& client, const Invocation& invocation, Streams streams) {
  switch (invocation.command) {
    case Command::kStacks: {
      v1::GetStacksRequest request;
      *request.mutable_pids() = invocation.fetch.filter().pids();
      request.set_no_children(invocation.fetch.filter().no_children());
      ASSIGN_OR_RETURN(const v1::GetStacksResponse stacks, client.GetStacks(request));
      if (invocation.flags.json) return MessageToJson(stacks);
      return StacksText(stacks, OptionsForTerminal(streams.out));
    }
    case Command::kClear: {
      ASSIGN_OR_RETURN(const v1::ClearResponse response, client.Clear());
      return "Dropped " + CountOf(response.samples_dropped(), "sample") + ".\n";
    }
    case Command::kSet: {
      ASSIGN_OR_RETURN(const v1::SetResponse response, client.Set(invocation.set));
      for (const std::string& note : response.notes()) Say(streams, Printable(note));
      return "Sampling " + DescribeSettings(response.settings()) +
             ".\nAllocations: " + DescribeAllocationSettings(response.settings()) + ".\n";
    }
    default:
      return Status(client, invocation.flags.json, streams);
  }
}

absl::Status Doctor(const Invocation& invocation, Streams streams) {
  const absl::StatusOr<std::unique_ptr<Client>> client = Client::Connect(invocation.daemon);
  const Diagnosis diagnosis =
      Diagnose(client.ok() ? (*client)->GetStatus() : client.status(),
               invocation.pids.empty() ? 0 : invocation.pids[0], OptionsForTerminal(streams.out));
  RETURN_IF_ERROR(Print(streams, diagnosis.text));
  return diagnosis.verdict;
}

absl::Status Run(const Invocation& invocation, Streams streams) {
  if (invocation.command == Command::kPrint) return Print(streams, invocation.text);
  if (invocation.command == Command::kDoctor) return Doctor(invocation, streams);
  if (invocation.is_query()) return RunQuery(invocation, streams);
  if (invocation.command == Command::kDiff) return Diff(invocation, streams);
  if (invocation.command == Command::kTop) {
    return RunTop(invocation.daemon, invocation.fetch, invocation.top, streams.out);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(invocation.daemon));
  if (invocation.command == Command::kAttach) return Attach(*client, invocation, streams);
  if (invocation.command == Command::kDetach) return Detach(*client, invocation.pids, streams);
  ASSIGN_OR_RETURN(const std::string result, Control(*client, invocation, streams));
  return Print(streams, result);
}

}  // namespace

int RunProfctl(const std::vector<std::string>& arguments, Streams streams) {
  const absl::StatusOr<Invocation> invocation = ParseCommandLine(arguments);
  const absl::Status status = invocation.ok() ? Run(*invocation, streams) : invocation.status();
  if (status.ok()) return 0;
  Say(streams, std::string(status.message()));
  return invocation.ok() ? 1 : 2;
}

}  // namespace profd

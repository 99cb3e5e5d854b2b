#include "cli/client/attach.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace profd {

Outcomes AttachAll(Client& client, const std::vector<pid_t>& pids, bool no_children) {
  Outcomes outcomes;
  for (const pid_t pid : pids) {
    const absl::StatusOr<v1::AttachResponse> response = client.Attach(pid, no_children);
    if (!response.ok()) {
      outcomes.failures.push_back(response.status());
      continue;
    }
    const v1::Target& target = response->target();
    for (const std::string& advice : target.advice()) outcomes.advice.push_back(Printable(advice));
    if (!target.heap().refusal().empty()) {
      outcomes.advice.push_back(Printable(target.heap().refusal()));
    }
    absl::StrAppend(
        &outcomes.done, response->already_attached() ? "Already attached to " : "Attached to ",
        Printable(target.name()), ", pid ", target.pid(),
        response->descendants() == 0 ? ""
                                     : ", and " + CountOf(response->descendants(), "descendant"),
        ".\n");
  }
  return outcomes;
}

absl::StatusOr<Outcomes> DetachAll(Client& client, const std::vector<pid_t>& pids) {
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
  Outcomes outcomes;
  for (const pid_t pid : roots) {
    if (absl::Status status = client.Detach(pid); !status.ok()) {
      outcomes.failures.push_back(std::move(status));
      continue;
    }
    absl::StrAppend(&outcomes.done, "Detached from pid ", pid,
                    ". Its samples can still be fetched.\n");
  }
  return outcomes;
}

}  // namespace profd

#include "tests/soak/clients.h"

#include <absl/strings/str_join.h>

#include <stdexcept>

namespace profd::testing {

using std::chrono::milliseconds;
using std::chrono::seconds;

Argv SoakClients::AnyRequest() {
  const std::string heap = "--pid=" + std::to_string(tracked_);
  const auto requests = std::to_array<Argv>({
      {"fetch"},
      {"fetch", "--format=folded"},
      {"fetch", "--format=pprof", "--last=5s"},
      {"fetch", "--format=json", "--duration=2s"},
      {"fetch", "--format=profd", "--duration=5s"},
      {"fetch", "--format=html", "--duration=8s"},
      {"fetch", "--kind=wall", "--duration=3s"},
      {"fetch", "--kind=native-alloc", heap},
      {"fetch", "--kind=native-alloc", "--alloc=total", "--duration=4s", heap},
      {"top", "--count=3", "--interval=3s"},
      {"stacks"},
  });
  return requests[random_() % requests.size()];
}

void SoakClients::Start(Client& client) {
  const Argv request = AnyRequest();
  client.request.emplace(daemon_.Profctl(request));
  client.command = absl::StrJoin(request, " ");
  client.cancels = random_() % 3 == 0;
  // A request for what is stored is over within milliseconds.
  const Duration longest = random_() % 2 == 0 ? milliseconds(40) : milliseconds(2000);
  client.next_step = Now() + (client.cancels ? UpTo(longest) : seconds(60));
}

void SoakClients::Tend() {
  for (Client& client : clients_) {
    if (!client.request) {
      if (Now() >= client.next_step) Start(client);
      continue;
    }
    if (client.request->running()) {
      if (Now() < client.next_step) continue;
      if (!client.cancels) throw std::runtime_error("profctl " + client.command + " hangs");
      ++cancelled_;
    } else if (const Outcome outcome = client.request->Wait(); outcome.status != 0) {
      throw std::runtime_error("profctl " + client.command + " failed: " + outcome.err);
    } else {
      ++finished_;
    }
    client.request.reset();
    client.next_step = Now() + UpTo(seconds(4));
  }
}

}  // namespace profd::testing

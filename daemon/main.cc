#include "daemon/log.h"
#include "daemon/run.h"
#include "daemon/settings/load_options.h"

int main(int argc, char** argv) {
  const std::variant<profd::Options, int> parsed = profd::ParseOptions(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  const absl::StatusOr<int> status = profd::Run(std::get<profd::Options>(parsed));
  if (status.ok()) return *status;
  profd::Log(status.status());
  return profd::kExitFailed;
}

#include <absl/strings/str_cat.h>
#include <fcntl.h>

#include <filesystem>

#include "base/io/file.h"
#include "collector/heap/seccomp/filter_service.h"
#include "daemon/daemon.h"
#include "daemon/handover.h"
#include "daemon/log.h"
#include "daemon/one_shot.h"
#include "daemon/service/systemd.h"
#include "daemon/settings/load_options.h"
#include "export/sinks/directory_sink.h"

namespace profd {
namespace {

// By its permissions alone, where CheckWritable tries it out.
absl::Status CheckMayWrite(const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return ErrnoError("cannot write " + path, EISDIR);
  const bool is_special = std::filesystem::is_other(path, error);
  const std::string place =
      is_special ? path : (std::filesystem::path(path).parent_path() / ".").string();
  if (faccessat(AT_FDCWD, place.c_str(), W_OK, AT_EACCESS) == 0) return absl::OkStatus();
  return ErrnoError("cannot write " + path);
}

absl::Status CheckFiles(const Options& options) {
  if (const std::string& output = options.output; !output.empty() && output != "-") {
    RETURN_IF_ERROR(options.check_only ? CheckMayWrite(output) : CheckWritable(output));
  }
  if (options.duration) return absl::OkStatus();
  RETURN_IF_ERROR(HttpGate::Create(options.http, /*on_loopback=*/true).status());
  if (const TlsOptions& tls = options.tls; !tls.address.empty()) {
    for (const std::string& file : {tls.ca, tls.cert, tls.key}) {
      RETURN_IF_ERROR(ReadFile(file).status());
    }
  }
  const std::string& directory = options.profile_dir.path;
  return directory.empty() ? absl::OkStatus() : DirectorySink::Check(directory);
}

// Returns the exit status.
absl::StatusOr<int> Run(const Options& options) {
  if (options.reads_filters) {
    RETURN_IF_ERROR(AnswerFilterRequest(STDIN_FILENO));
    return 0;
  }
  RETURN_IF_ERROR(CheckFiles(options));
  if (options.check_only) return 0;
  if (options.duration) {
    RETURN_IF_ERROR(ProfileOnce(options));
    return 0;
  }
  ASSIGN_OR_RETURN(InheritedSockets inherited, TakeInheritedSockets());
  std::unique_ptr<Command> command;
  if (!options.command.empty()) {
    ASSIGN_OR_RETURN(command, Command::Hold(options.command));
  }
  absl::StatusOr<std::unique_ptr<Listener>> listener =
      inherited.grpc ? Listener::Inherit(std::move(inherited.grpc))
                     : Listener::Open(options.socket);
  if (absl::IsAlreadyExists(listener.status())) {
    if (!options.pids.empty()) return HandOver(options);
    if (command != nullptr) listener = Listener::Open(absl::StrCat(options.socket, ".", getpid()));
  }
  RETURN_IF_ERROR(listener.status());
  Daemon daemon(options, command.get(), *std::move(listener));
  RETURN_IF_ERROR(daemon.Start(std::move(inherited.http)));
  return daemon.Serve();
}

}  // namespace
}  // namespace profd

int main(int argc, char** argv) {
  const std::variant<profd::Options, int> parsed = profd::ParseOptions(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  const absl::StatusOr<int> status = profd::Run(std::get<profd::Options>(parsed));
  if (status.ok()) return *status;
  profd::Log(status.status());
  return profd::kExitFailed;
}

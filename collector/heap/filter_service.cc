#include "collector/heap/filter_service.h"

#include <sys/socket.h>

#include <cstdlib>

#include "base/file.h"
#include "base/unix_socket.h"

// The request is a pid. The answer is a run of pieces, each a 32-bit size and that many bytes: the
// reason for a failure or nothing, then each filter, then an empty piece.
namespace profd {
namespace {

constexpr const char* kVariable = "PROFD_FILTER_SERVICE";
constexpr timeval kPatience = {.tv_sec = 10};
constexpr uint32_t kLargestPiece = BPF_MAXINSNS * sizeof(sock_filter);

bool Receive(int connection, void* data, size_t size) {
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience));
  return size == 0 || recv(connection, data, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

template <typename Piece>
bool ReceivePiece(int connection, Piece& piece) {
  uint32_t size = 0;
  if (!Receive(connection, &size, sizeof(size)) || size > kLargestPiece) return false;
  piece.resize(size / sizeof(piece[0]));
  return Receive(connection, piece.data(), piece.size() * sizeof(piece[0]));
}

template <typename Piece>
void AppendPiece(const Piece& piece, std::string& out) {
  const uint32_t size = piece.size() * sizeof(piece[0]);
  out.append(reinterpret_cast<const char*>(&size), sizeof(size));
  out.append(reinterpret_cast<const char*>(piece.data()), size);
}

}  // namespace

bool HasFilterService() { return getenv(kVariable) != nullptr; }

FilterReading AskFilterService(pid_t pid) {
  FilterReading reading{.status = absl::UnavailableError("profd-filters.socket does not answer")};
  const absl::StatusOr<sockaddr_un> address = SocketAddress(getenv(kVariable));
  const ScopedFd service(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  std::string failure;
  if (!address.ok() || !ConnectSocket(service, *address) ||
      send(service.get(), &pid, sizeof(pid), MSG_NOSIGNAL) != sizeof(pid) ||
      !ReceivePiece(service.get(), failure)) {
    return reading;
  }
  for (SeccompFilter filter; ReceivePiece(service.get(), filter);
       reading.filters.push_back(filter)) {
    if (!filter.empty()) continue;
    reading.status = failure.empty() ? absl::OkStatus() : absl::UnavailableError(failure);
    break;
  }
  return reading;
}

absl::Status AnswerFilterRequest(int connection) {
  const std::optional<ucred> peer = PeerCredentials(connection);
  pid_t pid = 0;
  if (!peer || peer->uid != geteuid() || !Receive(connection, &pid, sizeof(pid))) {
    return absl::FailedPreconditionError(
        "--read-filters is for profd-filters@.service, whose stdin is a connection from profd");
  }
  const absl::StatusOr<ProcDir> process = ProcDir::Open(pid);
  const FilterReading reading =
      process.ok() ? SeccompCheck(*process).Read(*process) : FilterReading{{}, process.status()};
  std::string answer;
  AppendPiece(std::string(reading.status.message()), answer);
  for (const SeccompFilter& filter : reading.filters) AppendPiece(filter, answer);
  AppendPiece(std::string(), answer);
  return WriteAll(connection, answer);
}

}  // namespace profd

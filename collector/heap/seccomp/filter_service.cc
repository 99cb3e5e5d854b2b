#include "collector/heap/seccomp/filter_service.h"

#include <sys/socket.h>

#include <cstdlib>
#include <thread>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "collector/heap/hold/tracee.h"

// The request is a thread id. The answer is a run of pieces, each a 32-bit size and that many
// bytes: the reason for a failure or nothing, then each filter, then an empty piece.
namespace profd {
namespace {

constexpr const char* kVariable = "PROFD_FILTER_SERVICE";
constexpr timeval kTimeout = {.tv_sec = 10};
constexpr uint32_t kLargestPiece = BPF_MAXINSNS * sizeof(sock_filter);

bool Receive(int connection, void* data, size_t size) {
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &kTimeout, sizeof(kTimeout));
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

FilterReading ReadWhenUnnoticed(pid_t tid) {
  const absl::StatusOr<ProcDir> process = ProcDir::Open(tid);
  if (!process.ok()) return {{}, process.status()};
  ThreadSurvey survey(*process);
  const MonoTime deadline = Now() + std::chrono::seconds(2);
  FilterReading reading;
  do {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    RunAsTracer(*process, [&] { reading = StopAndReadFilters(survey, tid, nullptr); });
  } while (absl::IsAborted(reading.status) && Now() < deadline);
  return reading;
}

}  // namespace

bool HasFilterService() { return getenv(kVariable) != nullptr; }

FilterReading AskFilterService(pid_t tid) {
  FilterReading reading{.status = absl::UnavailableError("profd-filters.socket does not answer")};
  const absl::StatusOr<sockaddr_un> address = SocketAddress(getenv(kVariable));
  const ScopedFd service(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  std::string failure;
  if (!address.ok() || !ConnectSocket(service, *address) ||
      send(service.get(), &tid, sizeof(tid), MSG_NOSIGNAL) != sizeof(tid) ||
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
  pid_t tid = 0;
  if (!peer || peer->uid != geteuid() || !Receive(connection, &tid, sizeof(tid))) {
    return absl::FailedPreconditionError(
        "--read-filters is for profd-filters@.service, whose stdin is a connection from profd");
  }
  const FilterReading reading = ReadWhenUnnoticed(tid);
  std::string answer;
  AppendPiece(std::string(reading.status.message()), answer);
  for (const SeccompFilter& filter : reading.filters) AppendPiece(filter, answer);
  AppendPiece(std::string(), answer);
  return WriteAll(connection, answer);
}

}  // namespace profd

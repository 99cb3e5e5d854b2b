#include "collector/proc/proc_dir.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>

#include "base/io/file.h"
#include "base/io/io_deadline.h"

namespace profd {
namespace {

// Some 600,000 ordinary lines. The kernel's usual limit is 65,530 mappings.
constexpr size_t kMaxMapsBytes = size_t{64} << 20;
// Longer times would overflow.
constexpr uint64_t kCenturyOfTicks = uint64_t{100} * 365 * 24 * 3600 * 100;

std::vector<absl::string_view> Words(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
}

uint64_t Number(absl::string_view word) {
  uint64_t value = 0;
  return absl::SimpleAtoi(word, &value) ? value : 0;
}

uint64_t NumberAt(absl::string_view line, size_t index) {
  const std::vector<absl::string_view> words = Words(line);
  return index < words.size() ? Number(words[index]) : 0;
}

absl::StatusOr<ProcStatus> ReadStatus(int directory, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFileAt(directory, path));
  ProcStatus status;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::string_view key = line.substr(0, line.find(':'));
    if (key == "State" && line.size() > 7) status.state = line[7];
    if (key == "Tgid") status.process = Number(Words(line).back());
    if (key == "PPid") status.parent = Number(Words(line).back());
    if (key == "Pid" || key == "NSpid") status.inner_id = Number(Words(line).back());
    if (key == "Threads") status.threads = Number(Words(line).back());
    if (key == "TracerPid") status.tracer = Number(Words(line).back());
    if (key == "Seccomp") status.has_seccomp_filter = Number(Words(line).back()) != 0;
    if (key == "voluntary_ctxt_switches") status.voluntary_switches = Number(Words(line).back());
    if (key == "nonvoluntary_ctxt_switches") status.forced_switches = Number(Words(line).back());
    if (key == "Uid") {
      status.real_uid = NumberAt(line, 1);
      status.effective_uid = NumberAt(line, 2);
    }
    if (key == "RssAnon") status.anonymous_bytes = NumberAt(line, 1) * 1024;
    if (key == "VmRSS") {
      status.has_memory = true;
      status.resident_bytes = NumberAt(line, 1) * 1024;
    }
  }
  return status;
}

std::string TaskPath(pid_t tid, const std::string& entry) {
  return "task/" + std::to_string(tid) + "/" + entry;
}

ScopedFd OpenDirectory(pid_t id) {
  return ScopedFd(open(("/proc/" + std::to_string(id)).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

absl::StatusOr<ProcDir> ProcDir::Open(pid_t id) {
  ScopedFd fd = OpenDirectory(id);
  if (!fd && errno != ENOENT && errno != ESRCH) {
    return ErrnoError("cannot open /proc/" + std::to_string(id));
  }
  const absl::StatusOr<ProcStatus> status = ReadStatus(fd.get(), "status");
  if (absl::IsResourceExhausted(status.status())) return status.status();
  if (status.ok() && status->process != id) fd = OpenDirectory(status->process);
  if (!status.ok() || !fd) {
    return absl::NotFoundError("no process has the id " + std::to_string(id) +
                               ". Find the right one with `pgrep -a NAME`");
  }
  return ProcDir(status->process, std::move(fd));
}

std::string ProcDir::Read(const std::string& path) const {
  return ReadFileAt(fd(), path).value_or("");
}

std::string ProcDir::ReadOfThread(pid_t tid, const std::string& entry) const {
  return Read(TaskPath(tid, entry));
}

absl::StatusOr<std::string> ProcDir::ReadGuarded(const std::string& path, size_t max_bytes) const {
  return FailIfStalled(
      IoKey::OfProcess(pid_), "process " + std::to_string(pid_),
      [directory = fd_, path, max_bytes] { return ReadFileAt(directory->get(), path, max_bytes); });
}

absl::StatusOr<ProcStatus> ProcDir::Status() const { return ReadStatus(fd(), "status"); }

absl::StatusOr<ProcStatus> ProcDir::ThreadStatus(pid_t tid) const {
  return ReadStatus(fd(), TaskPath(tid, "status"));
}

absl::StatusOr<std::vector<MapsEntry>> ProcDir::Maps() const {
  ASSIGN_OR_RETURN(const std::string text, ReadGuarded(LivePath("maps"), kMaxMapsBytes));
  return ParseMaps(text);
}

absl::StatusOr<ScopedFd> ProcDir::OpenRoot() const {
  ScopedFd root(openat(fd(), LivePath("root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return ErrnoError("cannot open /proc/" + std::to_string(pid_) + "/root");
  return root;
}

std::vector<pid_t> ProcDir::Threads() const {
  std::vector<pid_t> threads;
  ListDirectory(fd(), "task", [&](const char* name, ino_t) {
    if (const pid_t tid = Number(name)) threads.push_back(tid);
    return true;
  });
  return threads;
}

size_t ProcDir::ThreadCount() const {
  struct stat tasks{};
  return fstatat(fd(), "task", &tasks, 0) == 0 ? tasks.st_nlink - 2 : 0;
}

std::vector<pid_t> ProcDir::Children() const {
  std::vector<pid_t> children;
  for (const pid_t tid : Threads()) {
    const std::string text = ReadOfThread(tid, "children");
    for (const absl::string_view word : Words(text)) children.push_back(Number(word));
  }
  return children;
}

std::string ProcDir::ThreadName(pid_t tid) const {
  std::string name = ReadOfThread(tid, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string ProcDir::CommandLine() const {
  constexpr size_t kLongest = 4096;
  std::string text = ReadGuarded("cmdline", kLongest).value_or("");
  text.erase(text.find_last_not_of('\0') + 1);
  std::replace(text.begin(), text.end(), '\0', ' ');
  return text;
}

std::optional<MonoTime> ProcDir::StartTime() const {
  const std::string text = ReadGuarded("stat").value_or("");
  // The name, in parentheses, may hold anything. The start time is the 20th field after it.
  const auto fields = Words(absl::string_view(text).substr(text.rfind(')') + 1));
  if (fields.size() < 20 || Number(fields[19]) > kCenturyOfTicks) return std::nullopt;
  const Duration since_boot =
      Number(fields[19]) * (Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK));
  // That is on the boot clock, which also runs while the host is suspended.
  timespec boot{};
  clock_gettime(CLOCK_BOOTTIME, &boot);
  return Now() - (ToDuration(boot) - since_boot);
}

bool ProcDir::HasExited() const {
  const absl::StatusOr<ProcStatus> status = Status();
  if (!status.ok()) return !absl::IsResourceExhausted(status.status());
  return (status->state == 'Z' || status->state == 'X') && status->threads <= 1;
}

std::string ProcDir::LivePath(const std::string& entry) const {
  char first_byte = 0;
  if (readlinkat(fd(), "root", &first_byte, 1) >= 0 || errno != ENOENT) return entry;
  for (const pid_t tid : Threads()) {
    if (tid != pid_) return TaskPath(tid, entry);
  }
  return entry;
}

}  // namespace profd

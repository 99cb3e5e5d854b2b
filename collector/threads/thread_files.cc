#include "collector/threads/thread_files.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <charconv>
#include <utility>

namespace profd {
namespace {

// PF_IO_WORKER and PF_FORKNOEXEC, among the flags in `stat`.
constexpr uint64_t kIoWorker = 0x10;
constexpr uint64_t kForkedWithoutExec = 0x40;

// Words that are missing, or are no decimal or 0x number, give 0.
template <size_t Count>
std::array<int64_t, Count> Numbers(std::string_view text) {
  std::array<int64_t, Count> numbers{};
  for (int64_t& number : numbers) {
    const bool is_hex = text.starts_with("0x");
    if (uint64_t bits = 0; is_hex) {
      std::from_chars(text.begin() + 2, text.end(), bits, 16);
      number = static_cast<int64_t>(bits);
    } else {
      std::from_chars(text.begin(), text.end(), number);
    }
    text.remove_prefix(std::min(text.find(' '), text.size() - 1) + 1);
  }
  return numbers;
}

bool LeavesPlenty(const ScopedFd& fd) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && std::cmp_less(fd.get(), limit.rlim_cur / 2);
}

}  // namespace

std::string_view ThreadFiles::Read(const char* name, Kept& kept, std::span<char> buffer) const {
  const auto read = [&](const ScopedFd& file) {
    const ssize_t size = pread(file.get(), buffer.data(), buffer.size(), 0);
    return std::string_view(buffer.data(), std::max<ssize_t>(size, 0));
  };
  if (kept) return read(*kept);
  const std::string path = absl::StrCat("task/", tid_, "/", name);
  ScopedFd opened(openat(process_.fd(), path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) return {};
  const std::string_view text = read(opened);
  if (LeavesPlenty(opened)) kept = std::make_shared<const ScopedFd>(std::move(opened));
  return text;
}

std::optional<SchedulerCounts> ThreadFiles::Counts() {
  std::array<char, 80> buffer;
  const std::string_view text = Read("schedstat", schedstat_, buffer);
  if (text.empty()) return std::nullopt;
  const auto [running, runnable, turns] = Numbers<3>(text);
  return SchedulerCounts{Duration(running), Duration(runnable), static_cast<uint64_t>(turns)};
}

std::optional<ThreadStat> ThreadFiles::Stat() {
  std::array<char, 1024> buffer;
  return ThreadStat::Parse(Read("stat", stat_, buffer));
}

std::optional<ThreadStat> ThreadStat::Parse(std::string_view text) {
  // The name, in parentheses, may hold anything.
  const size_t open = text.find('(');
  const size_t close = text.rfind(") ");
  if (close == std::string_view::npos || open > close || close + 2 == text.size()) return {};
  const auto numbers = Numbers<45>(text.substr(close + 2));
  // As proc_pid_stat(5) numbers them.
  const auto field = [&](int number) { return static_cast<uint64_t>(numbers[number - 3]); };
  const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return ThreadStat{.name = std::string(text.substr(open + 1, close - open - 1)),
                    .state = text[close + 2],
                    .parent = static_cast<pid_t>(field(4)),
                    .has_own_program = (field(9) & kForkedWithoutExec) == 0,
                    .is_io_worker = (field(9) & kIoWorker) != 0,
                    .page_faults = field(10) + field(12),
                    .children_faults = field(11),
                    .children_time = Duration((field(16) + field(17)) * tick.count()),
                    .code_start = field(26),
                    .stack_start = field(28),
                    .break_start = field(47)};
}

absl::StatusOr<std::optional<WaitPoint>> ThreadFiles::Wait() {
  std::array<char, 256> buffer;
  const std::string_view text = Read("syscall", syscall_, buffer);
  const int error = errno;
  if (text.starts_with("running")) return std::optional<WaitPoint>();
  // The number, six arguments unless that is negative, the stack pointer and the program counter.
  const auto numbers = Numbers<9>(text);
  const size_t arguments = numbers[0] < 0 ? 0 : 6;
  WaitPoint point{.system_call = numbers[0],
                  .sp = static_cast<uint64_t>(numbers[arguments + 1]),
                  .pc = static_cast<uint64_t>(numbers[arguments + 2])};
  std::copy_n(numbers.begin() + 1, arguments, point.arguments.begin());
  if (point.pc != 0) return std::optional(point);
  if (const std::optional<ThreadStat> stat = Stat(); !stat || stat->has_exited()) {
    return absl::NotFoundError("the thread has exited");
  }
  if (text.empty()) return ErrnoError(absl::StrCat("cannot read /proc/", tid_, "/syscall"), error);
  return std::optional(point);
}

std::vector<std::string> ThreadFiles::KernelStack() const {
  std::array<char, 4096> buffer;
  Kept file;
  std::vector<std::string> functions;
  // A line reads "[<0>] name+0x1f/0x80".
  for (const absl::string_view line : absl::StrSplit(ToAbsl(Read("stack", file, buffer)), '\n')) {
    const size_t name = line.find(' ') + 1;
    const size_t offset = line.find('+', name);
    if (offset != absl::string_view::npos) functions.emplace_back(line.substr(name, offset - name));
  }
  return functions;
}

}  // namespace profd

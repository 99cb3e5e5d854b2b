#include "collector/heap/bootstrap_script.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "collector/heap/hook_plan.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using agent::ScriptStep;

constexpr uint32_t kOnFile = PROFD_STEP_FILE_IS_ARGUMENT_0;
constexpr uint32_t kOpensFile = PROFD_STEP_OPENS_FILE | PROFD_STEP_ANY_RESULT;
constexpr size_t kMostSteps = 9;
constexpr size_t kMostPieces = 8;

struct Piece {
  VirtualAddress address;
  uint64_t size;
};

template <typename T>
void Overwrite(Edit& edit, const std::vector<T>& values) {
  std::copy_n(reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T),
              edit.bytes.begin());
}

std::optional<Edit> Reserve(Slack& slack, uint64_t size) {
  Slack::Gap* gap = slack.FindAligned(size, false);
  return gap == nullptr ? std::nullopt : std::optional(gap->Fill(std::vector<uint8_t>(size)));
}

// No one gap may be large enough for the image, but writev gathers it.
std::vector<Piece> Scatter(Bytes image, Slack& slack, std::vector<Edit>& edits) {
  std::vector<Piece> pieces;
  while (!image.empty() && pieces.size() < kMostPieces) {
    Slack::Gap& gap = *std::ranges::max_element(slack.gaps(), {},
                                                [](const Slack::Gap& g) { return g.range.size(); });
    const Bytes part = image.first(std::min(image.size(), gap.range.size()));
    edits.push_back(gap.Fill({part.begin(), part.end()}));
    pieces.push_back({edits.back().address, part.size()});
    image = image.subspan(part.size());
  }
  return image.empty() ? pieces : std::vector<Piece>();
}

// Nothing becomes executable after it is mapped, which MemoryDenyWriteExecute would forbid.
void AddMappings(VirtualAddress agent, std::vector<ScriptStep>& steps) {
  const auto map = [&](uint64_t start, uint64_t end, uint64_t protection, uint64_t flags) {
    const bool from_file = flags == MAP_SHARED;
    steps.push_back({SYS_mmap,
                     from_file ? PROFD_STEP_FILE_IS_ARGUMENT_4 : 0U,
                     {agent + start, end - start, protection, flags | MAP_FIXED_NOREPLACE,
                      ~uint64_t{0}, from_file ? start : 0},
                     agent + start});
  };
  map(0, PROFD_HEAP_ALIVE, PROT_READ | PROT_EXEC, MAP_SHARED);
  map(PROFD_HEAP_ALIVE, PROFD_HEAP_SHARED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  steps.push_back({SYS_madvise, 0, {agent + PROFD_HEAP_ALIVE, agent::kPageSize, MADV_WIPEONFORK}});
  map(PROFD_HEAP_SHARED, agent::kAgentSize, PROT_READ | PROT_WRITE, MAP_SHARED);
}

}  // namespace

absl::StatusOr<BootstrapScript> PlanScript(const ScriptRequest& request, Slack slack) {
  const std::string name = request.path.empty() ? kAgentFileName : request.path;
  std::optional<Edit> steps_edit = Reserve(slack, kMostSteps * sizeof(ScriptStep));
  std::optional<Edit> pieces_edit = Reserve(slack, kMostPieces * sizeof(Piece));
  std::optional<Edit> name_edit = Reserve(slack, name.size() + 1);
  if (!steps_edit || !pieces_edit || !name_edit) return NoRoom("the agent");
  std::ranges::copy(name, name_edit->bytes.begin());

  BootstrapScript script{.address = steps_edit->address};
  std::vector<ScriptStep>& steps = script.steps;
  steps.push_back({SYS_getpid, 0, {}, static_cast<uint64_t>(request.inner_pid)});
  if (request.path.empty()) {
    const std::vector<Piece> pieces = Scatter(request.image, slack, script.edits);
    if (pieces.empty()) {
      return Refusal("the program's pages have too few unused bytes to pass the agent through");
    }
    Overwrite(*pieces_edit, pieces);
    steps.push_back(
        {SYS_memfd_create, kOpensFile, {name_edit->address, MFD_CLOEXEC | MFD_ALLOW_SEALING}});
    steps.push_back({SYS_ftruncate, kOnFile, {0, agent::kAgentSize}});
    steps.push_back(
        {SYS_writev, kOnFile, {0, pieces_edit->address, pieces.size()}, request.image.size()});
  } else {
    steps.push_back({SYS_openat,
                     kOpensFile,
                     {static_cast<uint64_t>(AT_FDCWD), name_edit->address,
                      O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK}});
    // If profd has died, the path may have come to name something else.
    steps.push_back({SYS_lseek, kOnFile, {0, 0, SEEK_END}, agent::kAgentSize});
  }
  AddMappings(request.agent, steps);
  if (request.kept_descriptor) {
    steps.push_back({SYS_fcntl,
                     kOnFile | PROFD_STEP_ANY_RESULT,
                     {0, F_DUPFD_CLOEXEC, static_cast<uint64_t>(*request.kept_descriptor)}});
  }
  steps.back().flags |= PROFD_STEP_LAST;
  Overwrite(*steps_edit, steps);
  script.edits.insert(script.edits.end(), {*steps_edit, *pieces_edit, *name_edit});
  return script;
}

std::vector<ScriptStep> AllSystemCalls(const BootstrapScript& script) {
  std::vector<ScriptStep> calls = script.steps;
  calls.push_back({SYS_close, kOnFile});
  // The vDSO makes this call if the host's clock cannot be read in user mode.
  calls.push_back({SYS_clock_gettime, 0, {CLOCK_MONOTONIC}});
  return calls;
}

std::string AgentCallName(uint32_t number) {
  constexpr std::pair<uint32_t, const char*> kNames[] = {{SYS_getpid, "getpid"},
                                                         {SYS_memfd_create, "memfd_create"},
                                                         {SYS_ftruncate, "ftruncate"},
                                                         {SYS_writev, "writev"},
                                                         {SYS_openat, "openat"},
                                                         {SYS_lseek, "lseek"},
                                                         {SYS_mmap, "mmap"},
                                                         {SYS_madvise, "madvise"},
                                                         {SYS_fcntl, "fcntl"},
                                                         {SYS_close, "close"},
                                                         {SYS_clock_gettime, "clock_gettime"}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return "system call " + std::to_string(number);
}

}  // namespace profd

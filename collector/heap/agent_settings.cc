#include "collector/heap/agent_settings.h"

#include <sys/random.h>

#include <algorithm>

#include "base/file.h"

namespace profd {
namespace {

// Where glibc's thread descriptor has had the thread id since its first x86-64 release.
constexpr uint32_t kGlibcTidOffset = 0x2d0;

bool SamplesDensely(const HeapOptions& options) { return options.interval < 64 << 10; }

uint64_t RandomWord() {
  uint64_t word = 0;
  return getrandom(&word, sizeof(word), GRND_NONBLOCK) == sizeof(word) ? word : ToNanos(Now());
}

// Where the first thread's stack pointer began: the 26th field after the name. Above it lie only
// the arguments and the environment.
VirtualAddress InitialStackPointer(const ProcDir& process) {
  const std::string stat = ReadFileAt(process.fd(), process.LivePath("stat")).value_or("");
  size_t at = stat.rfind(')');
  for (int field = 0; field < 26 && at != std::string::npos; ++field) at = stat.find(' ', at + 1);
  return at == std::string::npos ? 0 : std::strtoull(&stat[at], nullptr, 10);
}

// The stack may grow, and the kernel maps nothing else within 128 MiB of its top.
AddressRange MainStack(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  constexpr uint64_t kGrowth = 64 << 20;
  const VirtualAddress top = InitialStackPointer(process);
  const auto stack = std::ranges::find_if(maps, [&](auto& e) { return e.range.Contains(top); });
  if (stack == maps.end() || stack == maps.begin()) return {};
  const VirtualAddress lowest = std::max(stack[-1].range.end, stack->range.end - kGrowth);
  return {std::min(stack->range.start, lowest), std::min(top + 16, stack->range.end)};
}

// The kernel maps downwards from the libraries, and leaves the space between them and the stack
// unused. Empty unless the stack can reach its limit and be far from this.
AddressRange JustAboveLibraries(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  constexpr uint64_t kSize = uint64_t{1} << 30;
  constexpr uint64_t kMargin = uint64_t{8} << 30;
  // A wider gap is that of the old layout, in which mappings go upwards.
  constexpr uint64_t kWidestGap = uint64_t{1} << 45;
  const auto stack = std::ranges::find(maps, "[stack]", &MapsEntry::path);
  if (stack == maps.end() || stack == maps.begin()) return {};
  const AddressRange gap{stack[-1].range.end, stack->range.start};
  const bool fits = gap.size() > kMargin && gap.size() < kWidestGap &&
                    SoftLimit(process, "Max stack size") < gap.size() - kMargin;
  return fits ? AddressRange{gap.start, gap.start + kSize} : AddressRange{};
}

}  // namespace

absl::Status CheckHeapOptions(const HeapOptions& options) {
  if (options.interval == 0 || options.interval > uint64_t{1} << 36) {
    return absl::InvalidArgumentError("the allocation interval must be between 1 and 64G");
  }
  return {};
}

uint64_t RingBytes(const HeapOptions& options) {
  return SamplesDensely(options) ? agent::kMaxRingBytes : 8 << 20;
}

agent::Settings SettingsFor(const ProcDir& process, const LoadedProgram& program,
                            const HookPlan& plan, const HeapOptions& options) {
  const AddressRange stack = MainStack(process, program.maps);
  const uint32_t stack_bytes = std::clamp<uint32_t>(options.stack_bytes, 8, 256 << 10);
  agent::Settings settings{
      .clock_gettime = program.clock_gettime,
      .interval = options.interval,
      .seed = RandomWord(),
      .main_stack_start = stack.start,
      .main_stack_end = stack.end,
      .stack_bytes = stack_bytes,
      .crowded_stack_bytes = std::min<uint32_t>(stack_bytes, RingBytes(options) / 4096),
      .tid_offset = IsGlibc(*program.libc) ? kGlibcTidOffset : 0,
      .set_bits = SamplesDensely(options) ? agent::AddressSet::kMaxBits : 18U,
      .on = 1};
  for (const Hook& hook : plan.hooks) {
    if (!hook.stands_in_for_new) continue;
    (hook.role == agent::Role::kMalloc ? settings.malloc : settings.aligned_alloc) = hook.original;
  }
  return settings;
}

// A processor is slower to follow a jump whose ends differ in their upper bits.
VirtualAddress ChooseAgentAddress(const ProcDir& process, const std::vector<MapsEntry>& maps) {
  constexpr AddressRange kFarFromAll{uint64_t{3} << 44, uint64_t{4} << 44};
  AddressRange region = JustAboveLibraries(process, maps);
  if (region.empty()) region = kFarFromAll;
  AddressRange place;
  // If every try is taken, the target's mmap fails and says so.
  for (int attempt = 0; attempt < 100; ++attempt) {
    place.start = PageDown(region.start + RandomWord() % region.size());
    place.end = place.start + agent::kAgentSize;
    if (std::ranges::none_of(maps, [&](auto& entry) { return entry.range.Overlaps(place); })) break;
  }
  return place.start;
}

uint64_t SoftLimit(const ProcDir& process, const std::string& name) {
  const std::string limits = ReadFileAt(process.fd(), "limits").value_or("");
  const size_t line = limits.find(name);
  if (line == std::string::npos) return UINT64_MAX;
  const char* value = &limits[line + name.size()];
  char* end = nullptr;
  const uint64_t limit = std::strtoull(value, &end, 10);
  return end == value ? UINT64_MAX : limit;
}

}  // namespace profd

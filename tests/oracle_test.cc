// The cached unwinder against libdw's own, on the same samples of a real compile.

#include <elfutils/libdwfl.h>

#include <cstring>
#include <string_view>

#include "collector/live_host.h"
#include "collector/perf/per_thread_sampler.h"
#include "collector/proc/process_memory.h"
#include "engine/tracking/mappings/mapping_loader.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

// Plain libdw, reading a sample's registers and stack.
class Oracle {
 public:
  explicit Oracle(pid_t pid) : pid_(pid), dwfl_(dwfl_begin(&kFileCallbacks), &dwfl_end) {
    if (dwfl_linux_proc_report(dwfl_.get(), pid) != 0 ||
        dwfl_report_end(dwfl_.get(), nullptr, nullptr) != 0 ||
        !dwfl_attach_state(dwfl_.get(), nullptr, pid, &kThreadCallbacks, this)) {
      throw std::runtime_error(dwfl_errmsg(-1));
    }
  }

  // Empty unless it reaches the program's entry point by the tables. Without one, as in GMP's
  // assembly, libdw follows the frame pointer, which can skip a caller.
  std::vector<VirtualAddress> Walk(const ThreadState& state) {
    state_ = &state;
    std::vector<VirtualAddress> frames;
    dwfl_getthread_frames(dwfl_.get(), pid_, AddFrame, &frames);
    Dwfl_Module* module = frames.empty() ? nullptr : dwfl_addrmodule(dwfl_.get(), frames.back());
    GElf_Addr bias = 0;
    const Elf64_Ehdr* header = elf64_getehdr(dwfl_module_getelf(module, &bias));
    constexpr uint64_t kStartBytes = 0x30;
    if (header == nullptr || frames.back() - bias - header->e_entry > kStartBytes) return {};
    if (!std::ranges::all_of(frames, [&](VirtualAddress it) { return HasRow(it); })) return {};
    return frames;
  }

 private:
  pid_t pid_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl_;
  const ThreadState* state_ = nullptr;

  bool HasRow(VirtualAddress address) const {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* table = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl_.get(), address), &bias);
    Dwarf_Frame* row = nullptr;
    const bool found = dwarf_cfi_addrframe(table, address - bias, &row) == 0;
    free(row);
    return found;
  }

  static int AddFrame(Dwfl_Frame* frame, void* argument) {
    auto& frames = *static_cast<std::vector<VirtualAddress>*>(argument);
    Dwarf_Addr pc = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &interrupted) || frames.size() > 4096) return DWARF_CB_ABORT;
    frames.push_back(interrupted ? pc : pc - 1);
    return DWARF_CB_OK;
  }

  static bool ReadWord(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* result, void* self) {
    const auto word = Frame(*static_cast<Oracle*>(self)->state_).Load(address);
    *result = word.value_or(0);
    return word.has_value();
  }

  static bool SetRegisters(Dwfl_Thread* thread, void* self) {
    const Registers& registers = static_cast<Oracle*>(self)->state_->registers;
    return dwfl_thread_state_registers(thread, 0, registers.size(), registers.data());
  }

  static constexpr Dwfl_Callbacks kFileCallbacks{
      .find_elf = dwfl_linux_proc_find_elf,
      .find_debuginfo = [](auto...) { return -1; },
  };
  static constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread =
          [](Dwfl*, pid_t, void* self, void** thread) {
            *thread = self;
            return true;
          },
      .memory_read = ReadWord,
      .set_initial_registers = SetRegisters,
  };
};

class Comparison final : public EventSink {
 public:
  explicit Comparison(const std::shared_ptr<const ProcDir>& process) : oracle_(process->pid()) {
    ProcessAccess access{.process = process};
    access.Refresh();
    const auto reach = [&]() -> const ProcessAccess& { return access; };
    const std::vector<MapsEntry> maps = process->Maps().value();
    for (const MapsEntry& entry : maps) {
      if (entry.executable) space_.Map(loader_.Load(entry, Now(), reach).mapping, {});
    }
  }

  void OnSample(const SampleEvent& sample) override {
    ++samples;
    const std::vector<VirtualAddress> expected = oracle_.Walk(sample.state);
    if (expected.empty()) return;
    ++finished;
    std::vector<VirtualAddress> frames;
    EXPECT_EQ(
        unwinder_.Unwind(sample.state, space_, {ProcessMemory(sample.origin.pid)}, 8192, frames)
            .end,
        WalkEnd::kComplete);
    EXPECT_EQ(frames, expected);
  }

  void OnMapping(const EventOrigin&, const MapsEntry&) override {}
  void OnFork(const EventOrigin&, const EventOrigin&) override {}
  void OnExec(const EventOrigin&, std::string_view) override {}
  void OnThreadName(const EventOrigin&, std::string_view) override {}
  void OnThreadExit(const EventOrigin&) override {}
  void OnEventsMissed() override {}

  int samples = 0;
  int finished = 0;

 private:
  Oracle oracle_;
  MappingLoader loader_{LiveHost()};
  AddressSpace space_;
  Unwinder unwinder_;
};

using OracleTest = ProfdTest;

TEST_F(OracleTest, TheCachedUnwinderAgreesWhereverLibdwFinishes) {
  const std::string source =
      scratch_.Write("source.ii", OutputOf({"g++", "-E", "tests/programs/large_compile.cc"}));
  std::string cc1plus = OutputOf({"g++", "-print-prog-name=cc1plus"});
  cc1plus.pop_back();
  const Subprocess& compiler = Spawn({cc1plus, "-quiet", "-O2", source, "-o", "/dev/null"});
  const auto process = std::make_shared<const ProcDir>(ProcDir::Open(compiler.pid()).value());
  WaitUntil("the compiler to load", [&] {
    return process->ThreadName(compiler.pid()) == "cc1plus" &&
           process->Status()->resident_bytes > 30 << 20;
  });

  Comparison comparison(process);
  const std::unique_ptr<Sampler> sampler = CreatePerThreadSampler({}).value();
  ASSERT_TRUE(sampler->Attach(*process, process->pid(), /*follow_children=*/true).ok());
  WaitUntil("the compile to end", [&] {
    sampler->Drain(Now(), comparison);
    return !compiler.running() || HasFailure();
  });
  EXPECT_GE(comparison.samples, 1000);
  EXPECT_GE(comparison.finished, 0.9 * comparison.samples);
  std::cout << "libdw finished " << comparison.finished << " of " << comparison.samples << '\n';
}

}  // namespace
}  // namespace profd::testing

#include "collector/heap/hold/borrowed_thread.h"

#include <linux/rseq.h>
#include <sys/syscall.h>

#include <csignal>

#include "arch/x86_64/assembler.h"
#include "collector/heap/refusal.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

// The stub: a text, the signal mask, and code with three entries.
constexpr uint64_t kMaskOffset = 32;
constexpr uint64_t kOpenEntry = 40;
constexpr uint64_t kCallEntry = kOpenEntry + 6;
constexpr uint64_t kCleanUpEntry = kCallEntry + 2;

constexpr uint64_t kSystemCallSize = 2;
constexpr Duration kLongestCall = std::chrono::seconds(1);

// Since Linux 6.4.
constexpr auto kGetSystemCallDispatch = static_cast<__ptrace_request>(0x4211);

// As the kernel would leave them, had it found no signal to handle.
user_regs_struct Resumed(const StoppedThread& thread, user_regs_struct registers) {
  if (const std::optional<int64_t> call = thread.CallToRestart()) {
    registers.rax = *call;
    registers.rip -= kSystemCallSize;
  }
  return registers;
}

// The open file is in %ebx. No instruction here changes the flags.
std::vector<uint8_t> Stub(VirtualAddress address, std::string text, uint64_t signal_mask,
                          const user_regs_struct& resumed) {
  Assembler stub(address);
  text.resize(kMaskOffset);
  for (const char each : text) stub.Emit({}, each);
  stub.Emit({}, signal_mask);
  stub.Emit({0x0f, 0x05, 0x89, 0xc3, 0xeb, 0x02});  // syscall; mov %eax,%ebx; jmp over the next
  stub.Emit({0x0f, 0x05});                          // syscall
  stub.Emit({0x89, 0xdf});                          // mov %ebx,%edi
  stub.Set(ZYDIS_REGISTER_RAX, SYS_close);
  stub.Emit({0x0f, 0x05});
  stub.Set(ZYDIS_REGISTER_RAX, SYS_rt_sigprocmask);
  stub.Set(ZYDIS_REGISTER_RDI, SIG_SETMASK);
  stub.Set(ZYDIS_REGISTER_RSI, address + kMaskOffset);
  stub.Set(ZYDIS_REGISTER_RDX, 0);
  stub.Set(ZYDIS_REGISTER_R10, sizeof(signal_mask));
  stub.Emit({0x0f, 0x05});
  for (const auto& [name, value] : {std::pair(ZYDIS_REGISTER_RAX, resumed.rax),
                                    {ZYDIS_REGISTER_RBX, resumed.rbx},
                                    {ZYDIS_REGISTER_RCX, resumed.rcx},
                                    {ZYDIS_REGISTER_RDX, resumed.rdx},
                                    {ZYDIS_REGISTER_RSI, resumed.rsi},
                                    {ZYDIS_REGISTER_RDI, resumed.rdi},
                                    {ZYDIS_REGISTER_R8, resumed.r8},
                                    {ZYDIS_REGISTER_R9, resumed.r9},
                                    {ZYDIS_REGISTER_R10, resumed.r10},
                                    {ZYDIS_REGISTER_R11, resumed.r11}}) {
    stub.Set(name, value);
  }
  stub.Jump(resumed.rip);
  return std::move(stub).Finish();
}

// The kernel would not abort a restartable sequence that the thread seems to have left.
bool IsInRestartableSequence(pid_t tid, VirtualAddress pc, StubSpace& stubs) {
  __ptrace_rseq_configuration configuration{};
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(configuration), &configuration) <= 0 ||
      configuration.rseq_abi_pointer == 0) {
    return false;
  }
  const VirtualAddress field = configuration.rseq_abi_pointer + offsetof(struct rseq, rseq_cs);
  const auto address = ByteReader(stubs.Read({field, field + 8})).Read<VirtualAddress>();
  if (address == 0) return false;
  const auto sequence =
      ByteReader(stubs.Read({address, address + sizeof(rseq_cs)})).Read<rseq_cs>();
  return pc - sequence.start_ip < sequence.post_commit_offset;
}

bool DispatchesItsOwnCalls(pid_t tid) {
  std::array<uint64_t, 4> configuration{};
  return ptrace(kGetSystemCallDispatch, tid, sizeof(configuration), configuration.data()) == 0 &&
         configuration[0] != 0;
}

absl::Status NotFree() { return Postponed("none of its threads has been free to map the agent"); }

}  // namespace

std::vector<SystemCall> BorrowedThread::CleanUpCalls(VirtualAddress stub) {
  return {{"close", SYS_close, {}, 0},
          {"close", SYS_close, {UINT32_MAX}},
          {"rt_sigprocmask", SYS_rt_sigprocmask, {SIG_SETMASK, stub + kMaskOffset, 0, 8}}};
}

absl::StatusOr<std::unique_ptr<BorrowedThread>> BorrowedThread::Borrow(const Tracee& tracee,
                                                                       StubSpace& stubs,
                                                                       AddressRange stub,
                                                                       const std::string& text) {
  const pid_t tid = tracee.tid();
  std::unique_ptr<BorrowedThread> self(new BorrowedThread(tracee, stubs, stub));
  const std::optional<StoppedThread> thread = StoppedThread::Read(tid);
  if (!thread || !thread->is_64_bit() ||
      ptrace(PTRACE_GETREGS, tid, nullptr, &self->registers_) != 0 ||
      ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &self->signal_mask_) != 0 ||
      (!thread->call() && IsInRestartableSequence(tid, self->registers_.rip, stubs))) {
    return NotFree();
  }
  if (DispatchesItsOwnCalls(tid)) {
    return Refusal("the process intercepts its own system calls, as Wine does");
  }
  RETURN_IF_ERROR(stubs.Write(
      stub, Stub(stub.start, text, self->signal_mask_, Resumed(*thread, self->registers_))));
  // In this order, the stub is always there to unblock them.
  uint64_t all = ~uint64_t{0};
  self->is_stopped_ = self->SetRegisters(kCleanUpEntry, {});
  if (!self->is_stopped_ || ptrace(PTRACE_SETSIGMASK, tid, sizeof(all), &all) != 0)
    return NotFree();
  return self;
}

BorrowedThread::~BorrowedThread() {
  if (!is_stopped_) return;
  // Only on its way to handle signals does the kernel restart the call that the thread was in.
  tracee_.Interrupt();
  if (!RunUntil(PtraceStop::kInterrupted)) return;
  ptrace(PTRACE_SETSIGMASK, tid(), sizeof(signal_mask_), &signal_mask_);
  if (ptrace(PTRACE_SETREGS, tid(), nullptr, &registers_) == 0) stubs_.Erase(stub_);
}

absl::StatusOr<int64_t> BorrowedThread::Open(const SystemCall& call) {
  ASSIGN_OR_RETURN(const int64_t result, Run(kOpenEntry, call));
  if (result >= 0) file_ = static_cast<int>(result);
  return result;
}

absl::StatusOr<int64_t> BorrowedThread::Call(const SystemCall& call) {
  return Run(kCallEntry, call);
}

void BorrowedThread::Close() {
  if (const int file = std::exchange(file_, -1); file >= 0) {
    Call({"close", SYS_close, {static_cast<uint64_t>(file)}}).IgnoreError();
  }
}

bool BorrowedThread::SetRegisters(uint64_t entry, const SystemCall& call) const {
  std::array<uint64_t, 6> arguments = call.arguments;
  if (call.file_argument) arguments[*call.file_argument] = file_;
  user_regs_struct registers = registers_;
  std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
      std::tuple_cat(arguments);
  registers.rax = call.number;
  registers.orig_rax = -1;
  registers.rbx = file_;
  registers.rip = stub_.start + entry;
  return ptrace(PTRACE_SETREGS, tid(), nullptr, &registers) == 0;
}

absl::StatusOr<int64_t> BorrowedThread::Run(uint64_t entry, const SystemCall& call) {
  user_regs_struct after{};
  if (!is_stopped_ || !SetRegisters(entry, call) || !RunUntil(PtraceStop::kCallExit) ||
      ptrace(PTRACE_GETREGS, tid(), nullptr, &after) != 0) {
    return NotFree();
  }
  return static_cast<int64_t>(after.rax);
}

bool BorrowedThread::RunUntil(PtraceStop::Kind kind) {
  const MonoTime deadline = Now() + kLongestCall;
  for (int signal = 0;;) {
    tracee_.RunToCall(signal);
    const std::optional<PtraceStop> stop = tracee_.AwaitStop(deadline);
    is_stopped_ = stop.has_value();
    if (!stop) return false;
    // A process that job control has stopped reports every interruption as that.
    if (stop->kind == kind ||
        (kind == PtraceStop::kInterrupted && stop->kind == PtraceStop::kJobControl)) {
      return true;
    }
    // SIGSTOP cannot be blocked, and takes effect once profd lets go. Any other is the stub's
    // fault.
    signal = stop->signal;
    if (signal != 0 && signal != SIGSTOP) return false;
  }
}

}  // namespace profd

#pragma once

#include <asm/perf_regs.h>
#include <asm/unistd.h>
#include <elf.h>
#include <linux/audit.h>

#include <array>
#include <cstdint>

#include "arch/registers.h"

namespace profd {

inline constexpr char kMachineName[] = "x86-64";
inline constexpr uint32_t kElfMachine = EM_X86_64;
inline constexpr uint32_t kSeccompArchitecture = AUDIT_ARCH_X86_64;

// The relocations that fill the slots which linkage stubs jump through.
inline constexpr uint32_t kJumpSlotRelocation = R_X86_64_JUMP_SLOT;
inline constexpr uint32_t kGlobalDataRelocation = R_X86_64_GLOB_DAT;
inline constexpr uint32_t kIndirectRelocation = R_X86_64_IRELATIVE;

inline constexpr std::array kCallArguments = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
inline constexpr std::array kSystemCallArguments = {kRdi, kRsi, kRdx, kR10, kR8, kR9};
inline constexpr Register kSystemCallResult = kRax;
// They carry an exception to its handler.
inline constexpr std::array kExceptionRegisters = {kRax, kRdx};

// The call that sets the thread pointer, and where the kernel's thread_struct keeps that.
inline constexpr int64_t kSetThreadPointerCall = __NR_arch_prctl;
inline constexpr char kThreadPointerMember[] = "fsbase";
// Where a thread's id lies from the thread pointer: in every glibc, and in musl since 1.2.2.
inline constexpr uint32_t kGlibcThreadIdOffset = 0x2d0;
inline constexpr uint32_t kMuslThreadIdOffset = 0x30;

// The registers in a ucontext_t, which start at this offset.
inline constexpr uint64_t kSignalContextOffset = 40;
inline constexpr std::array kSignalContextRegisters = {kR8,  kR9,  kR10, kR11, kR12, kR13,
                                                       kR14, kR15, kRdi, kRsi, kRbp, kRbx,
                                                       kRdx, kRax, kRcx, kRsp, kRip};

struct SampledRegister {
  int perf_number;
  Register name;
};

// In the order that the kernel writes them, which is by perf's number.
inline constexpr std::array<SampledRegister, kRegisterCount> kSampledRegisters = {{
    {PERF_REG_X86_AX, kRax},
    {PERF_REG_X86_BX, kRbx},
    {PERF_REG_X86_CX, kRcx},
    {PERF_REG_X86_DX, kRdx},
    {PERF_REG_X86_SI, kRsi},
    {PERF_REG_X86_DI, kRdi},
    {PERF_REG_X86_BP, kRbp},
    {PERF_REG_X86_SP, kRsp},
    {PERF_REG_X86_IP, kRip},
    {PERF_REG_X86_R8, kR8},
    {PERF_REG_X86_R9, kR9},
    {PERF_REG_X86_R10, kR10},
    {PERF_REG_X86_R11, kR11},
    {PERF_REG_X86_R12, kR12},
    {PERF_REG_X86_R13, kR13},
    {PERF_REG_X86_R14, kR14},
    {PERF_REG_X86_R15, kR15},
}};

inline constexpr uint8_t kBreakpointByte = 0xcc;
inline constexpr uint64_t kShortJumpSize = 2;
inline constexpr uint64_t kJumpSize = 5;
inline constexpr uint64_t kFarJumpSize = 14;

// Whether a 32-bit displacement reaches from anywhere near one address to anywhere near the other.
constexpr bool IsNear(uint64_t from, uint64_t to) {
  constexpr uint64_t kReach = (uint64_t{1} << 31) - (1 << 20);
  return (from < to ? to - from : from - to) < kReach;
}

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

}  // namespace profd

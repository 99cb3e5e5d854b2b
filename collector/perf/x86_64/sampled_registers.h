#pragma once

#include <asm/perf_regs.h>

#include <array>
#include <cstdint>

#include "base/x86_64/registers.h"

namespace profd {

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

}  // namespace profd

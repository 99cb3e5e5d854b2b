#include "arch/system_calls.h"

#include <algorithm>
#include <array>

namespace profd {
namespace {

struct NamedCall {
  int64_t number;
  const char* name;
};

constexpr auto kCalls = std::to_array<NamedCall>({
#include "arch/system_call_list.inc"
});

}  // namespace

std::string SystemCallName(int64_t number) {
  if (number < 0) return "";
  const auto* call = std::ranges::find(kCalls, number, &NamedCall::number);
  return call != kCalls.end() ? call->name : "syscall_" + std::to_string(number);
}

}  // namespace profd

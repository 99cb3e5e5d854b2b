#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/kernel/bpf_object.h"

namespace profd {

// Names the running kernel's functions. It asks the kernel through BPF, in microseconds, and
// otherwise reads /proc/kallsyms, in 50 ms. No result holds an address.
class KernelSymbols {
 public:
  // Whether this user gets any names.
  static bool AreVisible();

  KernelSymbols();

  // Empty if it is unknown.
  std::string FunctionAt(uint64_t address);

  // The name without a module, and without what tells a function's parts apart, as ".cold" does.
  static std::string_view PlainName(std::string_view symbol);

 private:
  std::string Ask(uint64_t address) const;
  std::string_view LookUp(uint64_t address);

  BpfObject object_;
  // False without the right to load it.
  bool is_loaded_ = object_.Load();
  std::string list_;
  // By address. They point into `list_`.
  std::vector<std::pair<uint64_t, std::string_view>> symbols_;
};

}  // namespace profd

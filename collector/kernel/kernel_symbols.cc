#include "collector/kernel/kernel_symbols.h"

#include <absl/strings/str_split.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/io/file.h"

extern "C" const char profd_name_address_start[];
extern "C" const char profd_name_address_end[];

namespace profd {
namespace {

constexpr const char* kList = "/proc/kallsyms";
// The list has no sizes. An address further from a symbol is in code that it leaves out.
constexpr uint64_t kLargestFunction = 64 * 1024;

// Each line reads "ADDRESS TYPE NAME". Without privilege, every address is 0.
std::vector<std::pair<uint64_t, std::string_view>> ParseFunctions(std::string_view list) {
  std::vector<std::pair<uint64_t, std::string_view>> symbols;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(list), '\n')) {
    uint64_t address = 0;
    const char* const end = line.data() + line.size();
    const std::string_view rest(std::from_chars(line.data(), end, address, 16).ptr, end);
    if (address != 0 && rest.size() > 3 && std::string_view("tTwW").find(rest[1]) != rest.npos) {
      symbols.emplace_back(address, rest.substr(3));
    }
  }
  std::ranges::sort(symbols);
  return symbols;
}

}  // namespace

bool KernelSymbols::AreVisible() {
  // Some kernels list a thousand variables first.
  std::string start(64 * 1024, '\0');
  const ScopedFd list(open(kList, O_RDONLY | O_CLOEXEC));
  for (int page = 0; page < 16; ++page) {
    const ssize_t size = read(list.get(), start.data(), start.size());
    if (size <= 0) break;
    if (!ParseFunctions(std::string_view(start).substr(0, size)).empty()) return true;
  }
  return KernelSymbols().is_loaded_;
}

KernelSymbols::KernelSymbols() : object_(profd_name_address_start, profd_name_address_end) {}

std::string KernelSymbols::FunctionAt(uint64_t address) {
  return std::string(PlainName(is_loaded_ ? Ask(address) : std::string(LookUp(address))));
}

std::string_view KernelSymbols::PlainName(std::string_view symbol) {
  // The kernel prints an address that it cannot name.
  if (symbol.starts_with("0x")) return {};
  return symbol.substr(0, symbol.find_first_of(". \t", 1));
}

std::string KernelSymbols::Ask(uint64_t address) const {
  bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = &address, .ctx_size_in = sizeof(address)};

  const bpf_map* variables = object_.Map(".bss");
  const uint32_t key = 0;
  std::array<char, 256> name{};
  if (variables == nullptr || bpf_prog_test_run_opts(object_.ProgramFd("NameAddress"), &run) != 0 ||
      bpf_map__lookup_elem(variables, &key, sizeof(key), name.data(), name.size(), 0) != 0) {
    return "";
  }
  return name.data();
}

std::string_view KernelSymbols::LookUp(uint64_t address) {
  if (list_.empty()) {
    list_ = ReadFile(kList).value_or("\n");
    symbols_ = ParseFunctions(list_);
  }
  const auto above =
      std::ranges::upper_bound(symbols_, address, {}, [](const auto& it) { return it.first; });
  if (above == symbols_.begin() || address - above[-1].first > kLargestFunction) return {};
  return above[-1].second;
}

}  // namespace profd

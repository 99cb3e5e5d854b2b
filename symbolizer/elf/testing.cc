#include "symbolizer/elf/testing.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "base/text.h"
#include "symbolizer/elf/symbols/demangle.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

std::shared_ptr<const ObjectFile> OpenOrThrow(const std::string& real_path, const std::string& path,
                                              std::shared_ptr<const ScopedFd> root) {
  auto file = ObjectFile::Open(ScopedFd(open(real_path.c_str(), O_RDONLY | O_CLOEXEC)), path,
                               std::move(root));
  if (!file.ok()) throw std::runtime_error(std::string(file.status().message()));
  return *file;
}

// "/a/b.cc:12:3", or "??:0:0".
SourceFrame ParseFrame(const std::string& function, std::string place) {
  place.resize(place.rfind(':'));
  const size_t colon = place.rfind(':');
  return {.function = function,
          .file = place.starts_with("??")
                      ? ""
                      : std::filesystem::path(place.substr(0, colon)).lexically_normal().string(),
          .line = static_cast<uint32_t>(std::stoul(place.substr(colon + 1)))};
}

bool IsSameFunction(const SourceFrame& frame, const SourceFrame& reference, bool is_outermost) {
  const std::string_view symbol = SplitCloneSuffix(reference.function).function;
  if (symbol.starts_with("_Z") || symbol.starts_with("_R"))
    return frame.function == Demangle(symbol);
  // A C function may go by any of its aliases, which in glibc start with underscores.
  if (is_outermost || symbol.starts_with('_')) return !frame.function.empty();
  return frame.function.find(symbol.substr(0, symbol.find('<'))) != std::string::npos;
}

// LLVM puts a relative compilation directory in front of itself.
bool IsSameFile(const std::string& file, const std::string& reference) {
  return reference.starts_with('/') ? file == reference : BaseName(file) == BaseName(reference);
}

}  // namespace

std::string FixturePath(const std::string& name) { return "symbolizer/elf/testdata/" + name; }

std::shared_ptr<const ObjectFile> OpenObject(const std::string& path, const std::string& as) {
  return OpenOrThrow(path, as.empty() ? path : as, nullptr);
}

std::shared_ptr<const ObjectFile> OpenObjectIn(const std::string& root, const std::string& path) {
  return OpenOrThrow(root + path, path,
                     std::make_shared<ScopedFd>(open(root.c_str(), O_PATH | O_CLOEXEC)));
}

std::string ShellOutputOf(const std::string& command) { return OutputOf({"sh", "-c", command}); }

std::string BuildIdPathOf(const std::string& path) {
  const std::string id = OpenObject(path)->build_id();
  return "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
}

std::map<std::string, AddressRange> SymbolsOf(const std::string& path) {
  std::map<std::string, AddressRange> symbols;
  std::istringstream lines(ShellOutputOf("nm --defined-only --format=posix " + path));
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    char type = 0;
    uint64_t start = 0;
    uint64_t size = 0;
    std::istringstream(line) >> name >> type >> std::hex >> start >> size;
    if (std::string_view("TtWi").find(type) != std::string::npos)
      symbols[name] = {start, start + size};
  }
  return symbols;
}

std::vector<uint64_t> AddressesIn(const std::string& path, size_t count) {
  std::vector<AddressRange> functions;
  for (const auto& [name, range] : SymbolsOf(path)) functions.push_back(range);
  std::ranges::sort(functions);
  functions.erase(std::unique(functions.begin(), functions.end()), functions.end());
  uint64_t total = 0;
  for (const AddressRange function : functions) total += function.size();
  const uint64_t step = std::max<uint64_t>(1, total / count);
  std::vector<uint64_t> addresses;
  uint64_t offset = 0;
  for (const AddressRange function : functions) {
    for (; offset < function.size(); offset += step) addresses.push_back(function.start + offset);
    offset -= function.size();
  }
  return addresses;
}

std::vector<Chain> ChainsAt(ObjectNames& names, const std::vector<uint64_t>& addresses) {
  std::vector<Chain> chains;
  chains.reserve(addresses.size());
  for (const uint64_t address : addresses) chains.push_back(names.FramesAt({address}));
  return chains;
}

std::vector<Chain> ReferenceChainsAt(const std::string& path,
                                     const std::vector<uint64_t>& addresses) {
  std::string input;
  for (const uint64_t address : addresses) input += std::to_string(address) + "\n";
  const Scratch scratch;
  std::istringstream lines(ShellOutputOf("llvm-symbolizer-22 --no-debuginfod --no-demangle --obj=" +
                                         path + " < " + scratch.Write("addresses", input)));
  std::vector<Chain> chains(addresses.size());
  for (Chain& chain : chains) {
    std::string function;
    std::string place;
    while (std::getline(lines, function) && !function.empty() && std::getline(lines, place)) {
      chain.push_back(ParseFrame(function, place));
    }
  }
  return chains;
}

bool Agrees(const Chain& chain, const Chain& reference) {
  if (chain.empty()) return reference.size() == 1 && reference[0].line == 0;
  if (chain.size() != reference.size()) return false;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (chain[i].line != reference[i].line || !IsSameFile(chain[i].file, reference[i].file) ||
        !IsSameFunction(chain[i], reference[i], i + 1 == chain.size())) {
      return false;
    }
  }
  return true;
}

std::string ToString(const Chain& chain) {
  std::string text;
  for (const SourceFrame& frame : chain) {
    text += "  " + frame.function + " at " + frame.file + ":" + std::to_string(frame.line) + "\n";
  }
  return text;
}

}  // namespace profd::testing

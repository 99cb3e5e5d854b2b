#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "symbolizer/elf/object_names.h"

// What the tests of naming share: their files, and binutils' and LLVM's view of them.
namespace profd::testing {

constexpr char kLibc[] = "/usr/lib/x86_64-linux-gnu/libc.so.6";

std::string FixturePath(const std::string& name);

// These throw if they fail.
std::shared_ptr<const ObjectFile> OpenObject(const std::string& path, const std::string& as = "");
std::shared_ptr<const ObjectFile> OpenObjectIn(const std::string& root, const std::string& path);
std::string ShellOutputOf(const std::string& command);

// Where the debug file with this file's build id is installed.
std::string BuildIdPathOf(const std::string& path);

// The code symbols by their mangled names, according to nm.
std::map<std::string, AddressRange> SymbolsOf(const std::string& path);

// About `count` addresses, spread evenly over the code of the file's functions.
std::vector<uint64_t> AddressesIn(const std::string& path, size_t count);

using Chain = std::vector<SourceFrame>;
std::vector<Chain> ChainsAt(ObjectNames& names, const std::vector<uint64_t>& addresses);
// According to llvm-symbolizer. Names are mangled, and declarations are left empty.
std::vector<Chain> ReferenceChainsAt(const std::string& path,
                                     const std::vector<uint64_t>& addresses);

// Whether a chain has the reference's depth, files and lines, and the functions that it names.
bool Agrees(const Chain& chain, const Chain& reference);

std::string ToString(const Chain& chain);

}  // namespace profd::testing

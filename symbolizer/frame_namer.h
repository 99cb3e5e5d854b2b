#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/jit/jit_code.h"

namespace profd {

// A piece of managed code, as the runtime's programmers know it. Code with the same function, file
// and line is one function, whatever its tier.
struct ManagedName {
  std::string function;
  // Where the function is declared. Empty and 0 if unknown.
  std::string file;
  uint32_t line = 0;
  JitCode::Tier tier = JitCode::Tier::kUnknown;
  // For trampolines, which only pass a call on.
  bool invisible = false;
};

// Puts the names of a language runtime's code as its programmers write them. Every name that it is
// given is untrusted. Thread-safe.
class FrameNamer {
 public:
  // Takes apart a name from a perf map or a jitdump.
  virtual ManagedName ReadName(std::string_view published) const = 0;

  // For managed code that an ELF file holds, such as a snapshot compiled ahead of time. Empty for
  // native code. Asked first with a region's symbol, which decides its kind and tier, and then with
  // the name of each function that the debug information finds there. Its files and lines are kept.
  virtual std::optional<ManagedName> ReadSymbol(const ObjectFile& /*file*/,
                                                std::string_view /*symbol*/) const {
    return std::nullopt;
  }

  // Whether a native function only passes a call on, and is to be left out of profiles.
  virtual bool IsTrampoline(std::string_view /*function*/) const { return false; }

 protected:
  ~FrameNamer() = default;
};

}  // namespace profd

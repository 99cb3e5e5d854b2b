#pragma once

#include <cstdint>
#include <vector>

#include "examples/vm/compiler.h"
#include "examples/vm/function.h"
#include "examples/vm/truth.h"

namespace profd::vm {

// Executable memory, filled from the bottom. Compacting it gives old addresses to other code.
class CodeSpace {
 public:
  // `file` is the program's source file.
  CodeSpace(Truth& truth, const char* file);
  CodeSpace(const CodeSpace&) = delete;
  CodeSpace& operator=(const CodeSpace&) = delete;
  ~CodeSpace();

  // Stubs never move, so they must all come first.
  const uint8_t* AddStub(const char* name, const MachineCode& code, uint32_t flags = 0);
  // Makes `code` the function's entry.
  void Install(Function& function, const MachineCode& code, uint32_t tier);

  // Frees the code that is no function's entry. None may be running.
  void Compact();

 private:
  struct Block {
    Truth::Code code;
    Function* owner = nullptr;
  };

  Block& Append(const char* name, const MachineCode& code, uint32_t flags);

  Truth& truth_;
  const char* file_;
  uint8_t* start_;
  uint8_t* top_;
  std::vector<Block> blocks_;
};

}  // namespace profd::vm

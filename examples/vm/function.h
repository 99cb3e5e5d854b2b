#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "examples/vm/syntax.h"

namespace profd::vm {

// An integer, or the address of an object.
using Value = int64_t;

class Isolate;

// Something that can be called: a function of the program, or a built-in. Every call passes the
// Function itself and two values, as C would.
struct Function {
  // Generated code reads the first three fields.
  const uint8_t* entry = nullptr;
  Value (*built_in)(Function& self, Value a, Value b) = nullptr;
  int64_t calls_until_optimized = 0;

  Isolate* isolate = nullptr;
  const char* name = nullptr;
  size_t arity = 0;
  // (def NAME (PARAMETERS) BODY), or null for a built-in.
  const Node* definition = nullptr;
  // The SDK's tag for the built-in, or for a request.
  uint32_t tag = 0;
};

using Functions = std::map<std::string, Function>;

}  // namespace profd::vm

#pragma once

#include <cstdio>
#include <vector>

#include "examples/vm/code_space.h"
#include "examples/vm/function.h"
#include "examples/vm/heap.h"
#include "examples/vm/syntax.h"
#include "examples/vm/truth.h"

namespace profd::vm {

// One running copy of a program, with its own code and heap. It belongs to one thread, and must
// live on that thread's stack.
class Isolate {
 public:
  // `program` and `file` must outlive it. `log` may be null.
  Isolate(const std::vector<Node>& program, const char* file, std::FILE* log);

  // Runs each request once, with its name as the user tag. Returns the sum of their results.
  Value RunRound();

 private:
  using BuiltIn = Value (*)(Function&, Value, Value);

  void Define(const Node& definition);
  void DefineBuiltIn(const char* name, size_t arity, BuiltIn code, profd_tag tag);
  void CollectCode();

  static Value CompileUnoptimized(Function& self, Value, Value);
  static Value CompileOptimized(Function& self, Value function, Value);
  static Value NewBox(Function& self, Value value, Value);
  static Value NewList(Function& self, Value length, Value element);
  static Value NewArray(Function& self, Value length, Value element);
  static Value GetField(Function& self, Value object, Value index);
  static Value Hash(Function& self, Value seed, Value rounds);

  Truth truth_;
  CodeSpace code_;
  Heap heap_;
  const uint8_t* enter_;
  const uint8_t* call_built_in_;
  const uint8_t* compile_lazily_;
  Functions functions_;
  std::vector<Function*> defined_;
  std::vector<Function*> requests_;
  uint64_t rounds_ = 0;
};

}  // namespace profd::vm

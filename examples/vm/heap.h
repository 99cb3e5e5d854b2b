#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "examples/vm/function.h"
#include "examples/vm/truth.h"

namespace profd::vm {

enum class Class : uint8_t { kBox, kPair, kArray };

// Objects, freed by marking and sweeping. Any word on the stack or in a live object that equals an
// object's address keeps it alive.
class Heap {
 public:
  // Everything below `stack_base` on this thread's stack is a root.
  Heap(Truth& truth, const void* stack_base);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  Value Allocate(Class type, std::vector<Value> fields);
  // 0 if `object` is not an object, or has no such field.
  Value Field(Value object, Value index) const;

 private:
  struct Object {
    std::vector<Value> fields;
    bool marked = false;
  };

  struct ClassInfo {
    const char* name;
    profd_class id = profd_make_class(name);
    uint64_t objects = 0;
    uint64_t bytes = 0;
  };

  void Mark(std::vector<Value> pending);
  void Sweep();

  Truth& truth_;
  const Value* stack_base_;
  std::unordered_map<Value, std::unique_ptr<Object>> objects_;
  size_t bytes_since_collection_ = 0;
  std::array<ClassInfo, 3> classes_ = {{{"Box"}, {"Pair"}, {"Array"}}};
};

}  // namespace profd::vm

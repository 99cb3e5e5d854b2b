#include "examples/vm/isolate.h"

#include <algorithm>

#include "examples/vm/compiler.h"

namespace profd::vm {
namespace {

constexpr int64_t kCallsBeforeOptimizing = 20'000;
constexpr uint64_t kRoundsBetweenCodeCollections = 16;
constexpr Value kMaxLength = 1 << 20;

Tag RuntimeEntry(const Function& self) { return {self.tag, "Runtime", self.name}; }

}  // namespace

Isolate::Isolate(const std::vector<Node>& program, const char* file, std::FILE* log)
    : truth_(log),
      code_(truth_, file),
      heap_(truth_, this),
      enter_(code_.AddStub("Enter", EnterStub(), PROFD_CODE_INVISIBLE)),
      call_built_in_(code_.AddStub("CallBuiltIn", CallBuiltInStub())),
      compile_lazily_(code_.AddStub("CompileLazily", CompileLazilyStub())) {
  truth_.SetTags({.vm = {PROFD_VM_VM, "VM"}, .task = PROFD_TASK_MUTATOR});
  DefineBuiltIn("%optimize", 1, CompileOptimized, PROFD_VM_COMPILE_OPTIMIZED);
  DefineBuiltIn("box", 1, NewBox, profd_make_runtime_entry("box"));
  DefineBuiltIn("list", 2, NewList, profd_make_runtime_entry("list"));
  DefineBuiltIn("array", 2, NewArray, profd_make_runtime_entry("array"));
  DefineBuiltIn("field", 2, GetField, profd_make_runtime_entry("field"));
  DefineBuiltIn("hash", 2, Hash, profd_make_native_entry("hash"));
  for (const Node& definition : program) Define(definition);
  if (requests_.empty()) Fail(1, "the program has no (request NAME () BODY)");
}

void Isolate::DefineBuiltIn(const char* name, size_t arity, BuiltIn code, profd_tag tag) {
  functions_[name] = {.entry = call_built_in_,
                      .built_in = code,
                      .isolate = this,
                      .name = name,
                      .arity = arity,
                      .tag = tag};
}

void Isolate::Define(const Node& definition) {
  const std::vector<Node>& parts = definition.items;
  const bool is_request = !parts.empty() && parts[0].word == "request";
  if (parts.size() != 4 || (!is_request && parts[0].word != "def") || parts[1].word.empty() ||
      !parts[2].word.empty() || parts[2].items.size() > (is_request ? 0 : 2)) {
    Fail(definition.line, "expected (def NAME (A B) BODY) or (request NAME () BODY)");
  }
  const std::string& name = parts[1].word;
  if (functions_.contains(name)) Fail(definition.line, name + " is already defined");
  Function& function = functions_[name] = {.entry = compile_lazily_,
                                           .built_in = CompileUnoptimized,
                                           .isolate = this,
                                           .name = name.c_str(),
                                           .arity = parts[2].items.size(),
                                           .definition = &definition};
  defined_.push_back(&function);
  if (!is_request) return;
  function.tag = profd_make_tag(function.name);
  requests_.push_back(&function);
}

Value Isolate::RunRound() {
  const auto enter = reinterpret_cast<BuiltIn>(const_cast<uint8_t*>(enter_));
  const Tags before = truth_.tags();
  uint64_t sum = 0;
  for (Function* request : requests_) {
    truth_.SetTags({{PROFD_VM_MANAGED, "Managed"}, {request->tag, request->name}, before.task});
    sum += enter(*request, 0, 0);
  }
  truth_.SetTags(before);
  if (++rounds_ % kRoundsBetweenCodeCollections == 0) CollectCode();
  return sum;
}

// Each function in turn loses its code, as cold code does in a real VM.
void Isolate::CollectCode() {
  defined_[rounds_ / kRoundsBetweenCodeCollections % defined_.size()]->entry = compile_lazily_;
  code_.Compact();
}

Value Isolate::CompileUnoptimized(Function& self, Value, Value) {
  Isolate& isolate = *self.isolate;
  const Doing doing(isolate.truth_, {PROFD_VM_COMPILE_UNOPTIMIZED, "CompileUnoptimized"},
                    PROFD_TASK_COMPILER);
  self.calls_until_optimized = kCallsBeforeOptimizing;
  isolate.code_.Install(self, Compile(self, isolate.functions_, false), PROFD_CODE_UNOPTIMIZED);
  return 0;
}

Value Isolate::CompileOptimized(Function& self, Value function, Value) {
  Isolate& isolate = *self.isolate;
  const Doing doing(isolate.truth_, {self.tag, "CompileOptimized"}, PROFD_TASK_COMPILER);
  Function& hot = *reinterpret_cast<Function*>(function);
  isolate.code_.Install(hot, Compile(hot, isolate.functions_, true), PROFD_CODE_OPTIMIZED);
  return 0;
}

Value Isolate::NewBox(Function& self, Value value, Value) {
  const Doing doing(self.isolate->truth_, RuntimeEntry(self));
  return self.isolate->heap_.Allocate(Class::kBox, {value});
}

Value Isolate::NewList(Function& self, Value length, Value element) {
  const Doing doing(self.isolate->truth_, RuntimeEntry(self));
  Value list = 0;
  for (Value i = 0; i < std::min(length, kMaxLength); ++i) {
    list = self.isolate->heap_.Allocate(Class::kPair, {element, list});
  }
  return list;
}

Value Isolate::NewArray(Function& self, Value length, Value element) {
  const Doing doing(self.isolate->truth_, RuntimeEntry(self));
  std::vector<Value> fields(std::clamp<Value>(length, 0, kMaxLength), element);
  return self.isolate->heap_.Allocate(Class::kArray, std::move(fields));
}

Value Isolate::GetField(Function& self, Value object, Value index) {
  const Doing doing(self.isolate->truth_, RuntimeEntry(self));
  return self.isolate->heap_.Field(object, index);
}

Value Isolate::Hash(Function& self, Value seed, Value rounds) {
  const Doing doing(self.isolate->truth_, {self.tag, "Native", self.name});
  auto hash = static_cast<uint64_t>(seed);
  for (Value i = 0; i < rounds; ++i) hash = (hash ^ (hash >> 29) ^ i) * 0x9e3779b97f4a7c15;
  return static_cast<Value>(hash >> 48);
}

}  // namespace profd::vm

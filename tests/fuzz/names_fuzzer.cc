// Has every runtime take a published name apart, and read a tag off it.

#include "symbolizer/dart/names.h"
#include "symbolizer/runtimes/runtime.h"
#include "tests/fuzz/fuzzer.h"

namespace profd::testing {

std::vector<std::string> Seeds() {
  return {"JS:*leaf file:///x/a.js:1:14",
          "int A.mid(int)",
          "py::Cart.add:/x/a.py",
          "*dart.core__List@0150898_dyn_set_length_<anonymous closure>",
          "Library:'dart:core' Class: _List@01",
          "stub _iso_stub_AllocateArrayStub",
          "v8::internal::Runtime_Abort(int)"};
}

bool Fuzz(std::string_view input) {
  bool named = true;
  for (const char* name : {"dart", "jvm", "node", "python"}) {
    const Runtime& runtime = *FindRuntime(name);
    named &= !runtime.ReadName(input).function.empty();
    const StackFrame native{.function = input, .module = input};
    runtime.TagOf(native, &native);
    runtime.TagOf({.kind = StackFrame::Kind::kStub, .function = input}, &native);
    runtime.TaskOfFrame(native);
  }
  dart::ReadSnapshotName(input);
  dart::PathOfUri("file:/" + std::string(input));
  return named;
}

}  // namespace profd::testing

// Demangles a name, and has every runtime take it apart and read a tag off it.

#include "runtimes/dart/image/names.h"
#include "runtimes/runtime.h"
#include "symbolizer/elf/symbols/demangle.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

std::vector<std::string> Seeds() {
  return {"JS:*leaf file:///x/a.js:1:14",
          "int A.mid(int)",
          "py::Cart.add:/x/a.py",
          "*dart.core__List@0150898_dyn_set_length_<anonymous closure>",
          "Library:'dart:core' Class: _List@01",
          "stub _iso_stub_AllocateArrayStub",
          "v8::internal::Runtime_Abort(int)",
          "_Z1fIJiPKcEEN1BIXsr1AIT_E5valueEE4typeEDpOT_.isra.0.cold",
          "_ZZN1AcvT_IiEEvENKUlRA3_iE0_clEDTplfp_Li1EE",
          "_ZN4core3fmt9$LT$T$GT$17h0123456789abcdefE",
          "_RINvMs_NtCs1234_1au5b_6kaTlB2_E1fFG0_RL1_hEuDG_NtB7_1TEL_Kj3_EB7_"};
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
  Require(Demangle(SplitCloneSuffix(input).function).size() < 4200);
  dart::ReadSnapshotName(input);
  dart::PathOfUri("file:/" + std::string(input));
  return named;
}

}  // namespace

Part NamesPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing

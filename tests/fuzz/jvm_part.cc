// Takes the input as a thread's registers, its stack and all the memory of a JVM, and walks it.

#include "runtimes/jvm/hotspot.h"
#include "runtimes/jvm/testing/scripted_vm.h"
#include "runtimes/jvm/vm/thread_list.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

constexpr VirtualAddress kStack = 0x7000;
constexpr int kDepth = 32;

std::string Words(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

// A compiled leaf, an interpreted caller, and a deoptimized one with an inlined method.
std::string Seed(int version) {
  ScriptedVm vm(version);
  const VirtualAddress outer = vm.AddMethod("outer", 10);
  const VirtualAddress inner = vm.AddMethod("inner", 20);
  const VirtualAddress code = vm.Compile({{outer, 5}, {inner, 1}});
  const std::string stack =
      Words({0, 0, kStack + 104, vm.interpreter()}) +
      Words(vm.InterpretedFrame({inner, 2}, kStack + 120, 0, code + ScriptedVm::kDeoptOffset)) +
      Words({0, code + ScriptedVm::kAfterCallOffset, 0, vm.call_stub_return()});
  return Pieces({Words({code + ScriptedVm::kBodyOffset}), stack, vm.bytes()});
}

std::vector<std::string> Seeds() { return {Seed(17), Seed(25)}; }

bool Fuzz(std::string_view input) {
  ByteReader registers(AsBytes(TakePiece(input)));
  ThreadState state{.stack = AsBytes(TakePiece(input))};
  for (const Register name : {kRip, kRbp, kRax, kRbx, kR13}) {
    state.registers[name] = registers.Read<uint64_t>();
  }
  state.registers[kStackPointer] = kStack;
  ScriptedVm vm;
  vm.bytes() = TakePiece(input);

  jvm::HotSpot reader(vm.exports(), vm);
  Frame frame(state);
  int depth = 0;
  for (; depth < kDepth; ++depth) {
    const VirtualAddress sp = frame.sp();
    // Each step is in a batch of its own, so that what is known is checked again.
    const MonoTime time = FromNanos(depth + 1);
    const auto step = reader.Step(
        {vm, time, time}, depth == 0 ? FrameSite::kInterrupted : FrameSite::kAfterCall, frame);
    if (!step) break;
    if (step->stand_in != 0) Require(!reader.table()->Describe(step->stand_in).frames.empty());
    if (step->end) break;
    Require(frame.sp() > sp || (depth == 0 && frame.sp() == sp));
  }
  if (const jvm::Layout* layout = reader.layout()) {
    const jvm::ThreadList threads(vm, *layout);
    threads.ForEach(vm, [&](VirtualAddress thread) { return threads.NameOf(vm, thread).empty(); });
  }
  return depth > 0;
}

}  // namespace

Part JvmPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing

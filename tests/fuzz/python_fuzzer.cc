// Reads the input as a CPython's memory, and as each thing that profd takes from that: a walk's
// record, a line table, and the description of a layout.

#include "runtimes/python/interleaver.h"
#include "runtimes/python/line_table.h"
#include "runtimes/python/testing/fake_python.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {

using python::FakePython;

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (int minor = 9; minor <= 12; ++minor) {
    FakePython python(minor);
    const VirtualAddress outer = python.AddFrame(python.AddCode("outer"), 0, true);
    const VirtualAddress inner = python.AddFrame(python.AddCode("inner"), outer, true, 2);
    python.AddThread(FakePython::kTid,
                     minor < 11 ? inner : python.AddCframe(inner, python.AddCframe(outer, 0)));
    seeds.push_back(static_cast<char>(minor - 9) + python.memory);
  }
  return seeds;
}

bool Fuzz(std::string_view input) {
  if (input.empty()) return false;
  const int minor = 9 + (input[0] & 3);
  FakePython python(minor);
  python.memory = input.substr(1);
  const Bytes bytes = AsBytes(input.substr(1));
  python::BuildOf(minor + 4, bytes).IgnoreError();
  python::LineAt(minor, bytes, 1, bytes.size());

  const auto functions = std::make_shared<python::Functions>();
  python::ChainReader reader(python.build, FakePython::kStart, FakePython::kCodeType, functions);
  python::Interleaver interleaver({0x1000, 0x3000}, {0x1000, 0x2000}, minor >= 11);
  const std::vector<uint8_t> walked = python.Walk();
  for (const Bytes record : {bytes, Bytes(walked)}) {
    python::Chain chain;
    reader.Read(record, python, chain);
    std::vector<VirtualAddress> frames = {0x1000, 0x2000, 0x1000, 0x4000};
    const std::vector<VirtualAddress> starts = {0, FakePython::kStart, FakePython::kStart + 1200,
                                                1 << 20};
    WalkEnd end = WalkEnd::kComplete;
    interleaver.Merge(chain, {.frames = frames, .stack_pointers = starts, .end = end},
                      [](VirtualAddress /*address*/) { return false; });
    if (frames.empty() || frames.size() > starts.size() + chain.frames.size()) abort();
    for (const StoredFrame frame : chain.frames) {
      if (functions->Describe(frame).frames.at(0).function.empty()) abort();
    }
  }
  return reader.has_read_code();
}

}  // namespace profd::testing

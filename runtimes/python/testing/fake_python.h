#pragma once

#include <string>

#include "base/memory_reader.h"
#include "runtimes/python/chain_reader.h"

namespace profd::python {

// The memory of a CPython from 3.9 to 3.12, with one interpreter.
class FakePython final : public MemoryReader, public ChainReader::Late {
 public:
  static constexpr pid_t kTid = 77;
  static constexpr VirtualAddress kStart = 0x10000;
  static constexpr VirtualAddress kCodeType = 0x500;

  explicit FakePython(int minor);

  // These add an object, and return its address. An instruction's line is `first_line` plus its
  // number.
  VirtualAddress AddCode(const std::string& name, uint32_t first_line = 1);
  VirtualAddress AddFrame(VirtualAddress code, VirtualAddress caller, bool is_entry,
                          int instruction = 0);
  VirtualAddress AddCframe(VirtualAddress frame, VirtualAddress outer);
  // It goes to the front of the list. `innermost` is a frame or a cframe, as the version has it.
  VirtualAddress AddThread(pid_t tid, VirtualAddress innermost);

  void Write(VirtualAddress address, uint64_t value, size_t size = 8);
  void Rename(VirtualAddress code, const std::string& name);

  // The record of thread kTid.
  std::vector<uint8_t> Walk() const;

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override;
  size_t ReadLate(VirtualAddress address, std::span<uint8_t> out) override {
    return Read(address, out);
  }
  std::vector<uint8_t> DescribeCode(VirtualAddress code, uint32_t identity) override;

  const Build build;
  const PythonLayout& layout = build.layout;
  PythonProbe probe{.interpreters = kStart, .depth = 100, .layout = layout};
  // From kStart.
  std::string memory;

 private:
  VirtualAddress Add(size_t size);
  VirtualAddress AddString(const std::string& text);
  uint64_t WordAt(VirtualAddress address) const;
};

}  // namespace profd::python

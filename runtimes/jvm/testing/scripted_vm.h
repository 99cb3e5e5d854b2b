#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtimes/jvm/vm/vm_structs.h"

namespace profd::testing {

// The memory of a small JVM, with tables that describe it. Its offsets are those of no real one.
class ScriptedVm final : public MemoryReader {
 public:
  static constexpr VirtualAddress kStart = 0x100000;
  // A frame of each compiled method, and the offsets of some of its instructions.
  static constexpr uint64_t kFrameBytes = 32;
  static constexpr uint64_t kPushOffset = 1, kBodyOffset = 6, kAfterCallOffset = 11,
                            kReturnOffset = 16, kDeoptOffset = 18;

  struct Call {
    VirtualAddress method = 0;
    uint8_t bytecode_index = 0;
  };

  // Its tables leave out the member `omitted`.
  explicit ScriptedVm(int version = 17, std::string_view omitted = "");

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override;

  // Its line is `line` at first, and one more from bytecode 4 on.
  VirtualAddress AddMethod(std::string_view name, uint8_t line, bool is_native = false);
  void Rename(VirtualAddress method, std::string_view class_name);
  // Only counts one.
  void UnloadClass();
  // As with -XX:-UsePerfData.
  void HideCounters() { Put(counters_, 0); }
  // Returns the start of its code, which makes one call. `scopes` has the outermost first.
  VirtualAddress Compile(const std::vector<Call>& scopes, int level = 4);
  // For the last one. The next takes its place.
  void FreeCompiled();

  // The words of an interpreted frame, from its bottom up to its return address.
  std::vector<uint64_t> InterpretedFrame(Call call, VirtualAddress caller_sp,
                                         VirtualAddress caller_fp, VirtualAddress caller) const;

  const jvm::VmExports& exports() const { return exports_; }
  VirtualAddress interpreter() const { return interpreter_; }
  VirtualAddress call_stub_return() const { return call_stub_return_; }
  std::string& bytes() { return bytes_; }
  size_t reads() const { return reads_; }

 private:
  VirtualAddress Allocate(size_t size);
  VirtualAddress AddText(std::string_view text);
  VirtualAddress AddSymbol(std::string_view text);
  VirtualAddress AddWord(uint64_t value);
  void Write(VirtualAddress address, std::string_view data);
  void Put(VirtualAddress address, uint64_t value, size_t size = sizeof(uint64_t));
  void Set(VirtualAddress object, std::string_view member, uint64_t value);
  uint64_t Get(VirtualAddress object, std::string_view member) const;
  // Returns the blob's address.
  VirtualAddress AddBlob(std::string_view name, std::string_view code);
  void AddCounters();
  void AddTables(const std::map<std::string, uint64_t>& statics, std::string_view omitted);

  const int version_;
  std::string bytes_;
  jvm::VmExports exports_;
  VirtualAddress segment_map_ = 0;
  VirtualAddress counters_ = 0;
  VirtualAddress unload_counter_ = 0;
  uint64_t blobs_ = 0;
  uint64_t compilations_ = 0;
  VirtualAddress interpreter_ = 0;
  VirtualAddress call_stub_return_ = 0;
  mutable size_t reads_ = 0;
};

}  // namespace profd::testing

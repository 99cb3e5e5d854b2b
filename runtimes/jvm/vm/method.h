#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "runtimes/jvm/vm/layout.h"

namespace profd::jvm {

// What tells a method from another that later takes its address.
struct MethodHeader {
  VirtualAddress const_method = 0;
  VirtualAddress pool = 0;
  // Each interpreted frame of the method holds this too.
  VirtualAddress pool_cache = 0;
  AddressRange bytecode;
  uint16_t name_index = 0;
  uint16_t signature_index = 0;
  bool is_native = false;
  // As in "java/lang/String".
  std::string class_name;

  bool operator==(const MethodHeader&) const = default;
};

class LineTable {
 public:
  LineTable() = default;
  // Takes HotSpot's compressed form. One that does not end is empty.
  LineTable(Bytes compressed, int version);

  // These are 0 if there is none.
  uint32_t LineAt(uint32_t bytecode_index) const;
  uint32_t first_line() const;

  size_t bytes() const { return rows_.capacity() * sizeof(Row); }

 private:
  struct Row {
    uint16_t bytecode_index = 0;
    uint16_t line = 0;
  };

  // By ascending index.
  std::vector<Row> rows_;
};

struct MethodSource {
  // As in "java.lang.String.indexOf(int)".
  std::string name;
  // As in "java/lang/String.java". Empty if its class names none.
  std::string file;
  LineTable lines;
};

// Both are empty if the address holds no method.
std::optional<MethodHeader> ReadMethodHeader(const MemoryReader& memory, const Layout& layout,
                                             VirtualAddress method);
std::optional<MethodSource> ReadMethodSource(const MemoryReader& memory, const Layout& layout,
                                             const MethodHeader& header);

// The text at an index of a constant pool. Empty if there is none.
std::string ReadPoolText(const MemoryReader& memory, const Layout& layout, VirtualAddress pool,
                         uint16_t index);

// As the JVM writes it in a perf map, without the result. Empty if the signature is malformed.
std::string MethodName(std::string_view class_name, std::string_view name,
                       std::string_view signature);

}  // namespace profd::jvm

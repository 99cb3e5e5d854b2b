#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "runtimes/jvm/vm/peek.h"

namespace profd::jvm {

// The addresses of the symbols that lead to the tables, by their names after "gHotSpotVM".
using VmExports = absl::flat_hash_map<std::string, VirtualAddress>;

// `find` gives the address of a symbol of libjvm.so, or 0.
VmExports FindVmExports(absl::FunctionRef<VirtualAddress(std::string_view)> find);

// The tables in which HotSpot describes its own classes for debuggers. Members move between
// classes, so each call takes several names, such as "nmethod::_method", and uses the first that
// this version has.
class VmStructs {
 public:
  using Names = std::initializer_list<const char*>;

  VmStructs(const MemoryReader& memory, const VmExports& exports);

  Field FieldOf(Names names) const;
  // These two are 0 if there is none.
  VirtualAddress AddressOf(Names names) const;
  uint32_t SizeOf(Names types) const;

 private:
  absl::flat_hash_map<std::string, Field> fields_;
  absl::flat_hash_map<std::string, VirtualAddress> statics_;
  absl::flat_hash_map<std::string, uint32_t> sizes_;
};

}  // namespace profd::jvm

// Reads the input as each thing that profd takes from a Dart VM: its symbol file, its machine code,
// and the words of a thread.

#include "runtimes/dart/image/machine_code.h"
#include "runtimes/dart/image/symbol_list.h"
#include "runtimes/dart/user_tag.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

std::vector<std::string> Seeds() {
  using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
  return {"\2\0\0\0\x10\0\0\0\x08\0\0\0\0\0\0\0\x20\0\0\0\x08\0\0\0\4\0\0\0one\0two\0"s,
          "\x55\x48\x89\xe5\xb8\x78\x06\0\0\x5d\xc3"s};
}

bool Fuzz(std::string_view input) {
  const Bytes bytes = AsBytes(input);
  const absl::StatusOr<dart::SymbolList> symbols = dart::SymbolList::ParseSymFile(bytes);
  for (uint64_t address = 0; symbols.ok() && address < 0x40; address += 4) {
    const auto symbol = symbols->Covering(address);
    if (symbol && (!symbol->range.Contains(address) || !symbols->Named(symbol->name))) abort();
  }
  dart::ReadThreadSlot(bytes);
  dart::ReadUserTagOffset(bytes);
  dart::ReadLatin1ClassId(bytes);
  dart::ReadVmTag(bytes);
  dart::FindReferences(bytes, 0x1000);
  dart::UserTagOf(ByteReader(bytes).Read<DartThreadWords>());
  return symbols.ok() || dart::ReadConstant(bytes).has_value();
}

}  // namespace

Part DartPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing

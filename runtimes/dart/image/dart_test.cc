#include <gtest/gtest.h>

#include "runtimes/dart/image/machine_code.h"
#include "runtimes/dart/image/names.h"
#include "runtimes/dart/image/symbol_list.h"

namespace profd::dart {
namespace {

TEST(DartNames, JitNamesReadAsInTheSource) {
  for (const auto& [published, function] : std::vector<std::pair<const char*, const char*>>{
           {"*Node_visit", "Node.visit"},
           {"::_main", "main"},
           {"dart.core__List@0150898_get_length", "_List.length"},
           {"Cart_set_total", "Cart.total="},
           {"Cart_Cart.empty", "new Cart.empty"},
           {"::_main_<anonymous closure>", "main.<anonymous closure>"},
           {"AllocateArray", "stub AllocateArray"}}) {
    EXPECT_EQ(ReadJitName(published).function, function);
  }
  EXPECT_TRUE(ReadJitName("*Node_visit").is_optimized);
  EXPECT_EQ(ReadJitName("dart.core_int_parse").library, "dart:core");
}

TEST(DartNames, ASnapshotsCopyOfAStubIsThatStub) {
  EXPECT_EQ(ReadSnapshotName("stub _iso_stub_AllocateArrayStub").function, "stub AllocateArray");
  EXPECT_TRUE(ReadSnapshotName("stub AllocateArray").is_stub);
}

TEST(DartNames, FileUrisBecomePaths) {
  EXPECT_EQ(PathOfUri("file:///a%20b/c.dart"), "/a b/c.dart");
  EXPECT_EQ(PathOfUri("dart:core"), "dart:core");
}

TEST(SymbolList, ASymFileIsReadWholeOrRefused) {
  std::vector<uint8_t> file = {1, 0, 0, 0, 0x10, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, 'f', 0};
  EXPECT_EQ(SymbolList::ParseSymFile(file)->Covering(0x17)->name, "f");
  EXPECT_FALSE(SymbolList::ParseSymFile(file)->Covering(0x18));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(SymbolList::ParseSymFile(Bytes(file).first(size)).ok()) << size;
  }
  file[12] = 2;
  EXPECT_FALSE(SymbolList::ParseSymFile(file).ok());
}

TEST(MachineCode, OnlyAFunctionThatReturnsAConstantGivesOne) {
  EXPECT_EQ(ReadConstant({{0x55, 0x48, 0x89, 0xe5, 0xb8, 0x78, 0x06, 0, 0, 0x5d, 0xc3}}), 0x678);
  // It adds to the constant.
  EXPECT_FALSE(ReadConstant({{0xb8, 0x78, 0x06, 0, 0, 0x01, 0xf8, 0xc3}}));
}

TEST(MachineCode, AFunctionOfAbsurdLengthIsNotDecoded) {
  std::vector<uint8_t> pushes(1 << 20, 0x55);
  pushes.insert(pushes.end(), {0xb8, 0x78, 0x06, 0, 0, 0xc3});
  EXPECT_EQ(ReadConstant(Bytes(pushes).last(100)), 0x678);
  EXPECT_FALSE(ReadConstant(pushes));
}

}  // namespace
}  // namespace profd::dart

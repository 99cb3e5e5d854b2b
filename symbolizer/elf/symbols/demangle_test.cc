#include "symbolizer/elf/symbols/demangle.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

// The mangled reference to the nth thing that can be substituted.
std::string Substitution(int index) {
  if (index-- == 0) return "S_";
  const std::string digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return "S" + (index < 36 ? "" : digits.substr(index / 36, 1)) + digits[index % 36] + "_";
}

// Parameters that are each a pair of the one before, so that the name doubles with each.
std::string Doubling(int times) {
  std::string symbol = "_Z1f1PIiiE";
  for (int i = 1; i <= times; ++i) symbol += "S_I" + Substitution(i) + Substitution(i) + "E";
  return symbol;
}

TEST(DemangleTest, SpellsCxxAndRust) {
  EXPECT_EQ(Demangle("_ZNK4shop6Ledger4FoldEl"), "shop::Ledger::Fold(long) const");
  EXPECT_EQ(Demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(Demangle("_RNvNtCs1234_4core3fmt5write"), "core::fmt::write");
}

TEST(DemangleTest, KnowsBothManglingsOfADependentName) {
  const std::string name = "B<A<int>::value>::type f<int>()";
  EXPECT_EQ(Demangle("_Z1fIiEN1BIXsr1AIT_E5valueEE4typeEv"), name);
  EXPECT_EQ(Demangle("_Z1fIiEN1BIXsr1AIT_EE5valueEE4typeEv"), name);
}

TEST(DemangleTest, LeavesOtherNamesAlone) {
  for (const char* name :
       {"main", "i", "_Z", "_Zebra", "_Reset", "runtime.main", "_D3foo3barFZv", ""}) {
    EXPECT_EQ(Demangle(name), name);
  }
}

TEST(DemangleTest, SpellsSymbolsLongerThanLibibertysOwnLimit) {
  const std::string name(2000, 'x');
  EXPECT_EQ(Demangle("_Z2000" + name + "v"), name + "()");
}

TEST(DemangleTest, CutsOffALongExpansion) {
  const std::string name = Demangle(Doubling(10));
  EXPECT_TRUE(name.starts_with("f(P<int, int>, P<P<int, int>, P<int, int> >, ")) << name;
  EXPECT_TRUE(name.ends_with("..."));
  EXPECT_LT(name.size(), 4200);
}

TEST(DemangleTest, DoesNotExpandWhatWouldNeverEnd) {
  EXPECT_TRUE(Demangle(Doubling(60)).ends_with("..."));
  // A pack expansion of all those pairs, as the arguments of one template.
  std::string pack = "_Z1fDp1PIS_IiiE";
  for (int i = 1; i <= 60; ++i) pack += "S_I" + Substitution(i) + Substitution(i) + "E";
  EXPECT_EQ(Demangle(pack + "E"), pack + "E");
  std::string conversions = "_Z";
  for (int i = 0; i < 60; ++i) conversions += "N1AcvT_I";
  EXPECT_EQ(Demangle(conversions), conversions);
}

TEST(DemangleTest, DoesNotFollowEmptyPacksForEver) {
  // Each function's pack holds that of the one around it three times.
  const auto nested = [](int functions) {
    std::string symbol = "_Z1fIJJEEEv";
    for (int i = 0; i < functions; ++i) symbol += "Z1gIJJT_T_T_EEEv";
    symbol += "i";
    for (int i = 0; i < functions; ++i) symbol += "E1a";
    return symbol;
  };
  EXPECT_EQ(Demangle(nested(3)), "void f<>(g<>(g<>(g<>(int)::a)::a)::a)");
  EXPECT_EQ(Demangle(nested(30)), nested(30));
}

TEST(DemangleTest, SurvivesDeepNesting) {
  EXPECT_LT(Demangle("_Z1f" + std::string(8000, 'P') + "i").size(), 4200);
  EXPECT_LT(Demangle("_RINvC1a1f" + std::string(8000, 'R') + "lE").size(), 4200);
}

TEST(DemangleTest, DoesNotCountThroughEndlessRustLifetimes) {
  // They are in the instantiating crate, and in the path of an impl. Neither is printed.
  for (const char* symbol :
       {"_RNvC1a1fINvC1a1fFGzzzzzzzzzz_EuE", "_RNvMINvC1a1fDGzzzzzzzzzz_EL_El1f"}) {
    EXPECT_EQ(Demangle(symbol), symbol);
  }
  EXPECT_EQ(Demangle("_RINvC1a1fFG0_EuE"), "a::f::<for<'a, 'b> fn()>");
  EXPECT_EQ(Demangle("_RNvNtCsFGzzzzzzzzz_1a7CFGNode8visit_it"), "a::CFGNode::visit_it");
}

// LeakSanitizer would report it if this were stopped while libiberty holds the decoded name.
TEST(DemangleTest, CutsOffALongRustNameThatIsNotAscii) {
  const std::string name = Demangle("_RNvC1au5003" + std::string(5000, 'x') + "_ca");
  EXPECT_TRUE(name.starts_with("a::") && name.ends_with("...")) << name;
  EXPECT_LT(name.size(), 4200);
}

TEST(SplitCloneSuffixTest, TakesOffOnlyWhatCompilersAdd) {
  EXPECT_EQ(SplitCloneSuffix("f.constprop.0.isra.12.cold").function, "f");
  EXPECT_EQ(SplitCloneSuffix("f.constprop.0.isra.12.cold").clone_suffix,
            ".constprop.0.isra.12.cold");
  EXPECT_EQ(SplitCloneSuffix("_Z1fv.llvm.123").function, "_Z1fv");
  for (const char* name : {"main.run.func1", "mime.part", "f._omp_fn.0", ".cold", "sha256", "12"}) {
    EXPECT_EQ(SplitCloneSuffix(name).function, name);
  }
}

}  // namespace
}  // namespace profd

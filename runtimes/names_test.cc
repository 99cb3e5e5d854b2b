#include <gtest/gtest.h>

#include <array>

#include "runtimes/runtime.h"

namespace profd {
namespace {

// "function|file|line|tier", and "|invisible" if it is.
std::string Read(const char* runtime, const std::string& published) {
  constexpr std::array kTiers = {"", "unoptimized", "optimized", "stub"};
  const ManagedName name = FindRuntime(runtime)->ReadName(published);
  return name.function + "|" + name.file + "|" + std::to_string(name.line) + "|" +
         kTiers[static_cast<int>(name.tier)] + (name.invisible ? "|invisible" : "");
}

TEST(NodeNames, TiersShareAFunction) {
  EXPECT_EQ(Read("node", "JS:~leaf /x/a.js:1:14"), "leaf|/x/a.js|1|unoptimized");
  EXPECT_EQ(Read("node", "JS:^leaf /x/a.js:1:14"), "leaf|/x/a.js|1|unoptimized");
  EXPECT_EQ(Read("node", "JS:+leaf /x/a.js:1:14"), "leaf|/x/a.js|1|optimized");
  EXPECT_EQ(Read("node", "JS:*'leaf file:///x/a.js:1:14"), "leaf|/x/a.js|1|optimized");
  EXPECT_EQ(Read("node", "LazyCompile:*leaf /x/a.js:1"), "leaf|/x/a.js|1|optimized");
  EXPECT_EQ(Read("node", "JS:fib-3-liftoff"), "fib-3||0|unoptimized");
}

TEST(NodeNames, EachVersionsMarks) {
  EXPECT_EQ(Read("node", "Function:^spin /s.js:1"), "spin|/s.js|1|unoptimized");
  EXPECT_EQ(Read("node", "Function:f-0-turbofan"), "f-0||0|optimized");
  for (const std::string mark : {"+'", "o*", "o+", "o*'", "o+'"}) {
    EXPECT_EQ(Read("node", "JS:" + mark + "spin /s.js:1:14"), "spin|/s.js|1|optimized") << mark;
  }
  EXPECT_EQ(Read("node", "JS:o* /s.js:1:1"), "(anonymous)|/s.js|1|optimized");
}

TEST(NodeNames, ANameMayLookLikeAMark) {
  EXPECT_EQ(Read("node", "JS:^o*x /s.js:3:16"), "o*x|/s.js|3|unoptimized");
  EXPECT_EQ(Read("node", "JS:~'q /s.js:3:68"), "'q|/s.js|3|unoptimized");
  EXPECT_EQ(Read("node", "JS:+''q /s.js:3:68"), "'q|/s.js|3|optimized");
  EXPECT_EQ(Read("node", "JS:open-3-liftoff"), "open-3||0|unoptimized");
}

TEST(NodeNames, APatternIsOneFunctionForBothWidthsOfText) {
  EXPECT_EQ(Read("node", "RegExp.< src: 'a+b' flags: ''"), "RegExp:a+b||0|");
  EXPECT_EQ(Read("node", "RegExp.> src: 'a+b' flags: 'i'"), "RegExp:a+b||0|");
  EXPECT_EQ(Read("node", "RegExp.> src: ' flags: '"), "RegExp.> src: ' flags: '||0|");
}

TEST(NodeNames, NamesAndPathsMayBeEmptyOrHoldSpaces) {
  EXPECT_EQ(Read("node", "JS:*get size /my x/a.js:2:3"), "get size|/my x/a.js|2|optimized");
  EXPECT_EQ(Read("node", "Eval:~ node:fs:1:1"), "(anonymous)|node:fs|1|unoptimized");
  EXPECT_EQ(Read("node", "JS:*made :3:21"), "made||3|optimized");
  EXPECT_EQ(Read("node", "JS:*f a.js:99999999999"), "f a.js:99999999999||0|optimized");
  EXPECT_EQ(Read("node", "JS:"), "(anonymous)||0|");
}

TEST(NodeNames, StubsAndTrampolines) {
  EXPECT_EQ(Read("node", "Builtin:ArrayMap"), "Builtin:ArrayMap||0|stub");
  EXPECT_EQ(Read("node", "Builtin:JSEntry"), "Builtin:JSEntry||0|stub|invisible");
  EXPECT_EQ(Read("node", "BytecodeHandler:Add"), "BytecodeHandler:Add||0|stub");
  EXPECT_EQ(Read("node", "RegExp:a b:1:2"), "RegExp:a b:1:2||0|");
}

TEST(JvmNames, MethodsLoseTheirResultType) {
  EXPECT_EQ(Read("jvm", "int A.mid(int)"), "A.mid(int)||0|");
  EXPECT_EQ(Read("jvm", "a.B[] a.C$D.<init>(a.B, int)"), "a.C$D.<init>(a.B, int)||0|");
  EXPECT_EQ(Read("jvm", "StubRoutines (1)"), "StubRoutines (1)||0|stub");
  EXPECT_EQ(Read("jvm", "I2C/C2I adapters"), "I2C/C2I adapters||0|stub|invisible");
}

TEST(PythonNames, TheFileBecomesAField) {
  EXPECT_EQ(Read("python", "py::Cart.add:/x/a:b.py"), "Cart.add|/x/a:b.py|0|unoptimized");
  EXPECT_EQ(Read("python", "numba_kernel"), "numba_kernel||0|");
}

TEST(WithoutParameters, TakesOnlyTheLastList) {
  EXPECT_EQ(WithoutParameters("(anonymous namespace)::f(void (*)(int)) const"),
            "(anonymous namespace)::f");
  EXPECT_EQ(WithoutParameters("f"), "f");
  EXPECT_EQ(WithoutParameters("f)"), "f)");
}

}  // namespace
}  // namespace profd

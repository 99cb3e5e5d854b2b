#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "export/report/annotate.h"
#include "export/report/callers.h"
#include "export/report/find_function.h"
#include "export/report/text.h"
#include "export/short_name.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::ProfileMaker;
using testing::ShapeWith;
using testing::WorkedExample;

std::string Text(const ProfileMaker& maker, ExportOptions options = {}) {
  return ExportText(maker.View(ShapeWith(v1::Shape::NONE)), options);
}

// What follows the line that starts with `title`, up to the next empty line.
std::string Section(const std::string& text, const std::string& title) {
  const size_t at = text.find("\n" + title);
  if (at == std::string::npos) return "no " + title + " in\n" + text;
  const std::string rest = text.substr(text.find('\n', at + 1)) + "\n";
  return rest.substr(0, rest.find("\n\n") + 1);
}

std::vector<std::string> Lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

TEST(ShortName, GivesUpTheLeastTellingPartsFirst) {
  const std::string name = "void ns::Map<std::pair<int, long>>::Put<char>(char const*, int) const";
  EXPECT_EQ(ShortName(name, 80), name);
  EXPECT_EQ(ShortName(name, 65), "void ns::Map<std::pair<…>>::Put<char>(char const*, int) const");
  EXPECT_EQ(ShortName(name, 45), "ns::Map<std::pair<…>>::Put<char>(…) const");
  EXPECT_EQ(ShortName(name, 30), "ns::Map<…>::Put<…>(…) const");
  EXPECT_EQ(ShortName(name, 15), "ns::Map::Put");
  EXPECT_EQ(ShortName(name, 8), "…::Put");
  EXPECT_EQ(ShortName("a_long_c_function", 8), "a_long_…");
  EXPECT_EQ(ShortName("日本語の関数", 8), "日本語…");
}

TEST(ShortName, KnowsWhichBracketsArePartOfAName) {
  EXPECT_EQ(BareName("bool operator< <int>(A<int>, B)"), "operator<");
  EXPECT_EQ(BareName("Stream::operator<<(int)"), "Stream::operator<<");
  EXPECT_EQ(BareName("Ptr<T>::operator->() const"), "Ptr::operator->");
  EXPECT_EQ(BareName("Less::operator()(int, int) const"), "Less::operator()");
  EXPECT_EQ(BareName("operator new(unsigned long)"), "operator new");
  EXPECT_EQ(BareName("(anonymous namespace)::Pass::run(function*)"), "Pass::run");
  EXPECT_EQ(BareName("<Vec<T> as Drop>::drop"), "<Vec as Drop>::drop");
  EXPECT_EQ(BareName("outer.<locals>.<listcomp>"), "outer.<locals>.<listcomp>");
  EXPECT_EQ(BareName("(anonymous)"), "(anonymous)");
  EXPECT_EQ(BareName("get length"), "get length");
  EXPECT_EQ(BareName("RegExp: a<b("), "RegExp: a<b(");
}

TEST(Text, ShowsTheWorkedExample) {
  const std::string text = ExportText(WorkedExample().View(), {});
  EXPECT_THAT(text, HasSubstr("CPU profile of app, pid 100  ./app --serve\n"));
  EXPECT_THAT(text, HasSubstr("4, one per 1 ms: 4 ms of CPU, 100% of one core\n"));
  EXPECT_THAT(text, HasSubstr("75.0% complete; truncated: 1 larger than the copy"));
  EXPECT_THAT(text, HasSubstr("VM tags  inferred from the stacks\n"));
  EXPECT_THAT(Section(text, "VM tags"),
              HasSubstr("25.0%  1 ms  █████                 Runtime: alloc"));
  EXPECT_THAT(Section(text, "User tags"), HasSubstr("req"));
  EXPECT_EQ(Section(text, "Top functions"), R"(
   Self  Total  Samples
  75.0%  75.0%        3  leaf
  25.0%  25.0%        1  gc
)");
  EXPECT_EQ(Section(text, "Call tree"), R"(
  Total   Self
  75.0%         ├ Managed
  50.0%         │ ├ main
  50.0%         │ │ mid
  50.0%  50.0%  │ │ leaf
  25.0%         │ └ [Truncated]
  25.0%         │   mid
  25.0%  25.0%  │   leaf
  25.0%         └ Runtime
  25.0%           alloc
  25.0%           main
  25.0%           mid ↻
  25.0%  25.0%    gc
)");
}

TEST(Text, TheInvertedTreeStartsAtTheLeaves) {
  const std::string text = Text(WorkedExample(), {.tree = ExportOptions::Tree::kExclusive});
  EXPECT_EQ(Section(text, "Inverted tree"), R"(
  Share
  75.0%  ├ leaf
  75.0%  │ mid
  50.0%  │ ├ main
  25.0%  │ └ [Truncated]
  25.0%  └ gc
  25.0%    mid ↻
  25.0%    main
)");
}

TEST(Text, SaysWhatWasLostAndWhereTagsCameFrom) {
  ProfileMaker maker = WorkedExample();
  maker.base().mutable_header()->mutable_losses()->set_ring_full(1200);
  maker.base().mutable_header()->add_notes("Something is missing.");
  maker.base().mutable_processes(0)->set_tag_source(v1::TAG_SOURCE_SDK);
  const std::string text = Text(maker);
  EXPECT_THAT(text, HasSubstr("Lost     1,200 samples dropped by the kernel"));
  EXPECT_THAT(text, HasSubstr("Note     Something is missing.\n"));
  EXPECT_THAT(text, HasSubstr("exact, from the SDK"));
}

TEST(Text, SharesAreOfTimeAndNotOfSamples) {
  const std::string text = Text(ProfileMaker()
                                    .Add({.stack = {"often"}, .count = 10, .period_ns = 100'000})
                                    .Add({.stack = {"long"}, .count = 3}));
  EXPECT_THAT(text, HasSubstr("75.0%  75.0%        3  long\n  25.0%  25.0%       10  often\n"));
}

TEST(Text, FoldsRecursionOfAnyDepth) {
  ProfileMaker maker;
  std::vector<std::string> stack = {"main"};
  for (int depth = 0; depth < 100; ++depth) {
    stack.insert(stack.begin(), {"hash", "apply", "eval"});
    maker.Add({.stack = stack});
    stack.erase(stack.begin());
  }
  EXPECT_EQ(Section(Text(maker), "Call tree"), R"(
  Total  Self
   100%        main
   100%        eval ↻
   100%        apply
   100%  100%  hash
)");
}

TEST(Text, FoldsALongRunOfSingleCalls) {
  std::vector<std::string> stack;
  for (int depth = 100; depth > 0; --depth) stack.push_back("f" + std::to_string(depth));
  const std::vector<std::string> lines =
      Lines(Section(Text(ProfileMaker().Add({.stack = stack})), "Call tree"));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_THAT(lines[3], HasSubstr("⋮ 98 frames: f2, f3, "));
  EXPECT_EQ(lines[4], "   100%  100%  f100");
  const ExportOptions inverted{.tree = ExportOptions::Tree::kExclusive};
  EXPECT_THAT(Text(ProfileMaker().Add({.stack = stack}), inverted),
              HasSubstr("100%  f98\n         ⋮ 97 frames: f97, "));
}

TEST(Text, FitsAnyTerminalAndAboutOneScreen) {
  std::string huge = "int";
  while (huge.size() < 2000) huge = absl::StrCat("std::pair<", huge, ", std::vector<double>>");
  ProfileMaker maker;
  std::vector<std::string> stack;
  for (int i = 0; i < 30; ++i) {
    const std::string name = absl::StrCat("ns::Table<", huge, ">::Step", i, "(", huge, ")");
    maker.Define(name, {.function = name, .file = std::string(300, 'd') + ".cc"});
    stack.insert(stack.begin(), {"leaf" + std::to_string(i), name});
    maker.Add({.stack = stack, .user_tag = huge, .pid = 100 + i, .tid = 100 + i});
    stack.erase(stack.begin());
  }
  for (const size_t width : {40, 80, 100, 200}) {
    const std::string text = Text(maker, {.width = width});
    EXPECT_THAT(text, HasSubstr("30 processes"));
    EXPECT_THAT(text, HasSubstr("Step29"));
    EXPECT_LT(Lines(text).size(), 120);
    for (const std::string& line : Lines(text)) ASSERT_LE(DisplayWidth(line), width) << line;
  }
}

TEST(Text, ColourChangesNothingElse) {
  std::string text = Text(WorkedExample(), {.colour = true});
  EXPECT_THAT(text, HasSubstr("\x1b["));
  for (size_t at = 0; (at = text.find('\x1b')) != std::string::npos;) {
    text.erase(at, text.find('m', at) + 1 - at);
  }
  EXPECT_EQ(text, Text(WorkedExample()));
}

class Lookup : public ::testing::Test {
 protected:
  // "name@file" of the one result, or the error.
  std::string Find(const std::string& query) const {
    const absl::StatusOr<std::vector<uint32_t>> found = FindFunction(view_, query);
    if (!found.ok()) return std::string(found.status().message());
    const v1::Function& function = view_.functions(found->at(0));
    return function.name() + "@" + view_.files(function.file());
  }

  const v1::Profile view_ = ProfileMaker()
                                .Define("a", {.function = "init", .file = "/x/a.c"})
                                .Define("b", {.function = "init", .file = "/x/b.c"})
                                .Add({.stack = {"b", "a", "f@plt", "ns::Parser<int>::Next(char)"}})
                                .Add({.stack = {"Add(int)", "Add(long)", "Cart.total"}})
                                .View();
};

TEST_F(Lookup, TakesANameAsAProgrammerWritesIt) {
  for (const char* query : {"Next", "Parser::Next", "ns::Parser<int>::Next(char)", "…::Next(…)"}) {
    EXPECT_EQ(Find(query), "ns::Parser<int>::Next(char)@");
  }
  EXPECT_EQ(Find("total"), "Cart.total@");
  EXPECT_EQ(Find("f@plt"), "f@plt@");
  EXPECT_EQ(Find("Add(long)"), "Add(long)@");
  EXPECT_EQ(Find("init@a.c"), "init@/x/a.c");
}

TEST_F(Lookup, ListsWhatWouldWork) {
  EXPECT_THAT(Find("init"), HasSubstr("'init@b.c', 'init@a.c'"));
  EXPECT_THAT(Find("Add"), HasSubstr("'Add(int)', 'Add(long)'"));
  EXPECT_EQ(Find("parsre"),
            "no sample holds the function 'parsre'. Did you mean 'ns::Parser::Next'?");
  EXPECT_THAT(Find("Managed"), HasSubstr("no sample holds"));
}

TEST(Callers, ListsBothDirections) {
  const v1::Profile view = WorkedExample().View();
  const std::string text = ExportCallers(view, *FindFunction(view, "mid"), {});
  EXPECT_THAT(text, HasSubstr("Total    100% of the profile: 4 ms in 4 samples\n"));
  EXPECT_EQ(Section(text, "Callers"), R"(
  Share  Time  Samples
  75.0%  3 ms        3  main
  25.0%  1 ms        1  mid (itself)
)");
  EXPECT_THAT(Section(text, "Callees"), HasSubstr("75.0%  3 ms        3  leaf\n"));
}

std::string Annotation(const absl::StatusOr<std::string>& source) {
  const v1::Profile view =
      ProfileMaker()
          .Define("2", {.function = "f", .file = "f.c", .line = 2})
          .Define("9", {.function = "f", .inlined = {"helper"}, .file = "f.c", .line = 9})
          .Add({.stack = {"2"}, .count = 3})
          .Add({.stack = {"9"}})
          .View();
  return ExportAnnotation(view, *FindFunction(view, "f"), [&](auto&&...) { return source; }, {});
}

TEST(Annotate, PutsTicksBesideTheSourceAndByAddress) {
  const std::string text = Annotation("one\r\n\ttwo\x1b\r\n3\n4\n5\n6\n7\n8\nnine");
  EXPECT_EQ(Section(text, "By line"), R"(
   Self  Total  Samples  Line
                            1  one
  75.0%  75.0%        3     2      two_
                            3  3
                            4  4
                            ⋮
                            7  7
                            8  8
         25.0%        1     9  nine
)");
  EXPECT_EQ(Section(text, "By address"), R"(
   Self  Total  Samples  Address  Offset  Line
  75.0%  75.0%        3  0xa0000    +0x0     2
         25.0%        1  0xa0001    +0x1     9  in helper
)");
}

TEST(Annotate, SaysWhenTheSourceMayHaveBeenEdited) {
  v1::Profile view = ProfileMaker()
                         .Define("2", {.function = "f", .file = "f.c", .line = 2})
                         .Add({.stack = {"2"}})
                         .View();
  const std::vector<uint32_t> functions = *FindFunction(view, "f");
  view.mutable_header()->set_wall_clock_offset_ns(1'000'000'000'000);
  view.mutable_functions(functions[0])->set_kind(v1::Function::NATIVE);
  view.mutable_functions(functions[0])->set_line(1);
  view.add_mappings()->set_modified_unix_ns(100);
  for (v1::Code& code : *view.mutable_codes()) code.set_mapping(view.mappings_size() - 1);
  const auto annotate = [&](const std::string& source, int64_t time) {
    const auto read = [&](const v1::Process&, const std::string&, int64_t* modified) {
      *modified = time;
      return source;
    };
    return ExportAnnotation(view, functions, read, {});
  };
  EXPECT_THAT(annotate("f() {\n}\n", 99), Not(HasSubstr("edited")));
  EXPECT_THAT(annotate("f() {\n}\n", 101), HasSubstr("may have been edited: it is newer"));
  EXPECT_THAT(annotate("\nf() {\n}\n", 99), HasSubstr("may have been edited: line 1"));
}

TEST(FoldedFunctions, KeepTheirMarkAndAreFoundByAnyOfTheirNames) {
  const std::string name = "[Folded] int ns::Get<int>(char) | other::Put(long)";
  EXPECT_EQ(ShortName(name, 30), "[Folded] ns::Get | other::Put");
  EXPECT_EQ(ShortName(name, 14), "[Folded] ns::…");
  const v1::Profile view = ProfileMaker().Add({.stack = {name}}).View();
  EXPECT_EQ(FindFunction(view, "Get").value(), FindFunction(view, "other::Put").value());
}

TEST(Annotate, KeepsTheLinesWhenTheSourceIsMissingOrWrong) {
  const std::string missing = Annotation(absl::NotFoundError("it is gone"));
  EXPECT_THAT(missing, HasSubstr("No source: it is gone."));
  EXPECT_THAT(missing, HasSubstr("75.0%  75.0%        3     2\n"));
  const std::string wrong = Annotation("other\nother\n");
  EXPECT_THAT(wrong, HasSubstr("too short"));
  EXPECT_THAT(wrong, Not(HasSubstr("other")));
}

}  // namespace
}  // namespace profd

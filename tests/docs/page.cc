#include "tests/docs/page.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/io/file.h"

namespace profd::testing {
namespace {

namespace fs = std::filesystem;

std::string AnchorOf(std::string heading) {
  RE2::GlobalReplace(&heading, R"([^\w -])", "");
  std::ranges::replace(heading, ' ', '-');
  return absl::AsciiStrToLower(heading);
}

std::vector<ManualPage::Command> CommandsOf(const std::string& language,
                                            const std::vector<std::string>& lines,
                                            const std::string& line_above) {
  const std::string text = absl::StrJoin(lines, "\n");
  const bool is_script =
      language == "sh" || (language.empty() && RE2::PartialMatch(text, "(?m)^prof(d|ctl) [-a-z]"));
  std::string start;
  std::string excuse;
  RE2::FullMatch(line_above, "<!-- not run(?: `(.+)`)?: (.+) -->", &start, &excuse);
  std::vector<ManualPage::Command> commands;
  for (std::string line : lines) {
    if (!RE2::Replace(&line, R"(^\$ )", "") && !is_script) continue;
    RE2::Replace(&line, R"((^|\s+)#( .*)?$)", "");
    if (!line.empty()) commands.push_back({line, line.starts_with(start) ? excuse : ""});
  }
  return commands;
}

}  // namespace

fs::path SourceRoot() { return fs::canonical("README.md").parent_path(); }

std::vector<std::string> FindAll(const std::string& text, const std::string& pattern) {
  const RE2 compiled(pattern);
  re2::StringPiece rest(text);
  std::vector<std::string> found;
  for (std::string one; RE2::FindAndConsume(&rest, compiled, &one);) found.push_back(one);
  return found;
}

std::vector<ManualPage> ManualPage::All() {
  std::vector<ManualPage> pages = {Read("README.md")};
  for (const fs::directory_entry& file : fs::recursive_directory_iterator("docs")) {
    if (file.path().extension() == ".md") pages.push_back(Read(file.path()));
  }
  return pages;
}

ManualPage ManualPage::Read(const fs::path& path) {
  ManualPage page{.path = path};
  const std::vector<std::string> lines =
      absl::StrSplit(ReadFile(SourceRoot() / path).value(), '\n');
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (!line->starts_with("```")) {
      page.prose += *line + "\n";
      for (const std::string& it : FindAll(*line, "^#+ (.*)")) page.anchors.push_back(AnchorOf(it));
      continue;
    }
    const auto end = std::find(line + 1, lines.end() - 1, "```");
    const std::vector<std::string> block(line + 1, end);
    const std::string language = line->substr(3);
    if (language == "toml") {
      std::ranges::copy(FindAll(absl::StrJoin(block, "\n"), "(?m)^([a-z-]+) ="),
                        std::back_inserter(page.settings));
    }
    std::vector<Command> commands = CommandsOf(language, block, line[-1]);
    if (!commands.empty()) page.blocks.push_back(std::move(commands));
    line = end;
  }
  return page;
}

}  // namespace profd::testing

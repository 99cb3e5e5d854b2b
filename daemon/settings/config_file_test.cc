#include "daemon/settings/config_file.h"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "base/io/file.h"
#include "daemon/settings/setting_table.h"

namespace profd {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Parsed(const std::string& text) {
  const absl::StatusOr<std::vector<Assignment>> assignments = ParseConfig(text, "a.toml");
  if (!assignments.ok()) return std::string(assignments.status().message());
  std::string list;
  for (const Assignment& it : *assignments) list += it.name + "=" + it.value + " ";
  return list;
}

TEST(ConfigFile, TakesTextNumbersSwitchesAndLists) {
  EXPECT_EQ(Parsed("period = '5ms' # why\ndepth = 64\nall = false\nname = ['a', 'b']\nunit = 'c'"),
            "period=5ms depth=64 all=false name=a name=b unit=c ");
  EXPECT_EQ(Parsed(""), "");
}

TEST(ConfigFile, CrlfAndAByteOrderMarkAreFine) {
  EXPECT_EQ(Parsed("\xef\xbb\xbf"
                   "depth = 64\r\n\r\n# c\r\nall = true\r\n"),
            "depth=64 all=true ");
}

TEST(ConfigFile, AnErrorNamesTheFileTheLineAndTheKey) {
  EXPECT_THAT(Parsed("\nperiod = 10ms"), StartsWith("a.toml:2: period: "));
  EXPECT_THAT(Parsed("period = '1us'\ndepth = 0"), StartsWith("a.toml:1: period: "));
  EXPECT_THAT(Parsed("name = [\n'a',\n'(']"), StartsWith("a.toml:3: name: "));
  EXPECT_THAT(Parsed("all = true\nall = true"), StartsWith("a.toml:2: all: "));
  EXPECT_THAT(Parsed("all = 'yes'"), StartsWith("a.toml:1: all: it takes true or false"));
  EXPECT_THAT(Parsed("depth = [1]"), StartsWith("a.toml:1: depth: it takes one N"));
  EXPECT_THAT(Parsed("stack_copy = '8K'"), HasSubstr("Did you mean 'stack-copy'"));
  EXPECT_THAT(Parsed("[profd]\nall = true"),
              StartsWith("a.toml:1: profd: this file has no sections"));
  EXPECT_THAT(Parsed("config = 'b.toml'"), HasSubstr("no such setting"));
}

TEST(ConfigFile, TheShippedFileShowsEverySettingWithAValidValue) {
  std::string uncommented;
  const std::string shipped = ReadFile("packaging/profd.toml").value();
  for (const absl::string_view line : absl::StrSplit(shipped, '\n')) {
    const bool is_example = line.size() > 1 && line[0] == '#' && line[1] != ' ';
    uncommented += std::string(line.substr(is_example ? 1 : 0)) + "\n";
  }
  const std::string list = " " + Parsed(uncommented);
  for (const Setting& setting : AllSettings()) {
    if (setting.use == Setting::Use::kFlagOnly) continue;
    EXPECT_THAT(list, HasSubstr(std::string(" ") + setting.name + "="));
  }
}

}  // namespace
}  // namespace profd

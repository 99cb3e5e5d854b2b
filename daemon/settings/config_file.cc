#include "daemon/settings/config_file.h"

// Its code is in the shared library.
#define TOML_HEADER_ONLY 0

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <toml++/toml.h>

#include <algorithm>

#include "daemon/settings/setting_table.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

absl::Status At(const std::string& path, size_t line, const std::string& key,
                absl::string_view problem) {
  return Invalid(absl::StrCat(path, ":", line, ": ", key, key.empty() ? "" : ": ", problem));
}

absl::Status SyntaxError(std::string_view text, const std::string& path,
                         const toml::parse_error& error) {
  const size_t number = error.source().begin.line;
  const std::vector<std::string> lines = absl::StrSplit(ToAbsl(text), '\n');
  const std::string line = number >= 1 && number <= lines.size() ? lines[number - 1] : "";
  const size_t equals = line.find('=');
  const std::string key(
      absl::StripAsciiWhitespace(line.substr(0, equals == std::string::npos ? 0 : equals)));
  const char* hint = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")
                         ? "Save the file as UTF-8"
                         : "Write settings as in period = \"10ms\", with text in quotes";
  return At(path, number, key, absl::StrCat(ToAbsl(error.description()), ". ", hint));
}

absl::StatusOr<const Setting*> Lookup(const std::string& key, const toml::node& value) {
  const Setting* setting = FindSetting(key);
  if (setting != nullptr && setting->use != Setting::Use::kFlagOnly) return setting;
  if (setting != nullptr && !value.is_table()) {
    return Invalid("there is no such setting in a file. Give it as the flag --" + key);
  }
  if (value.is_table()) return Invalid("this file has no sections. Remove the heading");
  std::vector<std::string> known;
  for (const Setting& it : AllSettings()) {
    if (it.use != Setting::Use::kFlagOnly) known.emplace_back(it.name);
  }
  return Invalid("there is no such setting. " + Suggestion(key, known));
}

absl::StatusOr<std::string> TextOf(const toml::node& value, const Setting& setting) {
  if (setting.type == nullptr) {
    if (!value.is_boolean()) return Invalid("it takes true or false, without quotes");
    return value.as_boolean()->get() ? "true" : "false";
  }
  if (value.is_integer()) return std::to_string(value.as_integer()->get());
  if (value.is_string() && value.as_string()->get().find('\0') == std::string::npos) {
    return value.as_string()->get();
  }
  const std::string type = setting.type;
  return Invalid(absl::StrCat("it takes one ", type.substr(0, type.find(',')), " in quotes",
                              setting.repeats ? ", or a list of them" : ""));
}

absl::Status Assign(const Setting& setting, const toml::node& value, std::vector<Assignment>& out) {
  ASSIGN_OR_RETURN(const std::string text, TextOf(value, setting));
  Options trial;
  out.push_back({setting.name, text});
  return setting.set(text, trial);
}

}  // namespace

absl::StatusOr<std::vector<Assignment>> ParseConfig(std::string_view text,
                                                    const std::string& path) {
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return SyntaxError(text, path, error);
  }
  // In the file's order, so that the first error is the one reported.
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(key.str(), &value);
  std::ranges::sort(entries, {}, [](const auto& it) { return it.second->source().begin.line; });

  std::vector<Assignment> assignments;
  for (const auto& [key, node] : entries) {
    const absl::StatusOr<const Setting*> setting = Lookup(key, *node);
    if (!setting.ok()) return At(path, node->source().begin.line, key, setting.status().message());
    std::vector<const toml::node*> values = {node};
    if (node->is_array() && (*setting)->repeats) {
      values.clear();
      for (const toml::node& element : *node->as_array()) values.push_back(&element);
    }
    for (const toml::node* value : values) {
      const absl::Status status = Assign(**setting, *value, assignments);
      if (!status.ok()) return At(path, value->source().begin.line, key, status.message());
    }
  }
  return assignments;
}

}  // namespace profd

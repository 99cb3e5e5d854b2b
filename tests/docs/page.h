#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace profd::testing {

// The checkout that the test was built from.
std::filesystem::path SourceRoot();

// One Markdown file of the manual.
struct ManualPage {
  struct Command {
    // Without a prompt or a comment.
    std::string text;
    // From `<!-- not run: REASON -->` above its block, or <!-- not run `START`: REASON -->.
    std::string excuse;
  };

  // The README, and all under docs/.
  static std::vector<ManualPage> All();
  static ManualPage Read(const std::filesystem::path& path);

  // From the root.
  std::filesystem::path path;
  // All that lies outside fenced blocks.
  std::string prose;
  // Of each block that is marked as `sh`, and those after a "$ " or that use profd in any other.
  std::vector<std::vector<Command>> blocks;
  // The keys in its blocks of TOML.
  std::vector<std::string> settings;
  // Of its headings, as GitHub makes them.
  std::vector<std::string> anchors;
};

// The first group of every match.
std::vector<std::string> FindAll(const std::string& text, const std::string& pattern);

}  // namespace profd::testing

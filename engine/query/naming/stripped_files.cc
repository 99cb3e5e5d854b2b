#include "engine/query/naming/stripped_files.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr size_t kMaxFilesNamed = 3;
// One sample in this many, by weight. Less would hardly be among the top functions.
constexpr uint64_t kNoticeable = 50;

// The file on disk that holds this code, if it has no symbol there. Otherwise null.
const std::string* StrippedFileOf(const v1::Profile& profile, const v1::Code& code) {
  if (code.kind() != v1::Code::NATIVE || !code.has_mapping()) return nullptr;
  const std::string& path = profile.mappings(code.mapping()).path();
  const bool is_nameless = code.name().starts_with(std::string(BaseName(path)) + "+0x");
  return is_nameless && path.starts_with('/') && !path.starts_with("/memfd:") ? &path : nullptr;
}

// Of the function that a report puts on top: the innermost in user code. For an allocation or a
// wait that is the library's own, so its caller counts too.
const std::string* StrippedFileOnTop(const v1::Profile& profile, uint32_t stack) {
  int frames = profile.header().kind() == v1::KIND_CPU ? 1 : 2;
  for (; stack != 0 && frames > 0; stack = profile.stacks().callers(stack - 1)) {
    const v1::Code& code =
        profile.codes(profile.locations(profile.stacks().location(stack - 1)).code());
    if (code.kind() == v1::Code::NATIVE && !code.has_mapping()) continue;
    if (const std::string* path = StrippedFileOf(profile, code)) return path;
    --frames;
  }
  return nullptr;
}

}  // namespace

std::string AdviceOnStrippedFiles(const v1::Profile& profile, bool uses_debuginfod) {
  std::vector<uint64_t> by_stack(profile.stacks().location_size() + 1);
  uint64_t total = 0;
  for (int i = 0; i < profile.samples().stack_size(); ++i) {
    const uint64_t weight = SampleWeight(profile, i);
    by_stack[profile.samples().stack(i)] += weight;
    total += weight;
  }
  std::map<std::string, uint64_t> by_file;
  for (uint32_t stack = 1; stack < by_stack.size(); ++stack) {
    const std::string* path = by_stack[stack] > 0 ? StrippedFileOnTop(profile, stack) : nullptr;
    if (path != nullptr) by_file[*path] += by_stack[stack];
  }
  std::vector<std::string> paths;
  for (const auto& [path, weight] : by_file) {
    if (weight >= total / kNoticeable) paths.push_back(path);
  }
  if (paths.empty()) return "";
  std::ranges::sort(paths, std::greater(), [&](const std::string& it) { return by_file.at(it); });
  const bool is_one = paths.size() == 1;
  const std::string example(BaseName(paths[0]));
  if (const size_t count = paths.size(); count > kMaxFilesNamed) {
    paths.resize(kMaxFilesNamed);
    paths.push_back("and " + CountOf(count - kMaxFilesNamed, "other file"));
  }
  return absl::StrCat("Functions such as ", example, "+0x… have no names, because ",
                      absl::StrJoin(paths, ", "), is_one ? " is" : " are",
                      " stripped. Install the debug package (-dbgsym, -dbg or -debuginfo), ",
                      uses_debuginfod ? "" : "set DEBUGINFOD_URLS for profd, ",
                      "or run a build that has its symbols.");
}

}  // namespace profd

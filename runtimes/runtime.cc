#include "runtimes/runtime.h"

#include <algorithm>
#include <cstring>

namespace profd {

// The linker defines these around the section that PROFD_RUNTIME fills.
[[gnu::weak]] extern const RuntimeLoader* const kFirstRuntime[] asm("__start_profd_runtimes");
[[gnu::weak]] extern const RuntimeLoader* const kEndOfRuntimes[] asm("__stop_profd_runtimes");

namespace {

constexpr uint64_t kLargestSymbolNames = uint64_t{64} << 20;

}  // namespace

bool RuntimeEvidence::HasOption(std::string_view option) const {
  const auto plain = [](char letter) { return letter == '_' ? '-' : letter; };
  return !std::ranges::search(options, option, {}, plain, plain).empty();
}

std::string Runtime::DescribeNames(const RuntimeEvidence& evidence) const {
  if (!evidence.frames_read.empty()) return evidence.frames_read;
  if (evidence.has_jitdump) return "the functions and lines in its jitdump";
  return evidence.has_perf_map ? "the functions in its perf map"
                               : "only the functions in its files";
}

FileExtensions ProbeRuntimes(const std::shared_ptr<const ObjectFile>& file) {
  FileExtensions images;
  for (const RuntimeLoader* loader : std::span(kFirstRuntime, kEndOfRuntimes)) {
    if (auto image = loader->Probe(file)) images.push_back(std::move(image));
  }
  return images;
}

const Runtime* FindRuntime(std::string_view name) {
  for (const RuntimeLoader* loader : std::span(kFirstRuntime, kEndOfRuntimes)) {
    const auto* runtime = dynamic_cast<const Runtime*>(loader);
    if (runtime != nullptr && runtime->name() == name) return runtime;
  }
  return nullptr;
}

std::string_view MatchPrefix(std::span<const PrefixRule> rules, std::string_view name) {
  const auto rule = std::ranges::find_if(
      rules, [&](const PrefixRule& it) { return name.starts_with(it.prefix); });
  return rule == rules.end() ? std::string_view() : rule->value;
}

bool StartsWithAny(std::span<const std::string_view> prefixes, std::string_view name) {
  return std::ranges::any_of(prefixes, [&](std::string_view it) { return name.starts_with(it); });
}

std::string_view WithoutParameters(std::string_view function) {
  int depth = 0;
  for (size_t i = function.rfind(')') + 1; i-- > 0;) {
    if (function[i] == ')') ++depth;
    if (function[i] == '(' && --depth == 0) return function.substr(0, i);
  }
  return function;
}

bool HasDynamicSymbol(const ObjectFile& file, std::string_view symbol) {
  const Section* names = file.FindSection(".dynstr");
  if (names == nullptr || names->header.sh_size > kLargestSymbolNames) return false;
  const absl::StatusOr<std::vector<uint8_t>> bytes = file.Read(*names);
  if (!bytes.ok()) return false;
  // The linker may store a name as the end of a longer one.
  const std::string name(symbol);
  return memmem(bytes->data(), bytes->size(), name.c_str(), name.size() + 1) != nullptr;
}

}  // namespace profd

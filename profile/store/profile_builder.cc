#include "profile/store/profile_builder.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string_view>
#include <tuple>

namespace profd {
namespace {

template <typename Index, typename Table, typename Entry>
uint32_t Intern(Index& index, std::string&& key, Table& table, Entry& entry) {
  const auto [known, is_new] = index.try_emplace(std::move(key), table.size());
  if (is_new) table.Add(std::move(entry));
  return known->second;
}

template <typename Index, typename Table, typename Entry, typename IsSame>
uint32_t InternByHash(Index& index, size_t hash, Table& table, Entry& entry, IsSame is_same) {
  // Entries that collide take the next free hashes.
  for (;; ++hash) {
    const auto [known, is_new] = index.try_emplace(hash, table.size());
    if (is_new) {
      table.Add(std::move(entry));
      return known->second;
    }
    if (is_same(known->second)) return known->second;
  }
}

// Compilation units differ on whether a native function's line is its declaration's or its
// definition's. Managed functions of one name, such as closures, differ in nothing else.
auto KeyOf(const v1::Function& function) {
  return std::tuple(function.kind(), function.file(),
                    function.kind() == v1::Function::NATIVE ? 0 : function.line(),
                    std::string_view(function.module()), std::string_view(function.name()));
}

auto KeyOf(const v1::Code& code, uint64_t lifetime) {
  return std::tuple(code.process(), code.kind(), code.start(), code.end(), code.invisible(),
                    lifetime, std::string_view(code.name()));
}

auto KeyOf(const v1::SourceFrame& frame) {
  return std::tuple(frame.function(), frame.file(), frame.line());
}

// The starts and ends of each process's regions, ascending.
std::vector<std::vector<VirtualAddress>> RegionBounds(const v1::Profile& profile) {
  std::vector<std::vector<VirtualAddress>> bounds(profile.processes_size());
  for (const v1::Code& code : profile.codes()) {
    bounds[code.process()].insert(bounds[code.process()].end(), {code.start(), code.end()});
  }
  for (std::vector<VirtualAddress>& of_process : bounds) std::ranges::sort(of_process);
  return bounds;
}

}  // namespace

std::string RangeName(const std::string& label, AddressRange range) {
  return absl::StrCat("[", label, "] [", absl::Hex(range.start), ", ", absl::Hex(range.end), ")");
}

ProfileBuilder::ProfileBuilder() { InternFile(""); }

uint32_t ProfileBuilder::AddProcess(v1::Process process) {
  profile_.mutable_processes()->Add(std::move(process));
  return profile_.processes_size() - 1;
}

uint32_t ProfileBuilder::InternThread(v1::Thread thread) {
  return Intern(threads_, thread.SerializeAsString(), *profile_.mutable_threads(), thread);
}

uint32_t ProfileBuilder::InternContext(v1::Context context) {
  return Intern(contexts_, context.SerializeAsString(), *profile_.mutable_contexts(), context);
}

uint32_t ProfileBuilder::InternMapping(v1::Mapping mapping) {
  return Intern(mappings_, mapping.SerializeAsString(), *profile_.mutable_mappings(), mapping);
}

uint32_t ProfileBuilder::InternFile(const std::string& path) {
  if (path.empty() && !files_.empty()) return 0;
  const auto [known, is_new] = files_.try_emplace(path, profile_.files_size());
  if (is_new) profile_.add_files(path);
  return known->second;
}

uint32_t ProfileBuilder::InternFunction(v1::Function function) {
  const auto key = KeyOf(function);
  return InternByHash(functions_, absl::HashOf(key), *profile_.mutable_functions(), function,
                      [&](uint32_t known) { return KeyOf(profile_.functions(known)) == key; });
}

uint32_t ProfileBuilder::InternCode(v1::Code code, uint64_t lifetime) {
  const auto key = KeyOf(code, lifetime);
  const uint32_t index = InternByHash(
      codes_, absl::HashOf(key), *profile_.mutable_codes(), code,
      [&](uint32_t known) { return KeyOf(profile_.codes(known), lifetimes_[known]) == key; });
  lifetimes_.resize(profile_.codes_size(), lifetime);
  return index;
}

uint32_t ProfileBuilder::InternLocation(v1::Location location) {
  size_t hash = absl::HashOf(location.address(), location.code());
  for (const v1::SourceFrame& frame : location.frames()) hash = absl::HashOf(hash, KeyOf(frame));
  return InternByHash(
      locations_, hash, *profile_.mutable_locations(), location, [&](uint32_t known) {
        const v1::Location& other = profile_.locations(known);
        return other.address() == location.address() && other.code() == location.code() &&
               std::ranges::equal(
                   other.frames(), location.frames(),
                   [](const auto& a, const auto& b) { return KeyOf(a) == KeyOf(b); });
      });
}

uint32_t ProfileBuilder::InternUnnamedLocation(VirtualAddress address, v1::Code memory,
                                               std::string module) {
  v1::Location location;
  location.set_address(address);
  const int count = profile_.locations_size();
  const uint32_t index =
      Intern(unnamed_locations_, absl::StrCat(address, " ", memory.SerializeAsString()),
             *profile_.mutable_locations(), location);
  if (profile_.locations_size() > count) {
    unnamed_.push_back({index, std::move(memory), std::move(module)});
  }
  return index;
}

uint32_t ProfileBuilder::WithoutCallers(uint32_t location) {
  const auto [known, is_new] = without_callers_.try_emplace(location, profile_.locations_size());
  if (is_new) profile_.mutable_locations()->Add(v1::Location(profile_.locations(location)));
  return known->second;
}

void ProfileBuilder::DropCallers() {
  if (without_callers_.empty()) return;
  std::vector<bool> is_last(profile_.locations_size());
  for (const auto& [original, copy] : without_callers_) {
    // An unnamed one has only now been completed.
    *profile_.mutable_locations(copy) = profile_.locations(original);
    is_last[copy] = true;
  }
  v1::Stacks& stacks = *profile_.mutable_stacks();
  std::vector<bool> is_cut(stacks.location_size() + 1);
  for (int row = 0; row < stacks.location_size(); ++row) {
    is_cut[row + 1] = is_last[stacks.location(row)] || is_cut[stacks.callers(row)];
    if (is_last[stacks.location(row)]) stacks.set_callers(row, 0);
  }
  v1::Samples& samples = *profile_.mutable_samples();
  for (int i = 0; i < samples.stack_size(); ++i) {
    if (is_cut[samples.stack(i)]) samples.set_walk_end(i, v1::WALK_END_NO_RULE);
  }
}

v1::Profile ProfileBuilder::Finish() && {
  const std::vector<std::vector<VirtualAddress>> bounds = RegionBounds(profile_);
  for (auto& [index, code, module] : unnamed_) {
    v1::Location& location = *profile_.mutable_locations(index);
    const std::vector<VirtualAddress>& around = bounds[code.process()];
    const auto above = std::ranges::upper_bound(around, location.address());
    if (above != around.end()) code.set_end(std::min(code.end(), *above));
    if (above != around.begin()) code.set_start(std::max(code.start(), *std::prev(above)));
    code.set_kind(v1::Code::COLLECTED);
    code.set_name(RangeName("Collected", {code.start(), code.end()}));

    v1::Function function;
    function.set_name(code.name());
    function.set_module(std::move(module));
    code.set_function(InternFunction(std::move(function)));
    location.add_frames()->set_function(code.function());
    const uint64_t lifetime = code.has_mapping() ? code.mapping() + 1 : 0;
    location.set_code(InternCode(std::move(code), lifetime));
  }
  DropCallers();
  return std::move(profile_);
}

}  // namespace profd

#include "export/frames/labels.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <string_view>
#include <tuple>

#include "base/text.h"
#include "export/frames/table.h"
#include "profile/tags.h"

namespace profd {
namespace {

using Kind = Label::Kind;

Kind KindOf(const v1::Function& function) {
  const std::string& module = function.module();
  switch (function.kind()) {
    case v1::Function::NATIVE:
      if (module.starts_with("[kernel")) return Kind::kKernel;
      return module.find(".so") != std::string::npos || module.starts_with('[') ? Kind::kLibrary
                                                                                : Kind::kProgram;
    case v1::Function::MANAGED:
      return Kind::kManaged;
    case v1::Function::STUB:
      return Kind::kStub;
    case v1::Function::TAG:
      return Kind::kTag;
    default:
      return Kind::kUnknown;
  }
}

Kind KindOf(const v1::Code& code, Kind of_function) {
  if (code.tier() == v1::Code::OPTIMIZED) return Kind::kOptimized;
  if (code.tier() == v1::Code::UNOPTIMIZED) return Kind::kUnoptimized;
  return code.tier() == v1::Code::STUB ? Kind::kStub : of_function;
}

// "[Collected] [7f00, 7f80)" has other addresses in every run.
std::string_view StableName(const v1::Function& function) {
  const std::string_view name = function.name();
  const size_t range = name.find("] [");
  const bool has_range = function.kind() == v1::Function::UNKNOWN && range != std::string::npos;
  return has_range ? name.substr(0, range + 1) : name;
}

std::string_view OriginOf(const v1::Profile& profile, const v1::Function& function) {
  return function.file() != 0 ? BaseName(profile.files(function.file())) : function.module();
}

// By function: the build id of its file if it is named by its place there, as in "libx.so+0x1a40".
// Another build has other code at that place.
std::vector<std::string_view> BuildsOfUnnamed(const v1::Profile& profile) {
  std::vector<std::string_view> builds(profile.functions_size());
  for (const v1::Code& code : profile.codes()) {
    if (!code.has_mapping()) continue;
    const v1::Function& function = profile.functions(code.function());
    if (function.name().starts_with(function.module() + "+0x")) {
      builds[code.function()] = profile.mappings(code.mapping()).build_id();
    }
  }
  return builds;
}

class Labeller {
 public:
  explicit Labeller(std::span<const v1::Profile* const> profiles) : merges_(profiles.size() > 1) {
    for (const v1::Profile* profile : profiles) {
      if (merges_) Survey(*profile);
    }
    for (const v1::Profile* profile : profiles) {
      Labelling::OfProfile& numbers = result_.profiles.emplace_back();
      numbers.functions = LabelFunctions(*profile);
      numbers.codes = LabelCodes(*profile, numbers.functions);
    }
  }

  Labelling Finish() && { return std::move(result_); }

 private:
  void Survey(const v1::Profile& profile) {
    absl::flat_hash_set<std::string_view>& known = origins_.emplace_back();
    absl::flat_hash_map<std::string_view, std::string_view> origins;
    for (const v1::Function& function : profile.functions()) {
      if (function.kind() == v1::Function::TAG) continue;
      const std::string_view origin = OriginOf(profile, function);
      known.insert(origin);
      if (origins.try_emplace(function.name(), origin).first->second != origin) {
        ambiguous_.insert(function.name());
      }
    }
  }

  // An origin that only one profile has may have been renamed, so it tells nothing apart.
  std::string_view Distinction(const v1::Profile& profile, const v1::Function& function) const {
    const std::string_view origin = OriginOf(profile, function);
    const bool in_all =
        std::ranges::all_of(origins_, [&](const auto& it) { return it.contains(origin); });
    return in_all && ambiguous_.contains(function.name()) ? origin : "";
  }

  std::vector<uint32_t> LabelFunctions(const v1::Profile& profile) {
    const Table table(profile, ExportOptions::By::kFunction);
    const size_t truncated = table.size() - Tags::CountFor(profile) + Tags::kTruncated;
    const std::vector<std::string_view> builds = BuildsOfUnnamed(profile);
    std::vector<uint32_t> numbers;
    for (const v1::Function& function : profile.functions()) {
      const size_t index = numbers.size();
      Label label{.name = std::string(merges_ ? StableName(function) : function.name()),
                  .where = table.RowFor(index).remark,
                  .path = profile.files(function.file()),
                  .line = function.line(),
                  .kind = index == truncated ? Kind::kTruncated : KindOf(function)};
      uint32_t number = result_.labels.size();
      if (merges_) {
        const std::string_view origin =
            builds[index].empty() ? Distinction(profile, function) : builds[index];
        const Kind family = label.is_tag() ? label.kind : Kind::kProgram;
        number =
            functions_.try_emplace({family, StableName(function), origin}, number).first->second;
      }
      // The later profile's lines win, since they are those of the source at hand.
      result_.labels.resize(std::max<size_t>(result_.labels.size(), number + 1));
      result_.labels[number] = std::move(label);
      numbers.push_back(number);
    }
    return numbers;
  }

  // Regions have no identity across runs, so a comparison has only their functions.
  std::vector<uint32_t> LabelCodes(const v1::Profile& profile,
                                   const std::vector<uint32_t>& functions) {
    const Table table(profile, ExportOptions::By::kCode);
    std::vector<uint32_t> numbers;
    for (const v1::Code& code : profile.codes()) {
      const uint32_t function = functions[code.function()];
      if (merges_ || code.kind() == v1::Code::TAG) {
        numbers.push_back(function);
        continue;
      }
      Label label = result_.labels[function];
      label.name = code.name();
      label.where = table.RowFor(numbers.size()).remark;
      label.kind = KindOf(code, label.kind);
      numbers.push_back(result_.labels.size());
      result_.labels.push_back(std::move(label));
    }
    return numbers;
  }

  bool merges_;
  Labelling result_;
  // By profile.
  std::vector<absl::flat_hash_set<std::string_view>> origins_;
  absl::flat_hash_set<std::string_view> ambiguous_;
  absl::flat_hash_map<std::tuple<Kind, std::string_view, std::string_view>, uint32_t> functions_;
};

}  // namespace

Labelling LabelProfiles(std::span<const v1::Profile* const> profiles) {
  return Labeller(profiles).Finish();
}

}  // namespace profd

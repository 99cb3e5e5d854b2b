#include "profile/tags.h"

#include <map>
#include <string_view>

namespace profd {

Tags::Tags(const v1::Profile& profile) : names_{"Root", "[Truncated]"} {
  if (profile.header().shape().transitions()) {
    names_.insert(names_.end(), {"[No Code]", "[Native Code]", "[Unoptimized Code]",
                                 "[Optimized Code]", "[Inline Start]", "[Inline End]"});
  }
  using Role = std::map<std::string_view, uint32_t>;
  const auto number = [&](Role& role, const std::string& name) {
    const auto [entry, added] = role.try_emplace(name, names_.size());
    if (added) names_.push_back(name);
    return entry->second;
  };
  Role vm_tags;
  Role entries;
  Role user_tags;
  for (const v1::Context& context : profile.contexts()) {
    OfContext& tags = contexts_.emplace_back();
    tags.vm = number(vm_tags, context.vm_tag());
    if (!context.vm_entry().empty()) tags.entry = number(entries, context.vm_entry());
    tags.user = number(user_tags, context.user_tag());
  }
}

void Tags::AppendToTables(v1::Profile& profile) const {
  for (const std::string& name : names_) {
    v1::Code& code = *profile.add_codes();
    code.set_kind(v1::Code::TAG);
    code.set_name(name);
    code.set_function(profile.functions_size());
    v1::Function& function = *profile.add_functions();
    function.set_kind(v1::Function::TAG);
    function.set_name(name);
  }
}

}  // namespace profd

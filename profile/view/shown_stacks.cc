#include "profile/view/shown_stacks.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>

#include <map>
#include <tuple>

namespace profd {
namespace {

Tags::Marker KindOf(const v1::Code& code) {
  if (code.kind() == v1::Code::NATIVE) return Tags::kNativeCode;
  if (code.kind() != v1::Code::MANAGED) return Tags::kNoCode;
  return code.tier() == v1::Code::OPTIMIZED ? Tags::kOptimizedCode : Tags::kUnoptimizedCode;
}

// A runtime may call the tag Managed by its own name.
bool RunsManagedCode(const v1::Profile& profile, const v1::Context& context) {
  const std::string& tag = context.vm_tag();
  const std::string& runtime =
      profile.processes(profile.threads(context.thread()).process()).runtime();
  return context.vm_entry().empty() &&
         (tag == "Managed" || (!tag.empty() && absl::EqualsIgnoreCase(tag, runtime)));
}

std::vector<uint32_t> InOrder(const Tags::OfContext& tags, v1::Shape::TagOrder order) {
  std::vector<uint32_t> lead;
  if (order == v1::Shape::USER || order == v1::Shape::USER_VM) lead.push_back(tags.user);
  if (order == v1::Shape::USER || order == v1::Shape::NONE) return lead;
  lead.push_back(tags.vm);
  if (tags.entry) lead.push_back(*tags.entry);
  if (order == v1::Shape::VM_USER) lead.push_back(tags.user);
  return lead;
}

}  // namespace

ShownStacks::ShownStacks(const v1::Profile& profile)
    : transitions_(profile.header().shape().transitions()),
      locations_(profile.stacks().location().data(), profile.stacks().location_size()),
      callers_(locations_.size() + 1) {
  const Tags tags(profile);
  first_tag_code_ = profile.codes_size() - tags.size();
  first_tag_function_ = profile.functions_size() - tags.size();
  ReadLocations(profile);
  for (uint32_t stack = 1; stack < size(); ++stack) {
    const uint32_t caller = profile.stacks().callers(stack - 1);
    const bool hidden = caller != 0 && showings_[LocationOf(caller)] != Showing::kShown;
    callers_[stack] = hidden ? callers_[caller] : caller;
  }
  GroupSamples(profile, tags);
}

void ShownStacks::ReadLocations(const v1::Profile& profile) {
  const v1::Shape& shape = profile.header().shape();
  for (const v1::Location& location : profile.locations()) {
    const v1::Code& code = profile.codes(location.code());
    const uint32_t first = frame_functions_.size();
    for (const auto& frame : location.frames()) frame_functions_.push_back(frame.function());
    sites_.push_back({.code = location.code(),
                      .first_frame = first,
                      .end_frame = static_cast<uint32_t>(frame_functions_.size()),
                      .kind = KindOf(code)});
    Showing& showing = showings_.emplace_back(Showing::kShown);
    if (code.kind() == v1::Code::NATIVE && shape.managed_only()) showing = Showing::kDropped;
    if (code.invisible() && !shape.show_invisible()) showing = Showing::kInvisible;
  }
}

// Returns each context's lead.
std::vector<uint32_t> ShownStacks::ListLeads(const v1::Profile& profile, const Tags& tags) {
  std::map<std::vector<uint32_t>, uint32_t> numbers;
  std::vector<uint32_t> lead_of_context;
  for (int context = 0; context < profile.contexts_size(); ++context) {
    const auto [entry, added] = numbers.try_emplace(
        InOrder(tags.Of(context), profile.header().shape().tags()), leads_.size());
    if (added) leads_.push_back(entry->first);
    lead_of_context.push_back(entry->second);
  }
  return lead_of_context;
}

void ShownStacks::GroupSamples(const v1::Profile& profile, const Tags& tags) {
  const std::vector<uint32_t> lead_of_context = ListLeads(profile, tags);
  std::vector<bool> is_managed;
  for (const v1::Context& context : profile.contexts())
    is_managed.push_back(RunsManagedCode(profile, context));
  const v1::Samples& samples = profile.samples();
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t, bool>, uint32_t> positions;
  for (int i = 0; i < samples.stack_size(); ++i) {
    const uint32_t context = samples.context(i);
    Group group = LeafOf(samples.stack(i), tags.Of(context).exit_frame(), is_managed[context],
                         profile.stacks());
    group.lead = lead_of_context[context];
    group.truncated = samples.walk_end(i) != v1::WALK_END_COMPLETE;
    const auto [position, added] = positions.try_emplace(
        {group.stack, group.lead, group.exit_frame.value_or(Tags::kRoot), group.truncated},
        groups_.size());
    if (added) groups_.push_back(group);
    groups_[position->second].tally += {1, SampleWeight(profile, i)};
    group_of_sample_.push_back(position->second);
  }
}

// An invisible leaf yields to its caller. A dropped one yields to the exit frame, unless it did
// managed code's own work, as an interpreter does.
ShownStacks::Group ShownStacks::LeafOf(uint32_t stack, uint32_t exit_frame, bool is_managed,
                                       const v1::Stacks& stacks) const {
  while (stack != 0 && showings_[LocationOf(stack)] == Showing::kInvisible) {
    stack = stacks.callers(stack - 1);
  }
  if (stack != 0 && showings_[LocationOf(stack)] == Showing::kShown) return {.stack = stack};
  if (is_managed && CallerOf(stack) != 0) return {.stack = CallerOf(stack)};
  return {.stack = CallerOf(stack), .exit_frame = exit_frame};
}

}  // namespace profd

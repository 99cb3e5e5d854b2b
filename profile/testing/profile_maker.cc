#include "profile/testing/profile_maker.h"

#include "profile/sample_type.h"
#include "profile/view/view.h"

namespace profd::testing {
namespace {

// The index of the first element that `matches`, which is the list's size if it has to be added.
template <typename List, typename Matches>
int Find(const List& list, Matches matches) {
  int index = 0;
  while (index < list.size() && !matches(list[index])) ++index;
  return index;
}

}  // namespace

ProfileMaker::ProfileMaker(v1::Kind kind, const std::string& event) {
  profile_.add_files();
  v1::Header& header = *profile_.mutable_header();
  header.set_period_ns(1'000'000);
  header.set_depth(512);
  header.set_start_ns(kStartNs);
  header.set_end_ns(kStartNs);
  header.set_kind(kind);
  if (TraitsOf(kind).takes_event()) {
    header.clear_period_ns();
    header.mutable_sample_type()->set_name(event);
    header.mutable_sample_type()->set_unit("count");
  }
  if (!IsAllocation(header)) return;
  v1::Allocations& allocations = *header.mutable_allocations();
  allocations.set_interval_bytes(1);
  allocations.set_tracked_since_ns(kStartNs);
  if (kind == v1::KIND_CLASS_ALLOC) allocations.set_view(v1::Allocations::TOTAL);
  if (kind == v1::KIND_NATIVE_ALLOC) allocations.set_allocator("glibc (libc.so.6)");
}

ProfileMaker& ProfileMaker::Define(const std::string& key, const Place& place) {
  locations_[key] = profile_.locations_size();
  v1::Location& location = *profile_.add_locations();
  location.set_code(CodeIndex(place));
  location.set_address(profile_.codes(location.code()).start() + locations_[key]);
  std::vector<std::string> names = place.inlined;
  names.push_back(place.function);
  for (const std::string& name : names) {
    v1::SourceFrame& frame = *location.add_frames();
    frame.set_function(FunctionIndex(name, place));
    frame.set_file(FileIndex(place.file));
    frame.set_line(place.line);
  }
  return *this;
}

ProfileMaker& ProfileMaker::Add(const Samples& samples) {
  v1::Stacks& stacks = *profile_.mutable_stacks();
  uint32_t stack = 0;
  for (auto key = samples.stack.rbegin(); key != samples.stack.rend(); ++key) {
    if (!locations_.contains(*key)) Define(*key, {.function = *key});
    stacks.add_location(locations_[*key]);
    stacks.add_callers(stack);
    stack = stacks.callers_size();
  }
  const uint32_t context = ContextIndex(samples);
  v1::Samples& columns = *profile_.mutable_samples();
  for (int i = 0; i < samples.count; ++i) {
    columns.add_time_ns(profile_.header().end_ns());
    columns.add_stack(stack);
    columns.add_context(context);
    columns.add_walk_end(samples.end);
    if (profile_.header().has_allocations()) {
      columns.add_bytes(samples.bytes);
      columns.add_objects(samples.objects);
    }
    if (UnitOf(profile_.header()) == WeightUnit::kCount) columns.add_count(samples.events);
    if (HasWaits(profile_.header())) columns.add_duration_ns(samples.period_ns);
    profile_.mutable_header()->set_end_ns(profile_.header().end_ns() + samples.period_ns);
  }
  return *this;
}

v1::Profile ProfileMaker::View(const v1::Shape& shape, const v1::Filter& filter) const {
  return BuildView(profile_, filter, shape).value();
}

uint32_t ProfileMaker::FileIndex(const std::string& path) {
  const int index = Find(profile_.files(), [&](const std::string& file) { return file == path; });
  if (index == profile_.files_size()) profile_.add_files(path);
  return index;
}

uint32_t ProfileMaker::FunctionIndex(const std::string& name, const Place& place) {
  const auto [entry, added] = functions_.try_emplace(name + '\0' + place.file, functions_.size());
  if (added) {
    v1::Function& function = *profile_.add_functions();
    function.set_name(name);
    function.set_file(FileIndex(place.file));
    if (place.kind == v1::Code::MANAGED) function.set_kind(v1::Function::MANAGED);
    if (place.kind == v1::Code::NATIVE) function.set_kind(v1::Function::NATIVE);
  }
  return entry->second;
}

uint32_t ProfileMaker::CodeIndex(const Place& place) {
  const auto [entry, added] = codes_.try_emplace(
      place.function + '\0' + place.file + std::to_string(place.version), codes_.size());
  if (added) {
    v1::Code& code = *profile_.add_codes();
    code.set_kind(place.kind);
    code.set_tier(place.tier);
    code.set_name(place.function);
    code.set_start(0xa0000 * codes_.size());
    code.set_end(code.start() + 0x10000);
    code.set_dead(place.dead);
    code.set_invisible(place.invisible);
    code.set_function(FunctionIndex(place.function, place));
  }
  return entry->second;
}

uint32_t ProfileMaker::ContextIndex(const Samples& samples) {
  const int process_index =
      Find(profile_.processes(), [&](const auto& known) { return known.pid() == samples.pid; });
  if (process_index == profile_.processes_size()) {
    v1::Process& process = *profile_.add_processes();
    process.set_pid(samples.pid);
    process.set_name("app");
    process.set_command_line("./app --serve");
  }
  const int thread_index =
      Find(profile_.threads(), [&](const auto& known) { return known.tid() == samples.tid; });
  if (thread_index == profile_.threads_size()) {
    v1::Thread& thread = *profile_.add_threads();
    thread.set_process(process_index);
    thread.set_tid(samples.tid);
    thread.set_name(samples.thread);
  }
  v1::Context& context = *profile_.add_contexts();
  context.set_thread(thread_index);
  context.set_vm_tag(samples.vm_tag);
  context.set_vm_entry(samples.vm_entry);
  context.set_user_tag(samples.user_tag);
  context.set_task(samples.task);
  context.set_class_name(samples.class_name);
  if (IsTime(profile_.header())) context.set_period_ns(samples.period_ns);
  return profile_.contexts_size() - 1;
}

ProfileMaker WorkedExample() {
  return ProfileMaker()
      .Add({.stack = {"leaf", "mid", "main"}, .count = 2, .user_tag = "req"})
      .Add({.stack = {"gc", "mid", "mid", "main"},
            .vm_tag = "Runtime",
            .vm_entry = "alloc",
            .user_tag = "req"})
      .Add({.stack = {"leaf", "mid"}, .end = v1::WALK_END_COPY_LIMIT});
}

v1::Shape ShapeWith(v1::Shape::TagOrder tags) {
  v1::Shape shape;
  shape.set_tags(tags);
  return shape;
}

}  // namespace profd::testing

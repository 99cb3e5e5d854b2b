// Compares BuildView, on random profiles, with the model's rules applied to one sample at a time.
// Entries are compared by name, which is unique in these profiles.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "profile/chunks.h"
#include "profile/validate.h"
#include "profile/view/view.h"

namespace profd {
namespace {

using Names = std::vector<std::string>;
// From a description of something counted, to its samples and their weight.
using Facts = std::map<std::string, std::pair<uint64_t, uint64_t>>;

class RandomProfile {
 public:
  explicit RandomProfile(int seed) : random_(seed) {
    AddOwners();
    AddNames();
    AddSamples();
    shape.set_tags(static_cast<v1::Shape::TagOrder>(seed % 5));
    shape.set_managed_only(Below(3) == 0);
    shape.set_transitions(Below(2) == 0);
    shape.set_show_invisible(Below(3) == 0);
    if (Below(4) == 0) filter.set_from_ns(Below(30));
    if (Below(4) == 0) filter.set_to_ns(20 + Below(40));
    if (Below(5) == 0) filter.add_pids(10 + Below(3));
    if (Below(8) == 0) filter.add_threads(Below(2) == 0 ? "t1" : "22");
    if (Below(8) == 0) filter.add_tasks("compiler");
    while (Below(5) == 0) filter.add_vm_tags(Pick({"Managed", "Runtime", "entry0"}));
    if (Below(8) == 0) filter.add_user_tags("Default");
    if (seed % 3 == 0) MakeAllocations();
  }

  v1::Profile base;
  v1::Shape shape;
  v1::Filter filter;

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  std::string Pick(const Names& names) { return names[Below(names.size())]; }

  void AddOwners() {
    for (int i = 0; i < 3; ++i) {
      base.add_processes()->set_pid(10 + i);
      base.add_mappings()->set_process(i);
      base.mutable_mappings(i)->set_path("m" + std::to_string(i));
    }
    for (int i = 0; i < 4; ++i) {
      v1::Thread& thread = *base.add_threads();
      thread.set_process(Below(3));
      thread.set_tid(20 + i);
      thread.set_name("t" + std::to_string(i % 2));
    }
    for (int i = 0; i < 6; ++i) {
      v1::Context& context = *base.add_contexts();
      context.set_thread(Below(4));
      context.set_vm_tag(i < 2 ? "Runtime" : Pick({"Managed", "Native", "Runtime"}));
      if (i < 2) context.set_vm_entry("entry" + std::to_string(i));
      context.set_user_tag(Pick({"Default", "req"}));
      context.set_task(Pick({"mutator", "compiler"}));
      context.set_period_ns(1000 + 500 * Below(2));
    }
  }

  void AddNames() {
    for (const char* file : {"", "a.c", "b.c", "c.c"}) base.add_files(file);
    for (int i = 0; i < 7; ++i) base.add_functions()->set_name("f" + std::to_string(i));
    for (int i = 0; i < 8; ++i) {
      v1::Code& code = *base.add_codes();
      code.set_name("c" + std::to_string(i));
      code.set_kind(static_cast<v1::Code::Kind>(Below(2) == 0 ? 1 + Below(2) : Below(4)));
      code.set_tier(static_cast<v1::Code::Tier>(Below(4)));
      code.set_start(Below(1000));
      code.set_dead(Below(3) == 0);
      code.set_invisible(Below(5) == 0);
      code.set_function(Below(7));
      code.set_process(Below(3));
      if (Below(2) == 0) code.set_mapping(code.process());
    }
    for (int i = 0; i < 12; ++i) {
      v1::Location& location = *base.add_locations();
      location.set_code(Below(8));
      location.set_address(Below(3));
      for (int inlined = Below(2) * Below(4); inlined >= 0; --inlined) {
        v1::SourceFrame& frame = *location.add_frames();
        frame.set_function(inlined > 0 ? Below(7) : base.codes(location.code()).function());
        frame.set_file(Below(4));
        frame.set_line(Below(3));
      }
    }
  }

  void AddSamples() {
    const int stacks = 1 + Below(50);
    const int locations = 1 + Below(12);
    for (int row = 0; row < stacks; ++row) {
      base.mutable_stacks()->add_location(Below(locations));
      base.mutable_stacks()->add_callers(Below(2) == 0 ? row : Below(row + 1));
    }
    v1::Samples& samples = *base.mutable_samples();
    for (int time = 0, end = 1 + Below(60); time < end; ++time) {
      samples.add_time_ns(time);
      samples.add_stack(1 + Below(stacks));
      samples.add_context(Below(6));
      samples.add_walk_end(static_cast<v1::WalkEnd>(Below(4) == 0 ? Below(6) : 0));
    }
  }

  void MakeAllocations() {
    base.mutable_header()->set_kind(v1::KIND_CLASS_ALLOC);
    for (v1::Context& context : *base.mutable_contexts()) {
      context.clear_period_ns();
      context.set_class_name(Pick({"Pair", "Text"}));
    }
    v1::Samples& samples = *base.mutable_samples();
    for (const uint64_t time : samples.time_ns()) {
      samples.add_bytes(16 * Below(4));
      samples.add_objects(1 + time);
      samples.add_address(2 + time);
    }
    if (Below(3) == 0) filter.add_classes(base.contexts(0).class_name());
  }

  std::mt19937 random_;
};

class NaiveView {
 public:
  explicit NaiveView(const RandomProfile& input) : base_(input.base), shape_(input.shape) {
    for (const char* trie : {"IC", "EC", "IF", "EF"}) facts[trie + std::string("/Root")];
    for (const char* trie : {"IF", "EF"}) facts[trie + std::string("/Root from Root")];
    for (int i = 0; i < base_.samples().stack_size(); ++i) {
      if (Selects(input.filter, i)) AddSample(i);
    }
  }

  Facts facts;

 private:
  struct Entry {
    std::string name;
    std::string region;
    std::string place;
    bool is_leaf = false;
  };
  using Entries = std::vector<Entry>;

  static Entry Tag(const std::string& name) { return {name, name}; }

  bool Selects(const v1::Filter& filter, int sample) const {
    const auto admits = [](const auto& list, const auto& a, const auto& b) {
      return list.empty() || std::ranges::count(list, a) + std::ranges::count(list, b) > 0;
    };
    const uint64_t time = base_.samples().time_ns(sample);
    const v1::Context& context = base_.contexts(base_.samples().context(sample));
    const v1::Thread& thread = base_.threads(context.thread());
    return time >= filter.from_ns() && (!filter.has_to_ns() || time < filter.to_ns()) &&
           admits(filter.pids(), base_.processes(thread.process()).pid(), 0) &&
           admits(filter.threads(), thread.name(), std::to_string(thread.tid())) &&
           admits(filter.tasks(), context.task(), "") &&
           admits(filter.vm_tags(), context.vm_tag(), context.vm_entry()) &&
           admits(filter.user_tags(), context.user_tag(), "") &&
           admits(filter.classes(), context.class_name(), "");
  }

  void AddSample(int sample) {
    context_ = &base_.contexts(base_.samples().context(sample));
    truncated_ = base_.samples().walk_end(sample) != v1::WALK_END_COMPLETE;
    weight_ =
        base_.samples().bytes().empty() ? context_->period_ns() : base_.samples().bytes(sample);
    stack_.clear();
    for (uint32_t s = base_.samples().stack(sample); s != 0; s = base_.stacks().callers(s - 1)) {
      const v1::Location& location = base_.locations(base_.stacks().location(s - 1));
      if (shape_.show_invisible() || !CodeOf(&location).invisible()) stack_.push_back(&location);
    }
    const auto dropped = [&](const v1::Location* location) {
      return shape_.managed_only() && CodeOf(location).kind() == v1::Code::NATIVE;
    };
    exit_frame_.clear();
    const bool is_managed = context_->vm_tag() == "Managed" && context_->vm_entry().empty();
    if (std::ranges::all_of(stack_, dropped) || (dropped(stack_[0]) && !is_managed)) {
      exit_frame_ = context_->vm_entry().empty() ? context_->vm_tag() : context_->vm_entry();
    }
    std::erase_if(stack_, dropped);
    Count("samples");
    for (const bool by_function : {false, true}) {
      AddTicks(by_function);
      AddPath(/*inclusive=*/true, by_function);
      AddPath(/*inclusive=*/false, by_function);
    }
  }

  const v1::Code& CodeOf(const v1::Location* location) const {
    return base_.codes(location->code());
  }

  void Count(const std::string& fact) {
    facts[fact].first += 1;
    facts[fact].second += weight_;
  }

  // Innermost first.
  Entries Expand(const v1::Location* location, bool by_function) const {
    const std::string& code = CodeOf(location).name();
    if (!by_function) return {{code, code, std::to_string(location->address())}};
    Entries entries;
    for (const v1::SourceFrame& frame : location->frames()) {
      entries.push_back({base_.functions(frame.function()).name(), code,
                         base_.files(frame.file()) + ":" + std::to_string(frame.line())});
    }
    return entries;
  }

  void AddTicks(bool by_function) {
    const std::string table = by_function ? "F " : "C ";
    Entries frames;
    for (const v1::Location* location : stack_) {
      for (const Entry& entry : Expand(location, by_function)) frames.push_back(entry);
    }
    std::set<std::string> once;
    if (truncated_) once.insert("incl [Truncated]");
    if (exit_frame_.empty()) {
      once.insert({"excl " + frames[0].name, "excl " + frames[0].name + " at " + frames[0].place});
    } else {
      once.insert({"excl " + exit_frame_, "incl " + exit_frame_});
    }
    for (size_t i = 0; i < frames.size(); ++i) {
      const std::string& name = frames[i].name;
      if (once.insert("incl " + name).second)
        once.insert("incl " + name + " at " + frames[i].place);
      if (i == 0) continue;
      once.insert(
          {name + " calls " + frames[i - 1].name, frames[i - 1].name + " called by " + name});
    }
    for (const std::string& fact : once) Count(table + fact);
  }

  Entries Tags() const {
    Entries tags = {Tag(context_->vm_tag())};
    if (!context_->vm_entry().empty()) tags.push_back(Tag(context_->vm_entry()));
    const Entry user = Tag(context_->user_tag());
    if (shape_.tags() == v1::Shape::NONE) tags = {};
    if (shape_.tags() == v1::Shape::USER) tags = {user};
    if (shape_.tags() == v1::Shape::VM_USER) tags.push_back(user);
    if (shape_.tags() == v1::Shape::USER_VM) tags.insert(tags.begin(), user);
    tags.insert(tags.begin(), Tag("Root"));
    return tags;
  }

  std::string KindOf(size_t frame) const {
    if (frame >= stack_.size()) return "[No Code]";
    const v1::Code& code = CodeOf(stack_[frame]);
    if (code.kind() == v1::Code::NATIVE) return "[Native Code]";
    if (code.kind() != v1::Code::MANAGED) return "[No Code]";
    return code.tier() == v1::Code::OPTIMIZED ? "[Optimized Code]" : "[Unoptimized Code]";
  }

  void AddPath(bool inclusive, bool by_function) {
    Entries leaf_first;
    if (!exit_frame_.empty()) leaf_first.push_back({exit_frame_, exit_frame_, "", true});
    for (size_t i = 0; i < stack_.size(); ++i) {
      Entries entries = Expand(stack_[i], by_function);
      entries[0].is_leaf = leaf_first.empty();
      if (shape_.transitions() && entries.size() > 1) {
        entries.insert(entries.end() - 1, Tag("[Inline Start]"));
        entries.insert(entries.begin(), Tag("[Inline End]"));
      }
      if (shape_.transitions() && KindOf(i) != KindOf(inclusive ? i + 1 : i - 1)) {
        entries.push_back(Tag(KindOf(i)));
      }
      leaf_first.insert(leaf_first.end(), entries.begin(), entries.end());
    }
    if (truncated_) leaf_first.push_back(Tag("[Truncated]"));
    if (inclusive) std::ranges::reverse(leaf_first);
    Entries path = Tags();
    path.insert(path.end(), leaf_first.begin(), leaf_first.end());
    std::string node = {inclusive ? 'I' : 'E', by_function ? 'F' : 'C'};
    for (const Entry& entry : path) {
      Count(node += "/" + entry.name);
      if (by_function) Count(node + " from " + entry.region);
      if (entry.is_leaf && weight_ > 0 && !base_.samples().bytes().empty()) {
        facts[node + " as the leaf"].second += weight_;
      }
    }
  }

  const v1::Profile& base_;
  const v1::Shape& shape_;
  // The current sample.
  const v1::Context* context_ = nullptr;
  std::vector<const v1::Location*> stack_;
  std::string exit_frame_;
  bool truncated_ = false;
  uint64_t weight_ = 0;
};

// The same facts, as a finished profile states them.
class StatedFacts {
 public:
  explicit StatedFacts(const v1::Profile& view) : view_(view) {
    Add("samples", view.header().sample_count(), view.header().total_weight());
    AddTable("C ", view.codes());
    AddTable("F ", view.functions());
    for (const v1::Code& code : view.codes()) {
      for (const v1::AddressTicks& at : code.addresses()) {
        AddTicks("C ", code.name() + " at " + std::to_string(at.address()), at.ticks());
      }
    }
    for (const v1::Function& function : view.functions()) {
      for (const v1::LineTicks& at : function.lines()) {
        const std::string place = view.files(at.file()) + ":" + std::to_string(at.line());
        AddTicks("F ", function.name() + " at " + place, at.ticks());
      }
    }
    AddTrie("IC", view.inclusive_code_trie(), view.codes());
    AddTrie("EC", view.exclusive_code_trie(), view.codes());
    AddTrie("IF", view.inclusive_function_trie(), view.functions());
    AddTrie("EF", view.exclusive_function_trie(), view.functions());
  }

  Facts facts;

 private:
  void State(const std::string& fact, uint64_t count, uint64_t weight) {
    EXPECT_TRUE(facts.try_emplace(fact, count, weight).second) << "twice: " << fact;
  }

  void Add(const std::string& fact, uint64_t count, uint64_t weight) {
    if (count != 0 || weight != 0) State(fact, count, weight);
  }

  void AddTicks(const std::string& table, const std::string& what, const v1::Ticks& ticks) {
    Add(table + "excl " + what, ticks.exclusive(), ticks.exclusive_weight());
    Add(table + "incl " + what, ticks.inclusive(), ticks.inclusive_weight());
  }

  template <typename Table>
  void AddTable(const std::string& prefix, const Table& table) {
    for (const auto& entry : table) {
      AddTicks(prefix, entry.name(), entry.ticks());
      const std::string name = prefix + entry.name();
      for (const v1::Edge& edge : entry.callees()) {
        State(name + " calls " + table[edge.index()].name(), edge.count(), edge.weight());
      }
      for (const v1::Edge& edge : entry.callers()) {
        State(name + " called by " + table[edge.index()].name(), edge.count(), edge.weight());
      }
    }
  }

  template <typename Table>
  void AddTrie(const std::string& prefix, const v1::Trie& trie, const Table& table) {
    row_ = region_ = 0;
    AddNode(prefix, trie, table);
    EXPECT_EQ(row_, trie.index_size());
  }

  template <typename Table>
  void AddNode(const std::string& parent, const v1::Trie& trie, const Table& table) {
    const int row = row_++;
    const std::string node = parent + "/" + table[trie.index(row)].name();
    State(node, trie.count(row), trie.weight(row));
    if (!trie.exclusive_weight().empty()) Add(node + " as the leaf", 0, trie.exclusive_weight(row));
    for (uint32_t i = 0; !trie.code_count().empty() && i < trie.code_count(row); ++i, ++region_) {
      const uint32_t code = trie.code_index(region_);
      EXPECT_EQ(std::ranges::count(view_.functions(trie.index(row)).codes(), code), 1) << node;
      State(node + " from " + view_.codes(code).name(), trie.code_ticks(region_),
            trie.code_weight(region_));
    }
    std::vector<std::pair<uint64_t, uint32_t>> order;
    for (uint32_t i = 0; i < trie.child_count(row); ++i) {
      order.emplace_back(~trie.weight(row_), trie.index(row_));
      AddNode(node, trie, table);
    }
    EXPECT_TRUE(std::ranges::is_sorted(order)) << node;
  }

  const v1::Profile& view_;
  int row_ = 0;
  int region_ = 0;
};

constexpr int kSeeds = 300;

TEST(ViewProperty, AgreesWithANaiveRebuild) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProfile input(seed);
    const v1::Profile view = BuildView(input.base, input.filter, input.shape).value();
    ASSERT_TRUE(ValidateView(view).ok()) << "seed " << seed;
    ASSERT_EQ(StatedFacts(view).facts, NaiveView(input).facts) << "seed " << seed;
    const v1::Samples& samples = view.samples();
    for (int i = 0; i < samples.bytes_size(); ++i) {
      ASSERT_EQ(samples.objects(i), 1 + samples.time_ns(i)) << "seed " << seed;
      ASSERT_EQ(samples.address(i), 2 + samples.time_ns(i)) << "seed " << seed;
    }
  }
}

TEST(ViewProperty, CodesAreLiveThenDeadThenTagsAndAllAreUsed) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProfile input(seed);
    const v1::Profile view = BuildView(input.base, input.filter, input.shape).value();
    const uint32_t live = view.header().live_code_count();
    const uint32_t regions = live + view.header().dead_code_count();
    std::set<uint32_t> used;
    for (uint32_t stack : view.samples().stack()) {
      for (; stack != 0; stack = view.stacks().callers(stack - 1)) {
        used.insert(view.locations(view.stacks().location(stack - 1)).code());
      }
    }
    ASSERT_EQ(used.size(), regions) << "seed " << seed;
    for (uint32_t index = 0; index < static_cast<uint32_t>(view.codes_size()); ++index) {
      const v1::Code& code = view.codes(index);
      ASSERT_EQ(code.dead(), index >= live && index < regions) << "seed " << seed;
      ASSERT_EQ(code.kind() == v1::Code::TAG, index >= regions) << "seed " << seed;
      if (!code.has_mapping()) continue;
      ASSERT_EQ(view.mappings(code.mapping()).path(),
                "m" + std::to_string(view.processes(code.process()).pid() - 10));
    }
  }
}

TEST(ViewProperty, AFinishedProfileRebuildsAnyView) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProfile input(seed);
    const v1::Profile saved =
        BuildView(input.base, input.filter, RandomProfile(seed + 1).shape).value();
    ASSERT_EQ(BuildView(saved, {}, input.shape)->SerializeAsString(),
              BuildView(input.base, input.filter, input.shape)->SerializeAsString())
        << "seed " << seed;
  }
}

TEST(Chunks, PartsAreBoundedAndMergeBackToTheWhole) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProfile input(seed);
    v1::Profile whole = BuildView(input.base, input.filter, input.shape).value();
    whole.mutable_header()->set_wall_clock_offset_ns(-1);
    // As a later version might send.
    v1::Header::GetReflection()->MutableUnknownFields(whole.mutable_header())->AddVarint(999, 7);
    const size_t limit = 700 + 10 * seed;
    v1::Profile merged;
    size_t parts = 0;
    ASSERT_TRUE(SplitProfileForWire(whole, limit, [&](v1::Profile&& part) {
      EXPECT_LE(part.ByteSizeLong(), limit);
      ++parts;
      return merged.MergeFromString(part.SerializeAsString());
    }));
    ASSERT_EQ(merged.SerializeAsString(), whole.SerializeAsString()) << "seed " << seed;
    EXPECT_LE(parts, 3 + 2 * whole.ByteSizeLong() / limit) << "seed " << seed;
  }
}

TEST(Chunks, EncodedTriesParseToTheSameProfile) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProfile input(seed);
    v1::Profile merged;
    ASSERT_TRUE(SplitProfileForWire(
        BuildView(input.base, input.filter, input.shape, TrieForm::kEncoded).value(), 1000,
        [&](v1::Profile&& part) { return merged.MergeFromString(part.SerializeAsString()); }));
    ASSERT_EQ(merged.SerializeAsString(),
              BuildView(input.base, input.filter, input.shape)->SerializeAsString())
        << "seed " << seed;
  }
}

TEST(Chunks, KnowsEveryKindOfFieldThatAProfileHas) {
  using Field = google::protobuf::FieldDescriptor;
  const std::set<Field::Type> numbers = {Field::TYPE_UINT32, Field::TYPE_UINT64, Field::TYPE_DOUBLE,
                                         Field::TYPE_BOOL, Field::TYPE_ENUM};
  for (int i = 0; i < v1::Profile::GetDescriptor()->field_count(); ++i) {
    const Field& field = *v1::Profile::GetDescriptor()->field(i);
    if (field.is_repeated() && field.type() == Field::TYPE_STRING) continue;
    ASSERT_EQ(field.type(), Field::TYPE_MESSAGE) << field.name();
    if (field.is_repeated() || field.name() == "header") continue;
    for (int j = 0; j < field.message_type()->field_count(); ++j) {
      const Field& column = *field.message_type()->field(j);
      EXPECT_TRUE(column.is_packed() && numbers.contains(column.type())) << column.full_name();
    }
  }
}

TEST(Chunks, StopsWhenTheReceiverDoes) {
  int parts = 0;
  EXPECT_FALSE(
      SplitProfileForWire(RandomProfile(1).base, 1, [&](v1::Profile&&) { return ++parts < 3; }));
  EXPECT_EQ(parts, 3);
}

TEST(Chunks, AnEmptyProfileIsOnePart) {
  int parts = 0;
  EXPECT_TRUE(SplitProfileForWire({}, 1000, [&](v1::Profile&&) { return ++parts > 0; }));
  EXPECT_EQ(parts, 1);
}

}  // namespace
}  // namespace profd

#include "profile/validate.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>

#include "profile/sample_type.h"
#include "profile/tags.h"

namespace profd {
namespace {

absl::Status Require(bool holds, const char* otherwise) {
  if (holds) return {};
  return absl::InvalidArgumentError(std::string("the profile is malformed: ") + otherwise);
}

template <typename List>
bool Has(const List& list, uint32_t index) {
  return index < static_cast<uint32_t>(list.size());
}

template <typename Indexes, typename List>
bool HasAll(const List& list, const Indexes& indexes) {
  return std::ranges::all_of(indexes, [&](uint32_t index) { return Has(list, index); });
}

// A profile that knows no file may leave out the entry for the unknown one.
bool HasFile(const v1::Profile& profile, uint32_t index) {
  return index == 0 || Has(profile.files(), index);
}

bool HasFunction(const v1::Profile& profile, uint32_t index) {
  return Has(profile.functions(), index) && profile.functions(index).kind() != v1::Function::TAG;
}

absl::Status ValidateOwners(const v1::Profile& profile) {
  for (const v1::Thread& thread : profile.threads()) {
    RETURN_IF_ERROR(Require(Has(profile.processes(), thread.process()), "a thread has no process"));
  }
  for (const v1::Mapping& mapping : profile.mappings()) {
    RETURN_IF_ERROR(
        Require(Has(profile.processes(), mapping.process()), "a mapping has no process"));
  }
  for (const v1::Context& context : profile.contexts()) {
    RETURN_IF_ERROR(Require(Has(profile.threads(), context.thread()), "a context has no thread"));
    RETURN_IF_ERROR(
        Require(context.period_ns() != 0 || !IsTime(profile.header()), "a context has no period"));
  }
  return {};
}

absl::Status ValidateNames(const v1::Profile& profile) {
  for (const v1::Function& function : profile.functions()) {
    RETURN_IF_ERROR(Require(HasFile(profile, function.file()), "a function has no file"));
  }
  for (const v1::Code& code : profile.codes()) {
    RETURN_IF_ERROR(Require(code.kind() == v1::Code::TAG ? Has(profile.functions(), code.function())
                                                         : HasFunction(profile, code.function()),
                            "a region has no function"));
    RETURN_IF_ERROR(Require(!code.has_process() || Has(profile.processes(), code.process()),
                            "a region has no process"));
    RETURN_IF_ERROR(Require(!code.has_mapping() || Has(profile.mappings(), code.mapping()),
                            "a region has no mapping"));
  }
  for (const v1::Location& location : profile.locations()) {
    RETURN_IF_ERROR(Require(Has(profile.codes(), location.code()) &&
                                profile.codes(location.code()).kind() != v1::Code::TAG,
                            "a location has no region"));
    RETURN_IF_ERROR(Require(!location.frames().empty(), "a location has no frame"));
    for (const v1::SourceFrame& frame : location.frames()) {
      RETURN_IF_ERROR(Require(HasFunction(profile, frame.function()), "a frame has no function"));
      RETURN_IF_ERROR(Require(HasFile(profile, frame.file()), "a frame has no file"));
    }
  }
  return {};
}

absl::Status ValidateStacks(const v1::Profile& profile) {
  const v1::Stacks& stacks = profile.stacks();
  RETURN_IF_ERROR(Require(stacks.location_size() == stacks.callers_size(),
                          "the columns of the stacks differ in length"));
  uint32_t row = 0;
  RETURN_IF_ERROR(Require(
      std::ranges::all_of(stacks.callers(), [&](uint32_t callers) { return callers <= row++; }),
      "a stack comes before its callers"));
  return Require(HasAll(profile.locations(), stacks.location()), "a stack has no location");
}

absl::Status ValidateSamples(const v1::Profile& profile) {
  const v1::Samples& samples = profile.samples();
  const int size = samples.time_ns_size();
  const v1::Header& header = profile.header();
  const auto size_if = [&](bool has_column) { return has_column ? size : 0; };
  RETURN_IF_ERROR(
      Require(samples.stack_size() == size && samples.context_size() == size &&
                  samples.walk_end_size() == size &&
                  samples.bytes_size() == size_if(UnitOf(header) == WeightUnit::kBytes) &&
                  samples.count_size() == size_if(UnitOf(header) == WeightUnit::kCount) &&
                  samples.objects_size() == size_if(IsAllocation(header)) &&
                  (samples.address().empty() || samples.address_size() == size) &&
                  samples.duration_ns_size() == size_if(HasWaits(header)) &&
                  (samples.continued().empty() || samples.continued_size() == size),
              "the columns of the samples differ in length"));
  // Far from where a total would wrap around.
  RETURN_IF_ERROR(
      Require(std::accumulate(samples.count().begin(), samples.count().end(), 0.0) < 0x1p62,
              "its samples stand for too many events"));
  const auto is_count = [](double objects) { return std::isfinite(objects) && objects >= 0; };
  RETURN_IF_ERROR(Require(std::ranges::all_of(samples.objects(), is_count),
                          "a sample has no count of objects"));
  const auto is_stack = [&](uint32_t stack) { return Has(profile.stacks().location(), stack - 1); };
  RETURN_IF_ERROR(Require(std::ranges::all_of(samples.stack(), is_stack), "a sample has no stack"));
  return Require(HasAll(profile.contexts(), samples.context()), "a sample has no context");
}

template <typename Table>
absl::Status ValidateEdges(const Table& table) {
  const auto known = [&](const v1::Edge& edge) { return Has(table, edge.index()); };
  return Require(std::ranges::all_of(table,
                                     [&](const auto& entry) {
                                       return std::ranges::all_of(entry.callers(), known) &&
                                              std::ranges::all_of(entry.callees(), known);
                                     }),
                 "a call leads nowhere");
}

absl::Status ValidateTables(const v1::Profile& profile) {
  const auto tags = static_cast<int>(Tags::CountFor(profile));
  RETURN_IF_ERROR(Require(
      profile.codes_size() >= tags && profile.functions_size() >= tags && !profile.files().empty(),
      "its tables are incomplete"));
  for (const v1::Function& function : profile.functions()) {
    RETURN_IF_ERROR(Require(HasAll(profile.codes(), function.codes()), "a function has no region"));
    for (const v1::LineTicks& line : function.lines()) {
      RETURN_IF_ERROR(Require(HasFile(profile, line.file()), "a line has no file"));
    }
  }
  RETURN_IF_ERROR(ValidateEdges(profile.codes()));
  return ValidateEdges(profile.functions());
}

bool IsOneTree(const v1::Trie& trie) {
  uint64_t awaited = trie.child_count().empty() ? 0 : 1;
  for (const uint32_t children : trie.child_count()) {
    if (awaited == 0) return false;
    awaited = awaited - 1 + children;
  }
  return awaited == 0;
}

template <typename Table>
absl::Status ValidateTrie(const v1::Profile& profile, const v1::Trie& trie, const Table& table) {
  const int size = trie.index_size();
  const bool has_regions = std::is_same_v<typename Table::value_type, v1::Function> &&
                           profile.header().shape().detail() == v1::Shape::FULL;
  const int code_counts = has_regions ? size : 0;
  const int64_t codes =
      std::accumulate(trie.code_count().begin(), trie.code_count().end(), int64_t{0});
  RETURN_IF_ERROR(Require(
      trie.child_count_size() == size && trie.count_size() == size && trie.weight_size() == size &&
          trie.code_count_size() == code_counts && trie.code_index_size() == codes &&
          trie.code_ticks_size() == codes && trie.code_weight_size() == codes &&
          trie.exclusive_weight_size() == (IsAllocation(profile.header()) ? size : 0),
      "the columns of a trie differ in length"));
  RETURN_IF_ERROR(Require(IsOneTree(trie), "a trie is not a tree"));
  return Require(HasAll(table, trie.index()) && HasAll(profile.codes(), trie.code_index()),
                 "a node of a trie has no name");
}

}  // namespace

absl::Status ValidateBase(const v1::Profile& profile) {
  RETURN_IF_ERROR(Require(v1::Kind_IsValid(profile.header().kind()), "its kind is unknown"));
  RETURN_IF_ERROR(Require(HasValidSampleType(profile.header()), "it has no valid sample type"));
  RETURN_IF_ERROR(ValidateOwners(profile));
  RETURN_IF_ERROR(ValidateNames(profile));
  RETURN_IF_ERROR(ValidateStacks(profile));
  return ValidateSamples(profile);
}

absl::Status ValidateView(const v1::Profile& profile) {
  RETURN_IF_ERROR(ValidateBase(profile));
  RETURN_IF_ERROR(ValidateShape(profile.header().shape()));
  RETURN_IF_ERROR(
      Require(profile.header().shape().detail() == v1::Shape::TRIES_ONLY ||
                  std::cmp_equal(profile.header().sample_count(), profile.samples().stack_size()),
              "its samples are incomplete"));
  RETURN_IF_ERROR(ValidateTables(profile));
  RETURN_IF_ERROR(ValidateTrie(profile, profile.inclusive_code_trie(), profile.codes()));
  RETURN_IF_ERROR(ValidateTrie(profile, profile.exclusive_code_trie(), profile.codes()));
  RETURN_IF_ERROR(ValidateTrie(profile, profile.inclusive_function_trie(), profile.functions()));
  return ValidateTrie(profile, profile.exclusive_function_trie(), profile.functions());
}

absl::Status ValidateShape(const v1::Shape& shape) {
  if (v1::Shape::TagOrder_IsValid(shape.tags()) && v1::Shape::Detail_IsValid(shape.detail()) &&
      std::ranges::all_of(shape.tries(), v1::Shape::TrieKind_IsValid)) {
    return {};
  }
  return absl::InvalidArgumentError(
      "the shape has a tag order, a trie or a detail that this version does not know. Use profd "
      "and its client from the same version");
}

}  // namespace profd

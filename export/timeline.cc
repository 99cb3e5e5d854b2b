#include "export/timeline.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>

#include <vector>

#include "export/json_header.h"
#include "export/json_writer.h"
#include "export/trie_reader.h"
#include "profile/paths.h"
#include "profile/weight.h"

namespace profd {
namespace {

// The row of the trie at which each sample's path ends.
std::vector<uint32_t> NodesOfSamples(const v1::Profile& profile,
                                     const std::vector<uint32_t>& parents) {
  const v1::Trie& trie = profile.inclusive_function_trie();
  // A first child follows its parent, so only the others need a lookup.
  absl::flat_hash_map<uint64_t, uint32_t> later_children;
  for (uint32_t node = 1; node < parents.size(); ++node) {
    if (parents[node] != node - 1) later_children[ChildKey(parents[node], trie.index(node))] = node;
  }
  const ShownStacks stacks(profile);
  const Paths paths = TracePaths(stacks, v1::Shape::INCLUSIVE_FUNCTION);
  std::vector<uint32_t> node_of_step(paths.steps.size());
  for (size_t step = 1; step < node_of_step.size(); ++step) {
    const uint32_t parent = node_of_step[paths.steps[step].parent];
    const uint32_t index = paths.steps[step].index;
    const uint32_t next = parent + 1;
    const bool is_first =
        next < parents.size() && parents[next] == parent && trie.index(next) == index;
    node_of_step[step] = is_first ? next : later_children[ChildKey(parent, index)];
  }
  std::vector<uint32_t> nodes(profile.samples().stack_size());
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = node_of_step[paths.ends[stacks.GroupOf(i)]];
  return nodes;
}

void WriteStackFrames(const v1::Profile& profile, const std::vector<uint32_t>& parents,
                      JsonWriter& json) {
  for (uint32_t node = 0; node < parents.size(); ++node) {
    const v1::Function& function = profile.functions(profile.inclusive_function_trie().index(node));
    json.Key(std::to_string(node)).Object([&] {
      json.Key("category").String(JsonKind(function));
      json.Key("name").String(function.name());
      if (node != 0) json.Key("parent").String(std::to_string(parents[node]));
    });
  }
}

void WriteAllocation(const v1::Samples& samples, int sample, JsonWriter& json) {
  json.Key("bytes").Number(samples.bytes(sample));
  json.Key("objects").Real(samples.objects(sample));
  if (!samples.address().empty() && samples.address(sample) != 0) {
    json.Key("address").String(absl::StrFormat("%x", samples.address(sample)));
  }
}

void WriteEvents(const v1::Profile& profile, const std::vector<uint32_t>& nodes, JsonWriter& json) {
  const uint64_t tick = TickWeight(profile);
  const bool weights_differ =
      !IsAllocation(profile.header()) && profile.header().total_weight() != tick * nodes.size();
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    const v1::Context& context = profile.contexts(profile.samples().context(i));
    const v1::Thread& thread = profile.threads(context.thread());
    json.Object([&] {
      json.Key("ph").String("P");
      json.Key("name").String("");
      json.Key("pid").SignedNumber(profile.processes(thread.process()).pid());
      json.Key("tid").SignedNumber(thread.tid());
      json.Key("ts").Number(profile.samples().time_ns(i) / 1000);
      json.Key("cat").String("Dart");
      json.Key("args").Object([&] {
        json.Key("vmTag").String(context.vm_tag());
        if (!context.vm_entry().empty()) json.Key("vmEntry").String(context.vm_entry());
        json.Key("userTag").String(context.user_tag());
        if (!context.class_name().empty()) json.Key("class").String(context.class_name());
        if (IsAllocation(profile.header())) WriteAllocation(profile.samples(), i, json);
      });
      json.Key("sf").String(std::to_string(nodes[i]));
      if (weights_differ) json.Key("weight").Number(SampleWeight(profile, i) / tick);
    });
  }
}

}  // namespace

std::string ExportTimeline(const v1::Profile& profile) {
  const std::vector<uint32_t> parents = ParentsIn(profile.inclusive_function_trie());
  JsonWriter json;
  json.Object([&] {
    WriteJsonHeader(profile, "_CpuProfileTimeline", json);
    json.Key("stackFrames").Object([&] { WriteStackFrames(profile, parents, json); });
    json.Key("traceEvents").Array([&] {
      WriteEvents(profile, NodesOfSamples(profile, parents), json);
    });
  });
  return std::move(json).Finish();
}

}  // namespace profd

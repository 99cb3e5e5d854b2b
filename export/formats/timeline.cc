#include <absl/strings/str_format.h>

#include <vector>

#include "export/formats/json_header.h"
#include "export/formats/writers.h"
#include "export/frames/trie_reader.h"
#include "export/json_writer.h"
#include "profile/stack_table.h"
#include "profile/view/paths.h"
#include "profile/weight.h"

namespace profd {
namespace {

// Writes the rows of the inclusive function trie, and returns the one at which each sample ends.
std::vector<uint32_t> WriteStackFrames(const v1::Profile& profile, JsonWriter& json) {
  const ShownStacks stacks(profile);
  const Paths paths = TracePaths(stacks, v1::Shape::INCLUSIVE_FUNCTION);
  v1::Stacks rows;
  StackTable table(rows);
  const v1::Trie& trie = profile.inclusive_function_trie();
  Descend(trie, [&](uint32_t row, uint32_t parent) { return table.Push(parent, trie.index(row)); });
  std::vector<uint32_t> node_of_step(paths.steps.size());
  for (size_t i = 1; i < node_of_step.size(); ++i) {
    node_of_step[i] = table.Push(node_of_step[paths.steps[i].parent], paths.steps[i].index);
  }

  for (int node = 0; node <= rows.location_size(); ++node) {
    const v1::Function& function =
        profile.functions(node == 0 ? paths.steps[0].index : rows.location(node - 1));
    json.Key(std::to_string(node)).Object([&] {
      json.Key("category").String(JsonKind(function));
      json.Key("name").String(function.name());
      if (node != 0) json.Key("parent").String(std::to_string(rows.callers(node - 1)));
    });
  }
  std::vector<uint32_t> nodes(profile.samples().stack_size());
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = node_of_step[paths.ends[stacks.GroupOf(i)]];
  return nodes;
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
  std::vector<uint32_t> nodes;
  JsonWriter json;
  json.Object([&] {
    WriteJsonHeader(profile, "_CpuProfileTimeline", json);
    json.Key("stackFrames").Object([&] { nodes = WriteStackFrames(profile, json); });
    json.Key("traceEvents").Array([&] { WriteEvents(profile, nodes, json); });
  });
  return std::move(json).Finish();
}

}  // namespace profd

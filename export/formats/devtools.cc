
#include <algorithm>
#include <vector>

#include "export/formats/writers.h"
#include "export/frames/frame_tree.h"
#include "export/json_writer.h"
#include "profile/stack_table.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr uint64_t kMaxAddedEvents = 20'000;

// DevTools sorts frames by the number after the last '-'.
std::string FrameId(uint32_t node) { return "profd-" + std::to_string(node); }

class Writer {
 public:
  explicit Writer(const v1::Profile& profile)
      : profile_(profile),
        tree_(BuildFrameTree(profile)),
        weight_per_micro_(IsTime(profile.header()) ? 1000 : 1),
        event_weight_(EventWeight()),
        path_of_node_(tree_.node_count()) {}

  std::string Write() && {
    json_.Object([&] {
      json_.Key("devToolsSnapshot").Bool(true);
      json_.Key("activeScreenId").String("cpu-profiler");
      json_.Key("connectedApp").Object([&] {
        for (const char* key : {"isFlutterApp", "isProfileBuild", "isDartWebApp"}) {
          json_.Key(key).Bool(false);
        }
        json_.Key("isRunningOnDartVM").Bool(true);
        json_.Key("operatingSystem").String("linux");
      });
      json_.Key("cpu-profiler").Object([&] { WriteProfile(); });
    });
    return std::move(json_).Finish();
  }

 private:
  // One tick, unless that would take far more events than there are samples.
  uint64_t EventWeight() const {
    const v1::Header& header = profile_.header();
    const uint64_t least = header.total_weight() / (header.sample_count() + kMaxAddedEvents);
    const uint64_t weight = std::max(TickWeight(profile_), least);
    return (weight + weight_per_micro_ - 1) / weight_per_micro_ * weight_per_micro_;
  }

  uint64_t period_micros() const { return event_weight_ / weight_per_micro_; }
  uint64_t origin_micros() const { return profile_.header().start_ns() / 1000; }

  void WriteProfile() {
    json_.Key("type").String("_CpuProfileTimeline");
    json_.Key("stackFrames").Object([&] { WriteFrames(); });
    json_.Key("traceEvents").Array([&] { WriteEvents(); });
    json_.Key("samplePeriod").Number(period_micros());
    json_.Key("sampleCount").Number(events_);
    json_.Key("stackDepth").Number(profile_.header().depth());
    json_.Key("timeOriginMicros").Number(origin_micros());
    json_.Key("timeExtentMicros").Number(events_ * period_micros());
  }

  // One for each path of functions, whatever their lines and regions.
  void WriteFrames() {
    v1::Stacks paths;
    StackTable functions(paths);
    for (uint32_t node = 1; node < tree_.node_count(); ++node) {
      const uint32_t parent = path_of_node_[tree_.ParentOf(node)];
      const uint32_t function = tree_.FrameAt(node).function;
      path_of_node_[node] = functions.Push(parent, function);
      if (path_of_node_[node] < first_nodes_.size()) continue;
      first_nodes_.push_back(node);
      json_.Key(FrameId(node)).Object([&] {
        WriteFunction(tree_.labels[function]);
        json_.Key("parent").String(parent == 0 ? "cpuProfileRoot" : FrameId(first_nodes_[parent]));
      });
    }
  }

  // DevTools takes a frame without a URL for native code, which it hides at first.
  void WriteFunction(const Label& label) {
    const std::string& origin = !label.path.empty() ? label.path : label.where;
    json_.Key("name").String(label.name);
    json_.Key("category").String("Dart");
    json_.Key("resolvedUrl").String(origin.empty() ? "unknown" : origin);
    if (label.line != 0) json_.Key("sourceLine").Number(label.line);
  }

  // DevTools takes the median gap between events for the period, whatever the header says, and has
  // no time axis. With their real times, two busy threads would each show half of theirs.
  void WriteEvents() {
    uint64_t owed = event_weight_ / 2;
    for (const FrameTree::Group& group : tree_.groups) {
      for (owed += group.measure.weight; owed >= event_weight_; owed -= event_weight_) {
        json_.Object([&] { WriteEvent(group); });
        ++events_;
      }
    }
  }

  void WriteEvent(const FrameTree::Group& group) {
    const v1::Context& context = profile_.contexts(group.context);
    const v1::Thread& thread = profile_.threads(context.thread());
    json_.Key("ph").String("P");
    json_.Key("name").String("");
    json_.Key("cat").String("Dart");
    json_.Key("pid").SignedNumber(profile_.processes(thread.process()).pid());
    json_.Key("tid").SignedNumber(thread.tid());
    json_.Key("ts").Number(origin_micros() + events_ * period_micros());
    json_.Key("sf").String(FrameId(first_nodes_[path_of_node_[group.leaf]]));
    json_.Key("args").Object([&] {
      json_.Key("vmTag").String(context.vm_tag());
      json_.Key("userTag").String(context.user_tag());
    });
  }

  const v1::Profile& profile_;
  FrameTree tree_;
  uint64_t weight_per_micro_;
  uint64_t event_weight_;
  // Each node's path of functions, and the first node of each path, which gives the path its id.
  std::vector<uint32_t> path_of_node_;
  std::vector<uint32_t> first_nodes_ = {0};
  uint64_t events_ = 0;
  JsonWriter json_;
};

}  // namespace

std::string ExportDevTools(const v1::Profile& profile) { return Writer(profile).Write(); }

}  // namespace profd

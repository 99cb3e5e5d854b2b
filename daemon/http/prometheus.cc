#include "daemon/http/prometheus.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "export/json_writer.h"
#include "export/report/target_state.h"

namespace profd {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

double Seconds(uint64_t nanos) { return static_cast<double>(nanos) / 1e9; }

bool IsTracked(const v1::Target& target) {
  return target.has_heap() && target.heap().state() == v1::Heap::TRACKING;
}

Labels LabelsOf(const v1::Series& series, int32_t pid) {
  Labels labels = {{"service", series.service()},
                   {"unit", series.unit()},
                   {"container", series.container()},
                   {"pid", std::to_string(pid)}};
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

class MetricWriter {
 public:
  // Prometheus's names for counters end in _total.
  MetricWriter& Family(const std::string& name, const char* help) {
    name_ = name;
    absl::StrAppend(&text_, "# HELP ", name, " ", help, "\n# TYPE ", name,
                    name.ends_with("_total") ? " counter\n" : " gauge\n");
    return *this;
  }

  MetricWriter& Value(double value, const Labels& labels = {}) {
    text_ += name_;
    for (const auto& label : labels) {
      absl::StrAppend(
          &text_, &label == labels.data() ? "{" : ",", label.first, "=\"",
          absl::StrReplaceAll(label.second, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
    }
    absl::StrAppendFormat(&text_, "%s %.15g\n", labels.empty() ? "" : "}", value);
    return *this;
  }

  std::string Finish() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void WriteDaemon(const v1::GetStatusResponse& status, MetricWriter& out) {
  const v1::Losses& losses = status.losses();
  out.Family("profd_build_info", "Always 1.").Value(1, {{"version", status.version()}});
  out.Family("process_cpu_seconds_total", "The daemon's own CPU time.")
      .Value(Seconds(status.cpu_ns()));
  out.Family("process_resident_memory_bytes", "The daemon's own memory.")
      .Value(status.resident_bytes());
  out.Family("profd_period_seconds", "The time between samples.")
      .Value(Seconds(status.settings().period_ns()));
  out.Family("profd_sampling_period_seconds", "The same, as overload has lengthened it.")
      .Value(Seconds(status.sampling_period_ns()));
  out.Family("profd_ingest_threads", "Threads that unwind samples.").Value(status.ingest_threads());
  out.Family("profd_stalled_calls",
             "Reads of targets that were given up on, and have yet to return.")
      .Value(status.stalled_calls());
  out.Family("profd_samples_taken_total", "CPU samples, whether stored, aged out or lost.")
      .Value(status.samples_taken());
  out.Family("profd_samples_lost_total", "CPU samples that were never stored.")
      .Value(losses.ring_full(), {{"cause", "ring_full"}})
      .Value(losses.thinned(), {{"cause", "thinned"}})
      .Value(losses.over_limit(), {{"cause", "over_limit"}})
      .Value(losses.untargeted(), {{"cause", "untargeted"}})
      .Value(losses.unexplained(), {{"cause", "unexplained"}});
  out.Family("profd_samples_aged_out_total", "CPU samples that made room for newer ones.")
      .Value(losses.aged_out());
  out.Family("profd_throttles_total", "Times that the kernel paused sampling.")
      .Value(losses.throttles());
  out.Family("profd_process_records_lost_total", "Dropped records of mappings, forks and exits.")
      .Value(losses.process_records());
  out.Family("profd_unsampled_seconds_total",
             "CPU time that the scheduler counted and no sample stands for.")
      .Value(Seconds(losses.unsampled_ns()));
  out.Family("profd_samples_stored", "CPU samples that can be fetched.")
      .Value(status.samples_stored());
  out.Family("profd_stored_bytes", "Memory that samples take.").Value(status.stored_bytes());
  out.Family("profd_buffer_bytes", "Memory that samples may take.")
      .Value(status.settings().buffer_bytes());
  out.Family("profd_advice",
             "Sentences that `profctl status` has on the daemon's limits and faults.")
      .Value(status.advice_size());
}

}  // namespace

std::string Metrics(const v1::GetStatusResponse& status) {
  MetricWriter out;
  WriteDaemon(status, out);
  out.Family("profd_targets", "Processes that are sampled, or that have stored samples.");
  for (const auto state : {v1::Target::RUNNING, v1::Target::EXITED, v1::Target::DETACHED}) {
    out.Value(std::ranges::count(status.targets(), state, &v1::Target::state),
              {{"state", StateName(state)}});
  }
  const auto for_running = [&](auto value_of) {
    for (const v1::Target& target : status.targets()) {
      const std::optional<uint64_t> value = value_of(target);
      if (target.state() != v1::Target::RUNNING || !value) continue;
      out.Value(*value, LabelsOf(target.series(), target.pid()));
    }
  };
  out.Family("profd_target_samples_total", "CPU samples of a process.");
  for_running([](const v1::Target& it) { return it.samples(); });
  out.Family("profd_target_complete_stacks_total", "Those whose stack reached its first frame.");
  for_running([](const v1::Target& it) { return it.complete_stacks(); });
  out.Family("profd_target_heap_live_bytes", "Allocated since tracking began, and not freed.");
  for_running([](const v1::Target& it) {
    return IsTracked(it) ? std::optional(it.heap().allocations().live_bytes()) : std::nullopt;
  });
  return std::move(out).Finish();
}

std::string DiscoveryJson(const v1::GetStatusResponse& status, const std::string& address) {
  struct Group {
    const v1::Series* series = nullptr;
    bool has_heap = false;
  };
  std::map<int32_t, Group> groups;
  for (const v1::Target& target : status.targets()) {
    if (target.state() != v1::Target::RUNNING) continue;
    Group& group = groups[target.series().pid()];
    if (group.series == nullptr) group.series = &target.series();
    group.has_heap |= IsTracked(target);
  }
  JsonWriter json;
  const auto write = [&](const Group& group) {
    json.Key("targets").Array([&] { json.String(address); });
    json.Key("labels").Object([&] {
      const v1::Series& series = *group.series;
      for (const auto& [name, value] : LabelsOf(series, series.pid())) json.Key(name).String(value);
      // Pyroscope groups by this one.
      json.Key("service_name").String(series.service());
      json.Key("__param_target").String(std::to_string(series.pid()));
      json.Key("__meta_profd_heap").String(group.has_heap ? "true" : "false");
    });
  };
  json.Array([&] {
    for (const auto& group : groups) json.Object([&] { write(group.second); });
  });
  return std::move(json).Finish();
}

}  // namespace profd

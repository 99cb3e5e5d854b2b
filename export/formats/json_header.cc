#include "export/formats/json_header.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "export/frames/measure.h"
#include "profile/tags.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr uint64_t kNanosPerMicro = 1000;

int32_t BusiestPid(const v1::Profile& profile) {
  if (profile.processes().empty()) return 0;
  std::vector<uint64_t> weights(profile.processes_size());
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    const v1::Context& context = profile.contexts(profile.samples().context(i));
    weights[profile.threads(context.thread()).process()] += SampleWeight(profile, i);
  }
  return profile.processes(std::ranges::max_element(weights) - weights.begin()).pid();
}

void WriteCounters(const v1::Header& header, JsonWriter& json) {
  constexpr auto kWalkEnds =
      std::to_array({"complete", "copyLimit", "depthLimit", "noRule", "badFrame", "noUserStack"});
  static_assert(kWalkEnds.size() == v1::WalkEnd_ARRAYSIZE);
  std::array<uint64_t, kWalkEnds.size()> ends{};
  for (const v1::WalkEndCount& end : header.walk_ends()) {
    if (v1::WalkEnd_IsValid(end.reason())) ends[end.reason()] = end.samples();
  }
  json.Key("samples").Number(header.sample_count());
  json.Key("truncated").Number(header.sample_count() - ends[v1::WALK_END_COMPLETE]);
  for (size_t i = 0; i < ends.size(); ++i) json.Key(kWalkEnds[i]).Number(ends[i]);
  json.Key("continued").Number(header.continued_stacks());
  const v1::Losses& losses = header.losses();
  json.Key("ringFull").Number(losses.ring_full());
  json.Key("throttles").Number(losses.throttles());
  json.Key("agedOut").Number(losses.aged_out());
  json.Key("unsampledMicros").Number(losses.unsampled_ns() / kNanosPerMicro);
  json.Key("processRecords").Number(losses.process_records());
  json.Key("unknownTags").Number(losses.unknown_tags());
  // Only where they apply, so that a saved profile converts as it always has.
  for (const auto& [key, count] :
       {std::pair{"thinned", losses.thinned()}, std::pair{"overLimit", losses.over_limit()},
        std::pair{"unexplained", losses.unexplained()},
        std::pair{"excessMicros", losses.excess_ns() / kNanosPerMicro}}) {
    if (count > 0) json.Key(key).Number(count);
  }
}

void WriteMeasure(const Measure& measure, JsonWriter& json) {
  json.Key("samples").Number(measure.samples);
  json.Key("bytes").Number(measure.weight);
  json.Key("objects").Real(measure.objects);
  json.Key("bytesStandardError").Real(std::sqrt(measure.variance));
}

void WriteAllocations(const v1::Profile& profile, JsonWriter& json) {
  const v1::Allocations& allocations = profile.header().allocations();
  json.Key("view").String(allocations.view() == v1::Allocations::LIVE ? "live" : "total");
  WriteMeasure(MeasureOfAll(profile), json);
  json.Key("intervalBytes").Number(allocations.interval_bytes());
  json.Key("allocator").String(allocations.allocator());
  json.Key("trackedSinceMicros").Number(allocations.tracked_since_ns() / kNanosPerMicro);
  json.Key("stoppedMicros").Number(allocations.stopped_ns() / kNanosPerMicro);
  json.Key("fromFirstAllocation").Bool(allocations.from_first_allocation());
  json.Key("dropped").Number(allocations.dropped());
  json.Key("unfollowed").Number(allocations.unfollowed());
  json.Key("liveBytes").Number(allocations.live_bytes());
  json.Key("residentGrowthBytes").SignedNumber(allocations.resident_growth_bytes());
  if (!HasClasses(profile.header().kind())) return;
  json.Key("classes").Array([&] {
    for (const ClassMeasure& it : MeasuresByClass(profile)) {
      json.Object([&] {
        json.Key("name").String(it.name);
        WriteMeasure(it.measure, json);
      });
    }
  });
}

void WriteProcess(const v1::Process& process, JsonWriter& json) {
  json.Key("pid").SignedNumber(process.pid());
  json.Key("name").String(process.name());
  json.Key("commandLine").String(process.command_line());
  json.Key("tagSource").String(NameOf(process.tag_source()));
  if (!process.ancestors().empty()) json.Key("parentPid").SignedNumber(process.ancestors(0));
  if (process.unsampled_ns() > 0) {
    json.Key("unsampledMicros").Number(process.unsampled_ns() / kNanosPerMicro);
  }
}

}  // namespace

void WriteJsonHeader(const v1::Profile& profile, const char* type, JsonWriter& json) {
  const v1::Header& header = profile.header();
  const uint64_t tick = TickWeight(profile);
  const uint64_t end_ns = std::max(header.start_ns(), header.end_ns());
  const uint64_t origin = header.start_ns() / kNanosPerMicro;
  json.Key("type").String(type);
  json.Key("samplePeriod").Decimal(IsTime(header) ? tick : 0, 3);
  json.Key("stackDepth").Number(header.depth());
  json.Key("sampleCount")
      .Number(IsAllocation(header) ? header.sample_count() : header.total_weight() / tick);
  json.Key("timeSpan").Decimal(end_ns - header.start_ns(), 9);
  json.Key("timeOriginMicros").Number(origin);
  json.Key("timeExtentMicros").Number(end_ns / kNanosPerMicro - origin);
  json.Key("pid").SignedNumber(BusiestPid(profile));
  json.Key("counters").Object([&] { WriteCounters(header, json); });
  if (IsAllocation(header)) {
    json.Key("allocations").Object([&] { WriteAllocations(profile, json); });
  } else if (!IsTime(header)) {
    json.Key("sampleType").Object([&] {
      json.Key("name").String(SampleTypeOf(header).name());
      json.Key("unit").String(SampleTypeOf(header).unit());
    });
  }
  json.Key("processes").Array([&] {
    for (const auto& process : profile.processes()) {
      json.Object([&] { WriteProcess(process, json); });
    }
  });
  json.Key("notes").Array([&] {
    for (const std::string& note : header.notes()) json.String(note);
    if (!header.losses().unsampled_cause().empty()) {
      json.String("The unsampled time is likely from " + header.losses().unsampled_cause() + ".");
    }
  });
}

const char* JsonKind(const v1::Code& code) {
  constexpr auto kNames = std::to_array({"Collected", "Dart", "Native", "Reused", "Tag"});
  static_assert(kNames.size() == v1::Code::Kind_ARRAYSIZE);
  return kNames[v1::Code::Kind_IsValid(code.kind()) ? code.kind() : v1::Code::COLLECTED];
}

const char* JsonKind(const v1::Function& function) {
  constexpr auto kNames = std::to_array({"Unknown", "Dart", "Native", "Stub", "Tag"});
  static_assert(kNames.size() == v1::Function::Kind_ARRAYSIZE);
  return kNames[v1::Function::Kind_IsValid(function.kind()) ? function.kind()
                                                            : v1::Function::UNKNOWN];
}

}  // namespace profd

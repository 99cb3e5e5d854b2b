#include <algorithm>
#include <vector>

#include "base/version.h"
#include "export/formats/writers.h"
#include "export/frames/table.h"
#include "export/json_writer.h"
#include "export/report/summary.h"
#include "profile/view/paths.h"

namespace profd {
namespace {

struct Track {
  std::string name;
  std::vector<int> samples;
  uint64_t weight = 0;
};

std::vector<Track> TracksOf(const v1::Profile& profile) {
  Track all{.name = "All threads"};
  std::vector<Track> tracks;
  for (const v1::Thread& thread : profile.threads()) {
    tracks.push_back({.name = thread.name() + " (tid " + std::to_string(thread.tid()) + ")"});
  }
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    for (Track* track : {&all, &tracks[profile.contexts(profile.samples().context(i)).thread()]}) {
      track->samples.push_back(i);
      track->weight += SampleWeight(profile, i);
    }
  }
  std::ranges::stable_sort(tracks, std::greater(), &Track::weight);
  if (tracks.size() != 1) tracks.insert(tracks.begin(), std::move(all));
  return tracks;
}

class Writer {
 public:
  Writer(const v1::Profile& profile, ExportOptions::By by)
      : profile_(profile),
        table_(profile, by),
        stacks_(profile),
        paths_(TracePaths(stacks_, TrieKindFor(ExportOptions::Tree::kInclusive, by))) {}

  std::string Write() && {
    json_.Object([&] {
      json_.Key("$schema").String("https://www.speedscope.app/file-format-schema.json");
      json_.Key("exporter").String(std::string("profd@") + kVersion);
      json_.Key("name").String(Name());
      json_.Key("activeProfileIndex").Number(0);
      json_.Key("shared").Object([&] { json_.Key("frames").Array([&] { WriteFrames(); }); });
      json_.Key("profiles").Array([&] {
        for (const Track& track : TracksOf(profile_)) json_.Object([&] { WriteTrack(track); });
      });
    });
    return std::move(json_).Finish();
  }

 private:
  // The format has no other place for losses.
  std::string Name() const {
    const v1::Header& header = profile_.header();
    const std::string losses = DescribeLosses(header.losses(), header.allocations());
    return Summarize(profile_).title + (losses.empty() ? "" : "; lost: " + losses);
  }

  void WriteFrames() {
    for (uint32_t index = 0; index < table_.size(); ++index) {
      const v1::Function& function = profile_.functions(table_.FunctionOf(index));
      const std::string& file =
          function.file() != 0 ? profile_.files(function.file()) : function.module();
      json_.Object([&] {
        json_.Key("name").String(table_.Name(index));
        if (!file.empty()) json_.Key("file").String(file);
        if (function.line() != 0) json_.Key("line").Number(function.line());
      });
    }
  }

  void WriteTrack(const Track& track) {
    // Neighbours with one path are one entry, which speedscope draws alike.
    std::vector<std::pair<uint32_t, uint64_t>> runs;
    for (const int sample : track.samples) {
      const uint32_t end = paths_.ends[stacks_.GroupOf(sample)];
      if (runs.empty() || runs.back().first != end) runs.emplace_back(end, 0);
      runs.back().second += SampleWeight(profile_, sample);
    }
    json_.Key("type").String("sampled");
    json_.Key("name").String(track.name);
    json_.Key("unit").String(UnitOf(profile_.header()) == WeightUnit::kCount
                                 ? "none"
                                 : SampleTypeOf(profile_.header()).unit());
    json_.Key("startValue").Number(0);
    json_.Key("endValue").Number(track.weight);
    json_.Key("samples").Array([&] {
      for (const auto& [end, weight] : runs) json_.Array([&, step = end] { WritePath(step); });
    });
    json_.Key("weights").Array([&] {
      for (const auto& [end, weight] : runs) json_.Number(weight);
    });
  }

  void WritePath(uint32_t step) {
    for (; step != 0; step = paths_.steps[step].parent) path_.push_back(paths_.steps[step].index);
    for (; !path_.empty(); path_.pop_back()) json_.Number(path_.back());
  }

  const v1::Profile& profile_;
  Table table_;
  ShownStacks stacks_;
  Paths paths_;
  JsonWriter json_;
  std::vector<uint32_t> path_;
};

}  // namespace

std::string ExportSpeedscope(const v1::Profile& profile, const ExportOptions& options) {
  return Writer(profile, options.by).Write();
}

}  // namespace profd

#pragma once

#include "export/options.h"
#include "proto/profile.pb.h"

// The formats that only Export calls. Each is in the file of its name.
namespace profd {

// "outermost;...;leaf TICKS", one line for each distinct text, from the inclusive trie.
void ExportFolded(const v1::Profile& profile, const ExportOptions& options, TextSink sink);

// The tables and all four tries, in the layout of the Dart VM's _CpuProfile.
std::string ExportJson(const v1::Profile& profile);

// One event for each sample, with its node of the inclusive function trie, in the layout of the
// Dart VM's _CpuProfileTimeline.
std::string ExportTimeline(const v1::Profile& profile);

// speedscope's own format, with the stacks of the folded one in time order. It has a profile for
// each thread, busiest first, after one of all threads if there are several.
std::string ExportSpeedscope(const v1::Profile& profile, const ExportOptions& options);

// A snapshot for the CPU profiler of Dart DevTools, which groups by tag itself. DevTools knows only
// samples of equal time, so in other profiles a microsecond stands for a byte or an event.
std::string ExportDevTools(const v1::Profile& profile);

}  // namespace profd

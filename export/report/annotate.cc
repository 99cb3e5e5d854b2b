#include "export/report/annotate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "export/frames/table.h"
#include "export/page.h"
#include "export/report/callers.h"
#include "export/report/summary.h"
#include "export/short_name.h"

namespace profd {
namespace {

constexpr uint64_t kContextLines = 2;
constexpr size_t kMaxAddresses = 30;

using TicksByLine = std::map<uint64_t, const v1::Ticks*>;

std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    lines.push_back(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
  }
  return lines;
}

std::string ExpandTabs(std::string_view line) {
  constexpr size_t kTabWidth = 4;
  constexpr size_t kMoreThanFits = 2048;
  std::string expanded;
  for (const char c : line.substr(0, kMoreThanFits)) {
    expanded.append(c == '\t' ? kTabWidth - expanded.size() % kTabWidth : 1, c == '\t' ? ' ' : c);
  }
  return expanded;
}

class Annotator {
 public:
  Annotator(const v1::Profile& profile, uint32_t function, Page& page)
      : profile_(profile), index_(function), function_(profile.functions(function)), page_(page) {}

  void WriteLines(const SourceReader& read_source) {
    // The function's own file first.
    std::map<std::pair<bool, uint32_t>, TicksByLine> files;
    uint64_t without_line = 0;
    for (const v1::LineTicks& line : function_.lines()) {
      if (line.line() == 0) {
        without_line += line.ticks().inclusive_weight();
      } else {
        files[{line.file() != function_.file(), line.file()}][line.line()] = &line.ticks();
      }
    }
    for (const auto& [file, lines] : files) WriteFile(file.second, lines, read_source);
    if (files.empty()) {
      page_.Section("By line");
      page_.Paragraph(WhyNoLines());
    } else if (without_line > 0) {
      page_.Paragraph(Percent(without_line, total()) + " is at addresses that have no line.");
    }
  }

  void WriteAddresses() {
    std::vector<Address> addresses = FindAddresses();
    const size_t all = addresses.size();
    std::ranges::sort(addresses, {}, [](const Address& address) {
      return std::pair(~address.ticks->inclusive_weight(), address.location->address());
    });
    addresses.resize(std::min(all, kMaxAddresses));
    std::ranges::sort(addresses, {}, [](const Address& address) {
      return std::pair(address.location->code(), address.location->address());
    });
    std::vector<Row> rows;
    for (size_t i = 0; i < addresses.size(); ++i) {
      rows.push_back(RowFor(addresses[i]));
      const uint32_t code = addresses[i].location->code();
      if (i + 1 < addresses.size() && addresses[i + 1].location->code() == code) continue;
      page_.Section("By address", DescribeRegion(code));
      page_.Table({"Self", "Total", "Samples", "Address", "Offset", "Line"},
                  std::exchange(rows, {}));
    }
    if (all > addresses.size()) {
      page_.Paragraph(CountOf(all - addresses.size(), "cooler address", "cooler addresses") +
                      "; the json format of `profctl fetch` or `show` has them all.");
    }
  }

 private:
  struct Address {
    const v1::Location* location = nullptr;
    // The function's own frame there.
    const v1::SourceFrame* frame = nullptr;
    const v1::Ticks* ticks = nullptr;
  };

  uint64_t total() const { return function_.ticks().inclusive_weight(); }

  std::vector<Cell> Figures(const v1::Ticks& ticks) const {
    return {ShareCell(ticks.exclusive_weight(), total()),
            ShareCell(ticks.inclusive_weight(), total()),
            {ticks.inclusive() == 0 ? "" : FormatCount(ticks.inclusive())}};
  }

  const v1::Process& Owner() const {
    for (const uint32_t index : function_.codes()) {
      const v1::Code& code = profile_.codes(index);
      if (code.has_process()) return profile_.processes(code.process());
    }
    return v1::Process::default_instance();
  }

  const char* WhyNoLines() const {
    if (function_.kind() != v1::Function::NATIVE) {
      return "The runtime publishes no line information for this code.";
    }
    if (!FoldedFunctions(function_.name()).empty()) {
      return "These functions share one copy of their machine code, so its lines could be those of "
             "any of them. To keep them apart, link without --icf, and give GCC -fno-ipa-icf.";
    }
    if (profile_.header().shape().no_inline()) return "No lines were read. Leave out --no-inline.";
    return "This code has no line information. Build it with -g, install its debug package, or set "
           "DEBUGINFOD_URLS for profd.";
  }

  // The time by which all its code had been compiled from source, or that source loaded. A profile
  // that records neither has its own start.
  int64_t CompiledUnixNanos() const {
    const v1::Header& header = profile_.header();
    const auto wall_time = [&](uint64_t time) {
      return static_cast<int64_t>(time + header.wall_clock_offset_ns());
    };
    int64_t earliest = wall_time(header.start_ns());
    for (const uint32_t index : function_.codes()) {
      const v1::Code& code = profile_.codes(index);
      const int64_t built =
          code.has_mapping() ? profile_.mappings(code.mapping()).modified_unix_ns() : 0;
      const uint64_t started =
          code.has_process() ? profile_.processes(code.process()).started_ns() : 0;
      if (built != 0) earliest = std::min(earliest, built);
      // The kernel gives a process's start in ticks of 10 ms, rounded down.
      if (built == 0 && started != 0)
        earliest = std::min(earliest, wall_time(started + 10'000'000));
    }
    return earliest;
  }

  // Copying a program renews its time, so the times alone can miss an edit.
  bool DeclarationHasMoved(uint32_t file, std::span<const std::string_view> lines) const {
    const std::string bare = BareName(function_.name());
    const std::string name = bare.substr(bare.find_last_of(":.") + 1);
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (function_.kind() != v1::Function::NATIVE || file != function_.file() ||
        function_.line() == 0 || name.empty() || !std::ranges::all_of(name, is_letter)) {
      return false;
    }
    const auto has_name = [&](std::string_view line) { return line.find(name) != line.npos; };
    return (function_.line() > lines.size() || !has_name(lines[function_.line() - 1])) &&
           std::ranges::any_of(lines, has_name);
  }

  void WarnIfEdited(uint32_t file, std::span<const std::string_view> lines, int64_t modified) {
    std::string sign;
    if (modified > CompiledUnixNanos()) {
      sign = "it is newer than the code that ran";
    } else if (DeclarationHasMoved(file, lines)) {
      sign = "line " + std::to_string(function_.line()) + " no longer declares this function";
    } else {
      return;
    }
    page_.Paragraph("This file may have been edited: " + sign +
                    ". The line numbers are right, but the text beside them may not be. Restore "
                    "the file, or build and profile again.");
  }

  void WriteFile(uint32_t file, const TicksByLine& ticks, const SourceReader& read_source) {
    const std::string& path = profile_.files(file);
    page_.Section("By line", "as shares of its total, in " + path);
    int64_t modified = INT64_MIN;
    const absl::StatusOr<std::string> source = read_source(Owner(), path, &modified);
    std::vector<std::string_view> lines;
    if (!source.ok()) {
      page_.Paragraph("No source: " + std::string(source.status().message()) + ".");
    } else if (lines = SplitLines(*source); lines.size() < ticks.rbegin()->first) {
      page_.Paragraph("No source: the file is too short to be the one that was compiled.");
      lines.clear();
    } else {
      WarnIfEdited(file, lines, modified);
    }
    std::vector<Row> rows;
    uint64_t previous = 0;
    for (const uint64_t line : LinesToShow(file, ticks, lines.size())) {
      if (previous != 0 && line != previous + 1 && !lines.empty()) {
        rows.push_back({.figures = {{}, {}, {}, {"⋮", Style::kFaint}}});
      }
      previous = line;
      const bool sampled = ticks.contains(line);
      Row& row = rows.emplace_back(Row{.is_function = false});
      row.figures = Figures(sampled ? *ticks.at(line) : v1::Ticks::default_instance());
      row.figures.push_back({std::to_string(line), Style::kFaint});
      if (!lines.empty()) {
        row.name = {ExpandTabs(lines[line - 1]), sampled ? Style::kPlain : Style::kFaint};
      }
    }
    page_.Table({"Self", "Total", "Samples", "Line"}, std::move(rows));
  }

  std::set<uint64_t> LinesToShow(uint32_t file, const TicksByLine& ticks, uint64_t length) const {
    std::set<uint64_t> shown;
    if (file == function_.file() && function_.line() != 0 && function_.line() <= length) {
      shown.insert(function_.line());
    }
    for (const auto& [line, unused] : ticks) {
      shown.insert(line);
      const uint64_t last = std::min(line + kContextLines, length);
      for (uint64_t near = std::max(line, kContextLines + 1) - kContextLines; near <= last;
           ++near) {
        shown.insert(near);
      }
    }
    return shown;
  }

  std::vector<Address> FindAddresses() const {
    std::vector<Address> addresses;
    std::set<const v1::Ticks*> seen;
    for (const v1::Location& location : profile_.locations()) {
      const auto frame = std::ranges::find(location.frames(), index_, &v1::SourceFrame::function);
      if (frame == location.frames().end()) continue;
      const auto& all = profile_.codes(location.code()).addresses();
      const auto at = std::partition_point(all.begin(), all.end(), [&](const auto& entry) {
        return entry.address() < location.address();
      });
      if (at != all.end() && at->address() == location.address() &&
          seen.insert(&at->ticks()).second) {
        addresses.push_back({&location, &*frame, &at->ticks()});
      }
    }
    return addresses;
  }

  Row RowFor(const Address& address) const {
    const v1::Location& location = *address.location;
    const uint32_t innermost = location.frames(0).function();
    // The region's own time there may be that of a function inlined into this one.
    v1::Ticks ticks = *address.ticks;
    if (innermost != index_) ticks.clear_exclusive_weight();
    Row row{.figures = Figures(ticks)};
    row.figures.push_back({absl::StrFormat("%#x", location.address()), Style::kFaint});
    row.figures.push_back(
        {absl::StrFormat("+0x%x", location.address() - profile_.codes(location.code()).start())});
    row.figures.push_back(
        {address.frame->line() == 0 ? "" : std::to_string(address.frame->line())});
    if (innermost != index_) {
      row.lead = "in ";
      row.name.text = BareName(profile_.functions(innermost).name());
    }
    return row;
  }

  std::string DescribeRegion(uint32_t index) const {
    const v1::Code& code = profile_.codes(index);
    std::string text = Table(profile_, ExportOptions::By::kCode).Where(index);
    if (code.function() != index_) {
      const std::string host = ShortName(BareName(code.name()), page_.width() / 2);
      text = "inlined into " + host + (text.empty() ? "" : " (" + text + ")");
    }
    if (profile_.processes_size() > 1 && code.has_process()) {
      text += (text.empty() ? "pid " : ", pid ") +
              std::to_string(profile_.processes(code.process()).pid());
    }
    return text;
  }

  const v1::Profile& profile_;
  uint32_t index_;
  const v1::Function& function_;
  Page& page_;
};

}  // namespace

std::string ExportAnnotation(const v1::Profile& profile, std::span<const uint32_t> functions,
                             const SourceReader& read_source, const ExportOptions& options) {
  Page page(options);
  WriteSummary(profile, page);
  for (const uint32_t function : functions) {
    WriteFunctionHeading(profile, function, page);
    Annotator annotator(profile, function, page);
    annotator.WriteLines(read_source);
    annotator.WriteAddresses();
  }
  return std::move(page).Finish();
}

}  // namespace profd

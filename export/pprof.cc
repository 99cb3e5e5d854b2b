#include "export/pprof.h"

#include <absl/container/flat_hash_map.h>
#include <libdeflate.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>

#include "base/text.h"
#include "export/summary.h"
#include "export/wire_message.h"
#include "profile/shown_stacks.h"

namespace profd {
namespace {

// The fields of pprof's Profile. Those of the messages inside it are numbered where they are set.
enum Field : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};

// Each profile fills two columns of values.
struct Columns {
  const char* count;
  const char* weight;
  const char* unit;
};

Columns ColumnsOf(const v1::Header& header) {
  if (header.kind() == v1::KIND_WALL) return {"samples", "wall", "nanoseconds"};
  if (header.kind() == v1::KIND_OFF_CPU) return {"samples", "off_cpu", "nanoseconds"};
  if (!IsAllocation(header)) return {"samples", "cpu", "nanoseconds"};
  if (header.allocations().view() == v1::Allocations::LIVE) {
    return {"inuse_objects", "inuse_space", "bytes"};
  }
  return {"alloc_objects", "alloc_space", "bytes"};
}

// False of libraries, and of what has no file.
bool MayBeProgram(std::string_view path) {
  const std::string_view name = BaseName(path);
  return !name.ends_with(".so") && name.find(".so.") == std::string_view::npos &&
         !name.starts_with('[');
}

std::string Gzip(const std::string& data) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(/*compression_level=*/4), libdeflate_free_compressor);
  std::string zipped(libdeflate_gzip_compress_bound(compressor.get(), data.size()), '\0');
  zipped.resize(libdeflate_gzip_compress(compressor.get(), data.data(), data.size(), zipped.data(),
                                         zipped.size()));
  return zipped;
}

// The output, with its tables. Equal entries share an id, and ids count up from 1 without a gap,
// which Parca requires.
class Tables {
 public:
  Tables() { String(""); }

  uint64_t String(const std::string& text) {
    const auto [known, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) out_.Bytes(kStringTable, text);
    return known->second;
  }

  // `entry` lacks its id, which is field 1 in every table.
  uint64_t Intern(Field table, const WireMessage& entry) {
    auto& ids = ids_[table];
    const auto [known, is_new] = ids.try_emplace(entry.bytes(), ids.size() + 1);
    if (is_new) out_.Message(table, WireMessage().Number(1, known->second).Merge(entry));
    return known->second;
  }

  WireMessage ValueType(const char* type, const char* unit) {
    return WireMessage().Number(1, String(type)).Number(2, String(unit));
  }

  WireMessage& out() { return out_; }

 private:
  WireMessage out_;
  absl::flat_hash_map<std::string, uint64_t> strings_;
  std::map<Field, absl::flat_hash_map<std::string, uint64_t>> ids_;
};

class SampleWriter {
 public:
  SampleWriter(const v1::Profile& profile, Tables& tables)
      : profile_(profile), tables_(tables), stacks_(profile), ids_(profile.locations_size()) {
    AddMappings();
  }

  void Write(size_t first_column, size_t column_count) {
    struct Sum {
      double count = 0;
      uint64_t weight = 0;
    };
    const v1::Samples& samples = profile_.samples();
    std::map<std::pair<uint32_t, uint32_t>, Sum> sums;
    for (int i = 0; i < samples.stack_size(); ++i) {
      Sum& sum = sums[{stacks_.GroupOf(i), samples.context(i)}];
      sum.count += IsAllocation(profile_.header()) ? samples.objects(i) : 1;
      sum.weight += SampleWeight(profile_, i);
    }
    std::vector<WireMessage> labels;
    for (const v1::Context& context : profile_.contexts()) labels.push_back(Labels(context));
    std::vector<uint64_t> values(column_count);
    for (const auto& [key, sum] : sums) {
      values[first_column] = std::llround(sum.count);
      values[first_column + 1] = sum.weight;
      WireMessage sample;
      sample.Numbers(1, Stack(stacks_.groups()[key.first])).Numbers(2, values);
      tables_.out().Message(kSample, sample.Merge(labels[key.second]));
    }
  }

 private:
  // Every frame is named already. The flags keep viewers from looking for the files.
  uint64_t AddMapping(const v1::Mapping& mapping) {
    WireMessage entry;
    entry.Number(2, mapping.start()).Number(3, mapping.end()).Number(4, mapping.file_offset());
    entry.Number(5, tables_.String(mapping.path())).Number(6, tables_.String(mapping.build_id()));
    for (const uint32_t has_detail : {7, 8, 9, 10}) entry.Number(has_detail, 1);
    return tables_.Intern(kMapping, entry);
  }

  // Viewers take the first for the main program.
  void AddMappings() {
    std::vector<int> order(profile_.mappings_size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](int index) { return !MayBeProgram(profile_.mappings(index).path()); });
    mapping_ids_.resize(order.size());
    for (const int index : order) mapping_ids_[index] = AddMapping(profile_.mappings(index));
  }

  uint64_t MappingOf(const v1::Code& code) {
    if (code.has_mapping()) return mapping_ids_[code.mapping()];
    v1::Mapping elsewhere;
    elsewhere.set_end(UINT64_MAX);
    elsewhere.set_path("[generated]");
    return AddMapping(elsewhere);
  }

  WireMessage Line(uint32_t function_index, uint32_t file, uint32_t line) {
    const v1::Function& function = profile_.functions(function_index);
    const uint64_t name = tables_.String(function.name());
    // A line has no file of its own here, so a function appears once for each of its files.
    WireMessage entry;
    entry.Number(2, name);
    // pprof takes a name that equals its system name for C++, and cuts out all within <> and ().
    if (function.kind() == v1::Function::NATIVE) entry.Number(3, name);
    entry.Number(4, tables_.String(profile_.files(file != 0 ? file : function.file())));
    entry.Number(5, file == 0 || file == function.file() ? function.line() : 0);
    return WireMessage().Number(1, tables_.Intern(kFunction, entry)).Number(2, line);
  }

  uint64_t Location(uint32_t index) {
    if (ids_[index] != 0) return ids_[index];
    const v1::Location& location = profile_.locations(index);
    WireMessage entry;
    entry.Number(2, MappingOf(profile_.codes(location.code()))).Number(3, location.address());
    for (const v1::SourceFrame& frame : location.frames()) {
      entry.Message(4, Line(frame.function(), frame.file(), frame.line()));
    }
    return ids_[index] = tables_.Intern(kLocation, entry);
  }

  uint64_t TagLocation(uint32_t tag) {
    WireMessage entry;
    entry.Number(2, MappingOf({})).Message(4, Line(stacks_.FunctionOfTag(tag), 0, 0));
    return tables_.Intern(kLocation, entry);
  }

  // The leaf first.
  std::vector<uint64_t> Stack(const ShownStacks::Group& group) {
    std::vector<uint64_t> locations;
    if (group.exit_frame) locations.push_back(TagLocation(*group.exit_frame));
    for (uint32_t stack = group.stack; stack != 0; stack = stacks_.CallerOf(stack)) {
      locations.push_back(Location(stacks_.LocationOf(stack)));
    }
    if (group.truncated) locations.push_back(TagLocation(Tags::kTruncated));
    return locations;
  }

  WireMessage Labels(const v1::Context& context) {
    const v1::Thread& thread = profile_.threads(context.thread());
    const v1::Process& process = profile_.processes(thread.process());
    WireMessage labels;
    const auto add = [&](const char* key, const std::string& value) {
      if (value.empty()) return;
      const uint64_t name = tables_.String(key);
      labels.Message(3, WireMessage().Number(1, name).Number(2, tables_.String(value)));
    };
    add("vm_tag", context.vm_tag());
    add("vm_entry", context.vm_entry());
    add("user_tag", context.user_tag());
    add("task", context.task());
    add("class", context.class_name());
    add("thread", thread.name());
    add("process", process.name());
    add("pid", std::to_string(process.pid()));
    return labels;
  }

  const v1::Profile& profile_;
  Tables& tables_;
  const ShownStacks stacks_;
  // By location, and by mapping.
  std::vector<uint64_t> ids_;
  std::vector<uint64_t> mapping_ids_;
};

void WriteHeader(const v1::Header& header, Tables& tables) {
  const Columns columns = ColumnsOf(header);
  const bool is_allocation = IsAllocation(header);
  const WireMessage period_type =
      tables.ValueType(is_allocation ? "space" : columns.weight, columns.unit);
  const uint64_t default_type = tables.String(columns.weight);
  std::vector<uint64_t> comments;
  const std::string losses = DescribeLosses(header.losses(), header.allocations());
  if (!losses.empty()) comments.push_back(tables.String("Lost: " + losses));
  for (const std::string& note : header.notes()) comments.push_back(tables.String(Printable(note)));
  tables.out()
      .Number(kTimeNanos, header.start_ns() + header.wall_clock_offset_ns())
      .Number(kDurationNanos, header.end_ns() - std::min(header.start_ns(), header.end_ns()))
      .Message(kPeriodType, period_type)
      .Number(kPeriod, is_allocation ? header.allocations().interval_bytes() : header.period_ns())
      .Numbers(kComment, comments)
      .Number(kDefaultSampleType, default_type);
}

std::string Write(std::initializer_list<const v1::Profile*> profiles, const v1::Header& header) {
  Tables tables;
  size_t column = 0;
  for (const v1::Profile* profile : profiles) {
    const Columns columns = ColumnsOf(profile->header());
    tables.out().Message(kSampleType, tables.ValueType(columns.count, "count"));
    tables.out().Message(kSampleType, tables.ValueType(columns.weight, columns.unit));
    SampleWriter(*profile, tables).Write(column, 2 * profiles.size());
    column += 2;
  }
  WriteHeader(header, tables);
  return Gzip(tables.out().bytes());
}

}  // namespace

std::string ExportPprof(const v1::Profile& profile) { return Write({&profile}, profile.header()); }

std::string ExportPprofHeap(const v1::Profile& total, const v1::Profile& live,
                            v1::Allocations::View shown_first) {
  return Write({&total, &live}, (shown_first == v1::Allocations::LIVE ? live : total).header());
}

}  // namespace profd

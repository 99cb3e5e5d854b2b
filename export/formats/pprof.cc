#include "export/formats/pprof.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>
#include <libdeflate.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>

#include "base/text.h"
#include "export/frames/measure.h"
#include "export/report/summary.h"
#include "profile/query/filter.h"
#include "profile/view/shown_stacks.h"
#include "proto/pprof.pb.h"

namespace profd {
namespace {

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

// All of the output but its samples. Equal entries share an id, and ids count up from 1 without a
// gap, which Parca requires.
class Tables {
 public:
  Tables() { String(""); }

  int64_t String(const std::string& text) {
    const auto [known, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) out_.add_string_table(text);
    return known->second;
  }

  // These take an entry that lacks its id, and return the id.
  uint64_t Add(pprof::Mapping entry) { return Intern(entry, *out_.mutable_mapping()); }
  uint64_t Add(pprof::Location entry) { return Intern(entry, *out_.mutable_location()); }
  uint64_t Add(pprof::Function entry) { return Intern(entry, *out_.mutable_function()); }

  void SetType(const std::string& name, const std::string& unit, pprof::ValueType& type) {
    type.set_type(String(name));
    type.set_unit(String(unit));
  }

  pprof::Profile& out() { return out_; }

 private:
  template <typename Entry>
  uint64_t Intern(Entry& entry, google::protobuf::RepeatedPtrField<Entry>& table) {
    const auto [known, is_new] =
        ids_.try_emplace({&table, entry.SerializeAsString()}, table.size() + 1);
    entry.set_id(known->second);
    if (is_new) table.Add(std::move(entry));
    return known->second;
  }

  pprof::Profile out_;
  absl::flat_hash_map<std::string, int64_t> strings_;
  // By table and entry.
  absl::flat_hash_map<std::pair<const void*, std::string>, uint64_t> ids_;
};

class SampleWriter {
 public:
  SampleWriter(const v1::Profile& profile, Tables& tables)
      : profile_(profile), tables_(tables), stacks_(profile), ids_(profile.locations_size()) {
    AddMappings();
  }

  // Messages that follow one another parse as one, so each sample is serialized as soon as it is
  // made. Holding them all as messages would take ten times the memory.
  void Write(int first_column, int column_count, std::string& out) {
    const v1::Samples& samples = profile_.samples();
    std::map<std::pair<uint32_t, uint32_t>, Measure> sums;
    for (int i = 0; i < samples.stack_size(); ++i) {
      sums[{stacks_.GroupOf(i), samples.context(i)}] += MeasureOf(profile_, i);
    }
    std::vector<pprof::Profile> by_context(profile_.contexts_size());
    for (int i = 0; i < profile_.contexts_size(); ++i) {
      AddLabels(profile_.contexts(i), *by_context[i].add_sample());
    }
    for (const auto& [key, sum] : sums) {
      pprof::Sample& sample = *by_context[key.second].mutable_sample(0);
      SetStack(stacks_.groups()[key.first], sample);
      sample.mutable_value()->Resize(column_count, 0);
      sample.set_value(first_column,
                       IsAllocation(profile_.header()) ? std::llround(sum.objects) : sum.samples);
      sample.set_value(first_column + 1, sum.weight);
      by_context[key.second].AppendToString(&out);
    }
  }

 private:
  // Every frame is named already. The flags keep viewers from looking for the files.
  uint64_t AddMapping(const v1::Mapping& mapping) {
    pprof::Mapping entry;
    entry.set_memory_start(mapping.start());
    entry.set_memory_limit(mapping.end());
    entry.set_file_offset(mapping.file_offset());
    entry.set_filename(tables_.String(mapping.path()));
    entry.set_build_id(tables_.String(mapping.build_id()));
    entry.set_has_functions(true);
    entry.set_has_filenames(true);
    entry.set_has_line_numbers(true);
    entry.set_has_inline_frames(true);
    return tables_.Add(std::move(entry));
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

  // A line has no file of its own here, so a function appears once for each of its files.
  uint64_t Function(uint32_t index, uint32_t file) {
    const v1::Function& function = profile_.functions(index);
    pprof::Function entry;
    entry.set_name(tables_.String(function.name()));
    // pprof takes a name that equals its system name for C++, and cuts out all within <> and ().
    if (function.kind() == v1::Function::NATIVE) entry.set_system_name(entry.name());
    entry.set_filename(tables_.String(profile_.files(file != 0 ? file : function.file())));
    if (file == 0 || file == function.file()) entry.set_start_line(function.line());
    return tables_.Add(std::move(entry));
  }

  uint64_t Location(uint32_t index) {
    if (ids_[index] != 0) return ids_[index];
    const v1::Location& location = profile_.locations(index);
    pprof::Location entry;
    entry.set_mapping_id(MappingOf(profile_.codes(location.code())));
    entry.set_address(location.address());
    for (const v1::SourceFrame& frame : location.frames()) {
      pprof::Location::Line& line = *entry.add_line();
      line.set_function_id(Function(frame.function(), frame.file()));
      line.set_line(frame.line());
    }
    return ids_[index] = tables_.Add(std::move(entry));
  }

  uint64_t TagLocation(uint32_t tag) {
    uint64_t& id = tag_ids_[tag];
    if (id != 0) return id;
    pprof::Location entry;
    entry.set_mapping_id(MappingOf({}));
    entry.add_line()->set_function_id(Function(stacks_.FunctionOfTag(tag), 0));
    return id = tables_.Add(std::move(entry));
  }

  void SetStack(const ShownStacks::Group& group, pprof::Sample& sample) {
    sample.clear_location_id();
    if (group.exit_frame) sample.add_location_id(TagLocation(*group.exit_frame));
    for (uint32_t stack = group.stack; stack != 0; stack = stacks_.CallerOf(stack)) {
      sample.add_location_id(Location(stacks_.LocationOf(stack)));
    }
    if (group.truncated) sample.add_location_id(TagLocation(Tags::kTruncated));
  }

  void AddLabels(const v1::Context& context, pprof::Sample& sample) {
    const v1::Thread& thread = profile_.threads(context.thread());
    const v1::Process& process = profile_.processes(thread.process());
    const auto add = [&](const char* key, const std::string& value) {
      if (value.empty()) return;
      pprof::Sample::Label& label = *sample.add_label();
      label.set_key(tables_.String(key));
      label.set_str(tables_.String(value));
    };
    add("vm_tag", context.vm_tag());
    add("vm_entry", context.vm_entry());
    add("user_tag", context.user_tag());
    add("task", context.task());
    add("class", context.class_name());
    add("thread", thread.name());
    add("process", process.name());
    add("pid", std::to_string(process.pid()));
  }

  const v1::Profile& profile_;
  Tables& tables_;
  const ShownStacks stacks_;
  // By location, by mapping, and by tag.
  std::vector<uint64_t> ids_;
  std::vector<uint64_t> mapping_ids_;
  absl::flat_hash_map<uint32_t, uint64_t> tag_ids_;
};

uint64_t PeriodOf(const v1::Header& header) {
  if (IsAllocation(header)) return header.allocations().interval_bytes();
  return IsTime(header) ? header.period_ns() : MeanWeight(header);
}

void WriteHeader(const v1::Header& header, Tables& tables) {
  const v1::SampleType type = SampleTypeOf(header);
  pprof::Profile& out = tables.out();
  tables.SetType(IsAllocation(header) ? "space" : type.name(), type.unit(),
                 *out.mutable_period_type());
  out.set_period(PeriodOf(header));
  out.set_default_sample_type(tables.String(type.name()));
  out.set_time_nanos(header.start_ns() + header.wall_clock_offset_ns());
  out.set_duration_nanos(WindowNanos(header));
  const std::string losses = DescribeLosses(header.losses(), header.allocations());
  if (!losses.empty()) out.add_comment(tables.String("Lost: " + losses));
  for (const std::string& note : header.notes()) out.add_comment(tables.String(Printable(note)));
}

// Each profile fills two columns of values: its samples or objects, and their weight.
std::string Write(std::initializer_list<const v1::Profile*> profiles, const v1::Header& header) {
  Tables tables;
  std::string out;
  for (const v1::Profile* profile : profiles) {
    const int column = tables.out().sample_type_size();
    const v1::SampleType type = SampleTypeOf(profile->header());
    const std::string counted = IsAllocation(profile->header())
                                    ? absl::StrReplaceAll(type.name(), {{"_space", "_objects"}})
                                    : "samples";
    tables.SetType(counted, "count", *tables.out().add_sample_type());
    tables.SetType(type.name(), type.unit(), *tables.out().add_sample_type());
    SampleWriter(*profile, tables).Write(column, 2 * profiles.size(), out);
  }
  WriteHeader(header, tables);
  tables.out().AppendToString(&out);
  return Gzip(out);
}

}  // namespace

std::string ExportPprof(const v1::Profile& profile) { return Write({&profile}, profile.header()); }

std::string ExportPprofHeap(const v1::Profile& total, const v1::Profile& live,
                            v1::Allocations::View shown_first) {
  return Write({&total, &live}, (shown_first == v1::Allocations::LIVE ? live : total).header());
}

}  // namespace profd

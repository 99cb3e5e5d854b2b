#include "export/html/page_data.h"

#include <absl/strings/escaping.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <ranges>
#include <span>

#include "base/text.h"
#include "export/json_writer.h"
#include "export/short_name.h"
#include "profile/weight.h"

namespace profd {
namespace {

// Higher levels take several times as long to save a tenth.
constexpr int kCompressionLevel = 3;

std::string Deflate(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  // With room for the worst case, it can fail only for want of memory.
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(),
                kCompressionLevel) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

// What a narrow box shows. Empty if that is the name itself.
std::string BriefName(const Label& label) {
  if (label.is_tag() || label.kind == Label::Kind::kUnknown) return "";
  const std::string bare = BareName(Printable(label.name));
  return bare == label.name ? "" : bare;
}

class DataWriter {
 public:
  DataWriter(const FrameTree& tree, const v1::Profile& profile) : tree_(tree), profile_(profile) {}

  std::string Write(const ExportOptions& options, std::optional<Scale> scale) && {
    constexpr auto kTagOrders = std::to_array({"vm", "user", "vm-user", "user-vm", "none"});
    json_.Object([&] {
      json_.Key("unit").String(SampleTypeOf(profile_.header()).unit());
      json_.Key("isAllocation").Bool(IsAllocation(profile_.header()));
      json_.Key("hasSpans").Bool(HasWaits(profile_.header()));
      json_.Key("scale").String(!scale ? "" : scale == Scale::kShare ? "share" : "absolute");
      json_.Key("tags").String(kTagOrders[profile_.header().shape().tags()]);
      json_.Key("inverted").Bool(options.tree == ExportOptions::Tree::kExclusive);
      json_.Key("byCode").Bool(options.by == ExportOptions::By::kCode);
      Column("files", tree_.files, std::identity());
      json_.Key("labels").Object([&] { WriteLabels(); });
      json_.Key("frames").Object([&] { WriteFrames(); });
      json_.Key("nodes").Object([&] { WriteNodes(); });
      json_.Key("contexts").Object([&] { WriteContexts(); });
      json_.Key("groups").Object([&] { WriteGroups(/*with_measures=*/scale.has_value()); });
      if (!scale) json_.Key("samples").Object([&] { WriteSamples(); });
    });
    return std::move(json_).Finish();
  }

 private:
  template <typename Rows, typename Field>
  void Column(std::string_view key, const Rows& rows, Field field) {
    json_.Key(key).Array([&] {
      for (const auto& row : rows) Value(std::invoke(field, row));
    });
  }

  void Value(const std::string& text) { json_.String(Printable(text)); }
  void Value(double number) { json_.Real(number); }
  void Value(int64_t number) { json_.SignedNumber(number); }
  void Value(std::unsigned_integral auto number) { json_.Number(number); }

  void WriteLabels() {
    Column("name", tree_.labels, &Label::name);
    Column("brief", tree_.labels, BriefName);
    Column("where", tree_.labels, &Label::where);
    Column("path", tree_.labels, &Label::path);
    Column("line", tree_.labels, &Label::line);
    Column("kind", tree_.labels, [](const Label& it) { return static_cast<uint32_t>(it.kind); });
  }

  void WriteFrames() {
    Column("function", tree_.frames, &FrameTree::Frame::function);
    Column("code", tree_.frames, &FrameTree::Frame::code);
    Column("file", tree_.frames, &FrameTree::Frame::file);
    Column("line", tree_.frames, &FrameTree::Frame::line);
    Column("inlined", tree_.frames, &FrameTree::Frame::inlined);
  }

  void WriteNodes() {
    const auto nodes = std::views::iota(uint32_t{0}, tree_.node_count());
    Column("frame", nodes, [&](uint32_t it) { return it == 0 ? 0 : tree_.nodes.location(it - 1); });
    Column("back", nodes, [&](uint32_t it) { return it == 0 ? 0 : it - tree_.ParentOf(it); });
  }

  void WriteContexts() {
    using Context = FrameTree::Context;
    Column("side", tree_.contexts, &Context::side);
    Column("process", tree_.contexts, &Context::process);
    Column("thread", tree_.contexts, &Context::thread);
    Column("className", tree_.contexts, &Context::class_name);
    Column("vmTag", tree_.contexts, &Context::vm_tag);
    Column("vmEntry", tree_.contexts,
           [](const Context& it) { return it.vm_entry ? int64_t{*it.vm_entry} : -1; });
    Column("userTag", tree_.contexts, &Context::user_tag);
  }

  void WriteGroups(bool with_measures) {
    using Group = FrameTree::Group;
    Column("leaf", tree_.groups, &Group::leaf);
    Column("siteBack", tree_.groups, [](const Group& it) { return it.leaf - it.site; });
    Column("context", tree_.groups, &Group::context);
    const std::span measured(tree_.groups.data(), with_measures ? tree_.groups.size() : 0);
    Column("samples", measured, [](const Group& it) { return it.measure.samples; });
    Column("weight", measured, [](const Group& it) { return it.measure.weight; });
    Column("variance", measured, [](const Group& it) { return it.measure.variance; });
  }

  void WriteSamples() {
    const v1::Header& header = profile_.header();
    const v1::Samples& samples = profile_.samples();
    uint64_t start_ns = std::max(header.start_ns(), header.allocations().tracked_since_ns());
    uint64_t end_ns = std::max(header.end_ns(), start_ns);
    for (const uint64_t time : samples.time_ns()) {
      start_ns = std::min(start_ns, time);
      end_ns = std::max(end_ns, time);
    }
    json_.Key("startMicros").Number(start_ns / 1000);
    json_.Key("endMicros").Number(end_ns / 1000 + 1);
    auto previous = static_cast<int64_t>(start_ns / 1000);
    Column("gapMicros", samples.time_ns(), [&](uint64_t nanos) {
      const auto micros = static_cast<int64_t>(nanos / 1000);
      return micros - std::exchange(previous, micros);
    });
    Column("group", tree_.group_of_sample, std::identity());
    Column("weight", std::views::iota(0, samples.time_ns_size()),
           [&](int sample) { return SampleWeight(profile_, sample); });
    Column("objects", samples.objects(), std::identity());
  }

  const FrameTree& tree_;
  const v1::Profile& profile_;
  JsonWriter json_;
};

}  // namespace

std::string EncodePageData(const FrameTree& tree, const v1::Profile& profile,
                           const ExportOptions& options, std::optional<Scale> scale) {
  return absl::Base64Escape(Deflate(DataWriter(tree, profile).Write(options, scale)));
}

}  // namespace profd

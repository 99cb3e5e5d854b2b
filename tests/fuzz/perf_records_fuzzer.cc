// Writes the input to a perf ring, a piece at a time, and reads each record as every kind.

#include <sys/mman.h>

#include <array>
#include <bit>

#include "collector/perf/ring/ring.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

constexpr size_t kRingBytes = 1024;

class CountingSink final : public EventSink {
 public:
  void OnSample(const SampleEvent& sample) override {
    Touch(sample.state.stack);
    Touch(sample.kernel_stack);
    events += sample.has_state ? 1 : 0;
  }
  void OnMapping(const EventOrigin& /*origin*/, const MapsEntry& entry) override {
    Note(entry.path);
  }
  void OnFork(const EventOrigin& /*parent*/, const EventOrigin& /*child*/) override { ++events; }
  void OnExec(const EventOrigin& /*origin*/, std::string_view name) override { Note(name); }
  void OnThreadName(const EventOrigin& /*origin*/, std::string_view name) override { Note(name); }
  void OnThreadExit(const EventOrigin& /*origin*/) override { ++events; }
  void OnEventsMissed() override {}

  size_t events = 0;

 private:
  void Note(std::string_view name) {
    Require(name.find('\0') == std::string_view::npos);
    ++events;
  }
};

std::string Words(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

std::string RecordOf(uint32_t type, uint16_t misc, const std::string& body) {
  const std::string id = Words({uint64_t{8} << 32 | 7, /*time=*/1000, /*event=*/3});
  const perf_event_header header{type, misc,
                                 static_cast<uint16_t>(sizeof(header) + id.size() + body.size())};
  return Words({std::bit_cast<uint64_t>(header)}) +
         (type == PERF_RECORD_SAMPLE ? id + body : body + id);
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string name("/a/b.so\0", 8);
  const std::string sample = RecordOf(
      PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
      Words({/*period=*/1000, /*chain=*/3, PERF_CONTEXT_KERNEL, 1, 2, PERF_SAMPLE_REGS_ABI_64}) +
          Words(std::vector<uint64_t>(kRegisterCount, 5)) + Words({32, 1, 2, 3, 4, /*filled=*/24}));
  const std::string changes =
      RecordOf(PERF_RECORD_MMAP2, 0, Words({7, 0x1000, 0x2000, 0, 8, 99, 1, PROT_EXEC}) + name) +
      RecordOf(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, Words({7}) + name) +
      RecordOf(PERF_RECORD_FORK, 0, Words({9, 9, 1000})) +
      RecordOf(PERF_RECORD_EXIT, 0, Words({9, 9, 1000})) +
      RecordOf(PERF_RECORD_LOST, 0, Words({3, 12}));
  return {Pieces({sample}), Pieces({changes}), Pieces({sample + sample, changes, sample + sample})};
}

bool Fuzz(std::string_view input) {
  perf_event_mmap_page control{};
  std::vector<uint8_t> data(kRingBytes);
  PerfRingReader reader(&control, data);
  const std::array<PerfRingReader*, 1> rings = {&reader};
  CountingSink sink;
  while (!input.empty()) {
    // The kernel writes whole words, and never past the tail.
    const size_t room = kRingBytes - (control.data_head - control.data_tail);
    const std::string_view piece = TakePiece(input).substr(0, room);
    for (const char byte : piece.substr(0, piece.size() / 8 * 8)) {
      data[control.data_head++ % kRingBytes] = byte;
    }
    MergeRings(rings, MonoTime::max(), [&](size_t /*ring*/, const Record& record) {
      if (record.type() == PERF_RECORD_SAMPLE) sink.OnSample(record.ToSample());
      Touch(record.RawData());
      record.LostCount();
      record.DeliverProcessEvent(sink);
    });
    Require(control.data_tail <= control.data_head && reader.free_bytes() <= kRingBytes);
  }
  return sink.events > 0;
}

}  // namespace profd::testing

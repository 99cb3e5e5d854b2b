// Reads a jitdump in two parts, and then uses its lines and its unwind tables.

#include "symbolizer/jit/jitdump/jitdump.h"
#include "symbolizer/jit/jitdump/jitdump_writer.h"
#include "symbolizer/unwind/cfi/cfi.h"
#include "tests/fuzz/fuzzer.h"

namespace profd::testing {

std::vector<std::string> Seeds() {
  JitDumpWriter writer;
  std::string dump = writer.Header();
  dump += JitDumpWriter::Lines(0x1000, "/a.js", {{0, 1}, {8, 2}});
  dump += JitDumpWriter::Unwinding(JitDumpWriter::TableOfFixedFrame());
  dump += writer.Load(1, {0x1000, 0x100d}, "first");
  dump += writer.Load(2, {0x1040, 0x1060}, "second");
  return {dump + writer.Move(3, {0x1040, 0x1060}, 0x1080)};
}

bool Fuzz(std::string_view input) {
  const auto timeline = std::make_shared<CodeTimeline>();
  JitDumpReader reader(timeline, MonoTime());
  reader.Consume(0, input.substr(0, input.size() / 2));
  reader.Consume(0, input);
  for (VirtualAddress address = 0x1000; address < 0x1100; address += 8) {
    const Ownership owner = timeline->OwnerAt(address, Now());
    if (owner.code == nullptr || owner.code->details == nullptr) continue;
    const JitDetails& details = *owner.code->details;
    const uint64_t offset = address - owner.code->range.start;
    const JitDetails::Line* line = details.LineAt(offset);
    if (line != nullptr && line->file >= details.files.size()) abort();
    Cfi(details.eh_frame, {details.eh_frame_offset}).RowAt({offset});
  }
  return reader.counts().records > 0;
}

}  // namespace profd::testing

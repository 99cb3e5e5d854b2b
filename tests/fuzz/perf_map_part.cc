// A map must give the same lines whether it arrives at once or in two writes.

#include <sys/mman.h>

#include "base/io/file.h"
#include "symbolizer/jit/perf_map.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

std::pair<uint64_t, uint64_t> CountLines(std::string_view input, size_t first_part) {
  const TargetFile file{ScopedFd(memfd_create("map", MFD_CLOEXEC))};
  CodeTimeline timeline;
  PerfMapReader reader(Now());
  if (!WriteAll(file.fd(), input.substr(0, first_part)).ok()) abort();
  reader.Read(file, timeline);
  if (!WriteAll(file.fd(), input.substr(first_part)).ok()) abort();
  reader.Read(file, timeline, /*writer_gone=*/true);
  for (VirtualAddress address = 0x1000; address < 0x1100; address += 0x10) {
    const Ownership owner = timeline.OwnerAt(address, Now());
    if (owner.code != nullptr && !owner.code->range.Contains(address)) abort();
  }
  return {reader.lines(), reader.malformed_lines()};
}

std::vector<std::string> Seeds() {
  return {"1000 40 JS:*leaf /x/a.js:1:14\n1020 80 other\n1000 10 again\n",
          "0x0000000000001000 0x40 int A.mid(int)\r\n\n1040\t10\tpy::Cart.add:/x/a.py"};
}

bool Fuzz(std::string_view input) {
  const auto [lines, malformed] = CountLines(input, 0);
  if (CountLines(input, input.size() / 2) != std::pair(lines, malformed)) abort();
  return lines > malformed;
}

}  // namespace

Part PerfMapPart() { return {Seeds, Fuzz}; }

}  // namespace profd::testing

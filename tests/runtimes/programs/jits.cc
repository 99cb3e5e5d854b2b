// JITs that share a process. It says "ready", waits for a line, and then does as its argument says.
//   together   for ever runs one function from each of two jitdumps, a perf map and the SDK
//   replacing  runs functions for a moment each, overwrites each at once, and says "done"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <sstream>

#include "agent/sdk/profd.h"
#include "base/clock.h"
#include "symbolizer/jit/jitdump/jitdump_writer.h"

namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using profd::AddressRange;
using profd::testing::JitDumpWriter;

constexpr uint64_t kMemoryBytes = 4096;
constexpr uint64_t kSlotBytes = 64;

std::string CallerCode() {
  return "\x55\x48\x89\xe5"  // push rbp; mov rbp, rsp
         "\xff\xd7"          // call rdi
         "\x5d\xc3"s;        // pop rbp; ret
}

// It builds no frame.
std::string LeafCode() {
  return "\xb9\x00\x40\x00\x00"  // mov ecx, 16384
         "\xff\xc9\x75\xfc"      // dec ecx; jnz the dec
         "\xc3"s;                // ret
}

// It has a frame wherever the leaf has its loop.
std::string FramedCode() { return "\x55\x48\x89\xe5" + std::string(8, '\x90') + "\xc9\xc3"; }

class Memory {
 public:
  AddressRange Write(uint64_t slot, const std::string& code) {
    char* at = start_ + slot * kSlotBytes;
    std::ranges::copy(code, at);
    return {reinterpret_cast<uint64_t>(at), reinterpret_cast<uint64_t>(at) + code.size()};
  }

 private:
  char* const start_ =
      static_cast<char*>(mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

class File {
 public:
  explicit File(const std::string& path)
      : fd_(open(path.c_str(), O_CREAT | O_TRUNC | O_RDWR, 0600)) {}

  void Append(const std::string& bytes) const {
    if (write(fd_, bytes.data(), bytes.size()) < 0) abort();
  }

  void AppendLine(AddressRange code, const std::string& name) const {
    std::ostringstream line;
    line << std::hex << code.start << ' ' << code.size() << ' ' << name << '\n';
    Append(line.str());
  }

  void StartDump(const JitDumpWriter& writer) const {
    Append(writer.Header());
    if (mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd_, 0) == MAP_FAILED) abort();
  }

 private:
  const int fd_;
};

uint64_t Stamp() { return profd::ToNanos(profd::Now()); }

void Call(AddressRange caller, AddressRange leaf) {
  reinterpret_cast<void (*)(uint64_t)>(caller.start)(leaf.start);
}

[[noreturn]] void RunTogether(Memory& memory, const File& map, AddressRange caller) {
  const std::array leaves = {memory.Write(1, LeafCode()), memory.Write(2, LeafCode()),
                             memory.Write(3, LeafCode()), memory.Write(4, LeafCode())};
  const std::string pid = std::to_string(getpid());
  JitDumpWriter writer{.pid = static_cast<uint32_t>(getpid())};

  // As .NET does, this one writes both files, and abandons its dump in the middle of a record.
  const File abandoned("jit-" + pid + ".dump");
  abandoned.StartDump(writer);
  abandoned.Append(JitDumpWriter::Lines(leaves[0].start, "/src/both.toy", {{-48, 3}}));
  abandoned.Append(writer.Load(Stamp(), leaves[0], "in_both"));
  map.AppendLine(leaves[0], "$in_both");
  abandoned.Append(writer.Load(Stamp(), leaves[1], "in_map").substr(0, 60));
  map.AppendLine(leaves[1], "in_map");

  const File second("jit-" + pid + "-second.dump");
  second.StartDump(writer);
  second.Append(writer.Load(Stamp(), leaves[2], "in_second_dump"));
  profd_publish_code(reinterpret_cast<void*>(leaves[3].start), leaves[3].size(), "in_sdk",
                     PROFD_CODE_OPTIMIZED, nullptr, 0);
  std::cout << "published\n" << std::flush;
  while (true) {
    for (const AddressRange leaf : leaves) Call(caller, leaf);
  }
}

void RunReplacing(Memory& memory, const File& map, AddressRange caller) {
  for (uint64_t slot = 1; slot < kMemoryBytes / kSlotBytes; ++slot) {
    const AddressRange leaf = memory.Write(slot, LeafCode());
    map.AppendLine(leaf, "leaf");
    const profd::Duration end = profd::CpuTime() + std::chrono::milliseconds(8);
    while (profd::CpuTime() < end) Call(caller, leaf);
    map.AppendLine(memory.Write(slot, FramedCode()), "framed");
  }
  std::cout << "done\n" << std::flush;
  pause();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  Memory memory;
  const File map("/tmp/perf-" + std::to_string(getpid()) + ".map");
  const AddressRange caller = memory.Write(0, CallerCode());
  map.AppendLine(caller, "caller");
  std::cout << "ready\n" << std::flush;
  std::cin.get();
  if (argv[1] == "together"s) RunTogether(memory, map, caller);
  RunReplacing(memory, map, caller);
}

// A JIT that keeps no frame pointers, and writes a jitdump. The function `looper` never returns, so
// only its unwinding record tells where its caller is. It calls `old_leaf`, which on a line of
// input is replaced by `new_leaf` at the same address.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "base/clock.h"
#include "symbolizer/jit/jitdump/jitdump_writer.h"

namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using profd::testing::JitDumpWriter;

constexpr uint64_t kLeafOffset = 0x40;

std::string LooperCode() {
  return "\x48\x83\xec\x28"      // sub rsp, 40
         "\x31\xc0"              // xor eax, eax
         "\xe8\x35\x00\x00\x00"  // call the leaf
         "\xeb\xf9"s;            // jmp the call
}

std::string LeafCode() {
  return "\xb9\x00\x10\x00\x00"  // mov ecx, 4096
         "\xff\xc9"              // dec ecx
         "\x75\xfc"              // jnz the dec
         "\xc3"s;                // ret
}

uint64_t Stamp(const std::string& clock) {
  if (clock == "zeros") return 0;
  return clock == "cycles" ? __rdtsc() : profd::ToNanos(profd::Now());
}

}  // namespace

extern "C" [[gnu::noinline]] void EnterGenerated(void (*code)()) {
  code();
  asm volatile("");
}

int main(int /*argc*/, char** argv) {
  const std::string clock = argv[1];
  JitDumpWriter writer{.pid = static_cast<uint32_t>(getpid())};
  const std::string path = "jit-" + std::to_string(getpid()) + ".dump";
  const int dump = open(path.c_str(), O_CREAT | O_RDWR | O_APPEND, 0600);
  const auto publish = [&](const std::string& bytes) {
    if (write(dump, bytes.data(), bytes.size()) < 0) abort();
  };
  publish(writer.Header(/*claims_cycle_counter=*/clock == "cycles" || clock == "mislabelled"));
  if (mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED) return 1;
  auto* memory = static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::ranges::copy(LooperCode(), memory);
  std::ranges::copy(LeafCode(), memory + kLeafOffset);
  const auto start = reinterpret_cast<uint64_t>(memory);
  const profd::AddressRange leaf = {start + kLeafOffset, start + kLeafOffset + LeafCode().size()};

  std::string line;
  std::cout << "ready\n" << std::flush;
  std::getline(std::cin, line);
  publish(JitDumpWriter::Unwinding(JitDumpWriter::TableOfFixedFrame()));
  publish(writer.Load(Stamp(clock), {start, start + LooperCode().size()}, "looper"));
  publish(JitDumpWriter::Lines(leaf.start, "/src/leaf.toy", {{0, 10}, {5, 11}, {9, 12}}));
  publish(writer.Load(Stamp(clock), leaf, "old_leaf"));
  std::thread(EnterGenerated, reinterpret_cast<void (*)()>(memory)).detach();

  std::getline(std::cin, line);
  const std::string record = writer.Load(Stamp(clock), leaf, "new_leaf");
  publish(record.substr(0, record.size() / 2));
  std::cout << "replaced at " << profd::ToNanos(profd::Now()) << '\n' << std::flush;
  std::getline(std::cin, line);
  publish(record.substr(record.size() / 2));
  std::cout << "published\n" << std::flush;
  pause();
}

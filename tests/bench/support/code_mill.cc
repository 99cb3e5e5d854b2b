// A JIT whose functions are small loops. Once told to, it generates REGIONS of them, publishes each
// in a perf map or a jitdump, and runs each once. With "again" it then rewrites them in turn for
// ever, at a tenth of a core.
//
// usage: code_mill map|dump REGIONS [again]    a jitdump goes to the current directory

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>

#include "symbolizer/jit/jitdump/jitdump_writer.h"

namespace profd::testing {
namespace {

constexpr size_t kRegionBytes = 32;
constexpr size_t kTurnsAt = 5;
constexpr auto kLoop = std::to_array<uint8_t>({
    0x55,  // push rbp
    0x48,
    0x89,
    0xe5,  // mov rbp, rsp
    0xb9,
    0x00,
    0x00,
    0x00,
    0x00,  // mov ecx, turns
    0xff,
    0xc9,  // dec ecx
    0x75,
    0xfc,  // jnz the dec
    0x5d,  // pop rbp
    0xc3,  // ret
});

class Mill {
 public:
  Mill(bool dumps, size_t regions)
      : dumps_(dumps),
        code_(static_cast<uint8_t*>(mmap(nullptr, regions * kRegionBytes,
                                         PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    const std::string pid = std::to_string(getpid());
    file_ =
        std::fopen((dumps ? "jit-" + pid + ".dump" : "/tmp/perf-" + pid + ".map").c_str(), "w+");
    if (file_ == nullptr || code_ == MAP_FAILED) std::abort();
    if (!dumps) return;
    Write(writer_.Header());
    Flush();
    // This announces it.
    if (mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file_), 0) == MAP_FAILED) {
      std::abort();
    }
  }

  void Generate(size_t region, uint32_t turns) {
    uint8_t* start = code_ + region * kRegionBytes;
    std::memcpy(start, kLoop.data(), kLoop.size());
    std::memcpy(start + kTurnsAt, &turns, sizeof(turns));
    const auto address = reinterpret_cast<uintptr_t>(start);
    const std::string name = "Module.generated_function_" + std::to_string(++functions_);
    if (dumps_) return Write(writer_.Load(ToNanos(Now()), {address, address + kRegionBytes}, name));
    std::fprintf(file_, "%lx %zx %s\n", address, kRegionBytes, name.c_str());
  }

  void Flush() { std::fflush(file_); }
  void Run(size_t region) { reinterpret_cast<void (*)()>(code_ + region * kRegionBytes)(); }

 private:
  void Write(const std::string& bytes) { std::fwrite(bytes.data(), 1, bytes.size(), file_); }

  const bool dumps_;
  uint8_t* const code_;
  FILE* file_ = nullptr;
  JitDumpWriter writer_{.pid = static_cast<uint32_t>(getpid())};
  uint64_t functions_ = 0;
};

void Say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

void Work(bool dumps, size_t regions, bool again) {
  constexpr uint32_t kFewTurns = 5000;
  constexpr uint32_t kManyTurns = 2'000'000;
  Mill mill(dumps, regions);
  Say("ready");
  std::getchar();
  for (size_t region = 0; region < regions; ++region) mill.Generate(region, kFewTurns);
  mill.Flush();
  for (size_t region = 0; region < regions; ++region) mill.Run(region);
  Say("done");
  if (!again) pause();
  for (size_t region = 0;; region = (region + 1) % regions) {
    const MonoTime start = Now();
    mill.Generate(region, kManyTurns);
    mill.Flush();
    mill.Run(region);
    std::this_thread::sleep_for(9 * (Now() - start));
  }
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  profd::testing::Work(std::string(argv[1]) == "dump", std::strtoull(argv[2], nullptr, 10),
                       argc > 3);
}

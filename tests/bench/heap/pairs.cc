// For each line "THREADS" on stdin, prints the CPU time of one malloc and free pair in nanoseconds.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

namespace {

double ThreadNanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// Blocks of 16 to 512 bytes, of which 256 are live at a time.
double TimePairs(int pairs) {
  void* volatile live[256] = {};
  const double start = ThreadNanoseconds();
  for (int i = 0; i < pairs; ++i) {
    std::free(live[i % 256]);
    live[i % 256] = std::malloc(16 + i % 32 * 16);
  }
  const double each = (ThreadNanoseconds() - start) / pairs;
  for (void* block : live) std::free(block);
  return each;
}

}  // namespace

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::puts("ready");
  char line[32];
  for (int round = 0; std::fgets(line, sizeof(line), stdin) != nullptr && line[0] != '0'; ++round) {
    std::vector<double> times(std::strtol(line, nullptr, 10));
    {
      std::vector<std::jthread> threads;
      threads.reserve(times.size());
      for (double& time : times) threads.emplace_back([&time] { time = TimePairs(3'000'000); });
    }
    std::printf("round %d: %f\n", round, std::ranges::max(times));
  }
}

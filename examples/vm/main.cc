// A small virtual machine that shows how a runtime uses the SDK.

#include <getopt.h>
#include <signal.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <thread>
#include <vector>

#include "examples/vm/isolate.h"
#include "examples/vm/syntax.h"

namespace profd::vm {
namespace {

constexpr char kUsage[] = R"(usage: vm [--rounds N] [--threads N] [--truth FILE] [--pause] PROGRAM

Runs the program's requests in turn, and prints the result of the last round.
  --rounds N    stop after N rounds; by default, at SIGINT or SIGTERM
  --threads N   run N copies of the program
  --truth FILE  log every tag, the life of all code and the totals of each class
  --pause       once ready, wait for a line on standard input; once done, for its end
)";

struct Options {
  const char* file = nullptr;
  uint64_t rounds = UINT64_MAX;
  int threads = 1;
  const char* truth = nullptr;
  bool pause = false;
};

std::atomic<bool> stopping;

std::optional<Options> ParseOptions(int argc, char** argv) {
  constexpr option kOptions[] = {{"rounds", required_argument, nullptr, 'r'},
                                 {"threads", required_argument, nullptr, 't'},
                                 {"truth", required_argument, nullptr, 'l'},
                                 {"pause", no_argument, nullptr, 'p'},
                                 {}};
  Options options;
  for (int flag; (flag = getopt_long(argc, argv, "", kOptions, nullptr)) != -1;) {
    if (flag == 'r') options.rounds = std::strtoull(optarg, nullptr, 10);
    if (flag == 't') options.threads = std::strtol(optarg, nullptr, 10);
    if (flag == 'l') options.truth = optarg;
    if (flag == 'p') options.pause = true;
    if (flag == '?') return std::nullopt;
  }
  if (optind + 1 != argc || options.rounds == 0 || options.threads < 1) return std::nullopt;
  options.file = argv[optind];
  return options;
}

void RunIsolate(const Options& options, const std::vector<Node>& program, std::FILE* log,
                bool is_first) {
  Isolate isolate(program, options.file, log);
  if (is_first) std::puts("ready");
  if (is_first && options.pause) std::getchar();
  Value result = 0;
  for (uint64_t i = 0; i < options.rounds && !stopping; ++i) result = isolate.RunRound();
  std::printf("result %ld\n", result);
}

int Run(const Options& options) {
  std::ifstream source(options.file);
  std::FILE* log = source && options.truth != nullptr ? std::fopen(options.truth, "we") : nullptr;
  if (!source || (options.truth != nullptr && log == nullptr)) {
    std::perror(source ? options.truth : options.file);
    return 1;
  }
  const std::vector<Node> program = Parse(std::string(std::istreambuf_iterator(source), {}));
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int number : {SIGINT, SIGTERM}) signal(number, [](int) { stopping = true; });

  std::vector<std::thread> others;
  others.reserve(options.threads - 1);
  for (int i = 1; i < options.threads; ++i) {
    others.emplace_back([&] { RunIsolate(options, program, log, false); });
  }
  RunIsolate(options, program, log, true);
  for (std::thread& thread : others) thread.join();
  if (log != nullptr && std::fclose(log) != 0) return 1;
  if (!options.pause) return 0;
  std::puts("done");
  while (std::getchar() != EOF) continue;
  return 0;
}

}  // namespace
}  // namespace profd::vm

int main(int argc, char** argv) {
  if (const auto options = profd::vm::ParseOptions(argc, argv)) return profd::vm::Run(*options);
  std::fputs(profd::vm::kUsage, stderr);
  return 2;
}

#include <cstdlib>
#include <fstream>

#include "tests/fuzz/fuzzer.h"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* corpus = getenv("PROFD_FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : profd::testing::Seeds()) {
    std::ofstream(corpus + ("/seed-" + std::to_string(++number))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  profd::testing::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}

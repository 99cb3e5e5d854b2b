// Reads commands such as "leak 100 4096" from stdin and prints "done N" after the Nth. It allocates
// only when told to, so the truth is known. Arguments are commands to run before it is "ready".

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/heap/target.h"

namespace profd::target {

void Say(const char* format, ...) {
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(line, sizeof(line) - 1, format, arguments);
  va_end(arguments);
  line[length] = '\n';
  if (write(STDOUT_FILENO, line, length + 1) < 0) _exit(3);
}

void Require(bool condition, const char* what) {
  if (condition) return;
  Say("wrong: %s", what);
  _exit(2);
}

namespace {

void Run(char* line) {
  char* rest = line + std::strcspn(line, " ");
  Command command{{line, rest}};
  for (uint64_t& number : command.numbers) number = std::strtoull(rest, &rest, 10);
  if (command.word == "exit") _exit(0);
  Require(RunAllocationCommand(command) || RunHazardCommand(command) || RunSeccompCommand(command),
          "unknown command");
}

bool ReadLine(char (&line)[128]) {
  for (char& each : line) {
    if (read(STDIN_FILENO, &each, 1) != 1) return false;
    if (each != '\n') continue;
    each = '\0';
    return true;
  }
  return false;
}

}  // namespace
}  // namespace profd::target

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) profd::target::Run(argv[i]);
  profd::target::Say("ready");
  char line[128];
  for (int count = 1; profd::target::ReadLine(line); ++count) {
    profd::target::Run(line);
    profd::target::Say("done %d.", count);
  }
}

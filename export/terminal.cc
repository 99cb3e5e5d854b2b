#include "export/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace profd {
namespace {

std::string_view Environment(const char* name) {
  const char* value = getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool TakesEscapes(int fd) { return isatty(fd) == 1 && Environment("TERM") != "dumb"; }

ExportOptions OptionsForTerminal(int fd, ExportOptions options) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) options.width = size.ws_col;
  const std::string_view text = Environment("COLUMNS");
  uint16_t columns = 0;
  std::from_chars(text.begin(), text.end(), columns);
  if (columns > 0) options.width = columns;
  options.colour = TakesEscapes(fd) && Environment("NO_COLOR").empty();
  return options;
}

}  // namespace profd

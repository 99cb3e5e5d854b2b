#pragma once

#include <termios.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace profd {

// Takes over a terminal: its alternate screen, and keys without echo or waiting for a line. It
// leaves the terminal as it found it. Ctrl-C and Ctrl-Z still send their signals.
class FullScreen {
 public:
  // `in` need not be a terminal.
  FullScreen(int in, int out);
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen();

  struct Size {
    size_t columns = 80;
    size_t rows = 24;
  };
  Size size() const;

  // Replaces what it shows. The terminal cuts lines that are too long.
  void Draw(const std::vector<std::string>& lines) const;

 private:
  int in_;
  int out_;
  std::optional<termios> saved_;
};

}  // namespace profd

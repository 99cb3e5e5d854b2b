#include "cli/top/full_screen.h"

#include <sys/ioctl.h>

#include <string_view>

#include "base/io/file.h"

namespace profd {
namespace {

// The alternate screen, the cursor, and wrapping at the right edge.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";
// A terminal that knows these shows all between them at once, and others ignore them.
constexpr std::string_view kBeginUpdate = "\x1b[?2026h";
constexpr std::string_view kEndUpdate = "\x1b[?2026l";

}  // namespace

FullScreen::FullScreen(int in, int out) : in_(in), out_(out) {
  if (termios modes{}; tcgetattr(in, &modes) == 0) {
    saved_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(in, TCSANOW, &modes);
  }
  WriteAll(out, kEnter).IgnoreError();
}

FullScreen::~FullScreen() {
  WriteAll(out_, kLeave).IgnoreError();
  if (saved_) tcsetattr(in_, TCSANOW, &*saved_);
}

FullScreen::Size FullScreen::size() const {
  winsize size{};
  if (ioctl(out_, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

void FullScreen::Draw(const std::vector<std::string>& lines) const {
  std::string text(kBeginUpdate);
  for (size_t row = 0; row < lines.size(); ++row) {
    text += "\x1b[" + std::to_string(row + 1) + "H\x1b[2K" + lines[row];
  }
  WriteAll(out_, text.append(kEndUpdate)).IgnoreError();
}

}  // namespace profd

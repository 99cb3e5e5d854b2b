// `profctl top` in a real terminal, started from a shell with job control.

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/io/file.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Top : public ProfdTest {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    SKIP_UNLESS(RunToEnd({"tmux", "-V"}).status == 0,
                "needs tmux: run `tools/install-packages test`");
    spawn_options_.environment.insert(spawn_options_.environment.end(),
                                      {"LC_ALL=C.UTF-8", "TMUX="});
    daemon_ = &StartDaemon();
    Spawn({"tmux", "-D", "-f", "/dev/null", "-S", tmux_socket_});
    WaitUntil("tmux", [&] { return access(tmux_socket_.c_str(), F_OK) == 0; });
    Tmux({"new-session", "-d", "-x", "100", "-y", "24", "env", "PS1=prompt> ", "dash", "-i"});
    AwaitScreen(HasSubstr("prompt>"));
    modes_ = Modes();
  }

  // It runs until the test ends.
  void AttachService() {
    const Subprocess& service = Spawn({Install("tests/programs/service"), "9e6", "0", "9e6"});
    Ctl({"attach", PidOf(service)});
  }

  std::string Tmux(const Argv& arguments) {
    return OutputOf(Argv{"tmux", "-S", tmux_socket_} + arguments, spawn_options_);
  }

  void Send(const Argv& keys) { Tmux(Argv{"send-keys"} + keys); }

  void StartTop() {
    const std::string top = absl::StrJoin(Profctl({"top", "--interval=100ms"}), " ");
    Send({"clear; echo earlier-output; sh -c 'echo $$ > top.pid; exec " + top + "'", "Enter"});
    AwaitScreen(HasSubstr("q quit"));
  }

  void AwaitScreen(const ::testing::Matcher<std::string>& matcher) {
    std::string screen;
    try {
      WaitUntil("the screen",
                [&] { return matcher.Matches(screen = Tmux({"capture-pane", "-p"})); });
    } catch (const std::runtime_error&) {
      EXPECT_THAT(screen, matcher);
      throw;
    }
  }

  // All that a program can leave wrong.
  std::string Modes() {
    std::string device = Tmux({"display-message", "-p", "#{pane_tty}"});
    device.pop_back();
    return OutputOf({"stty", "-g", "-F", device}) +
           Tmux({"display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"});
  }

  void ExpectRestoredWithStatus(int status) {
    AwaitScreen(AllOf(HasSubstr("earlier-output"), HasSubstr("prompt>"), Not(HasSubstr("q quit"))));
    EXPECT_EQ(Modes(), modes_);
    Send({"echo status $?.", "Enter"});
    AwaitScreen(HasSubstr("status " + std::to_string(status) + "."));
  }

  Subprocess* daemon_ = nullptr;

 private:
  std::string tmux_socket_ = scratch_.PathOf("tmux");
  std::string modes_;
};

TEST_F(Top, FollowsTheDaemonByFunctionTagAndThread) {
  StartTop();
  AwaitScreen(ContainsRegex("Samples +none"));
  AttachService();
  AwaitScreen(AllOf(ContainsRegex("% .* parse"), ContainsRegex("% .* build_index")));
  Send({"t"});
  AwaitScreen(ContainsRegex("VM tag\n.*% .* Native"));
  Send({"h"});
  AwaitScreen(AllOf(ContainsRegex("% .* indexer .tid"), ContainsRegex("% .* service .tid")));
  Send({"f", "Down", "Enter"});
  AwaitScreen(HasSubstr("Callers of"));
  Send({"q"});
  ExpectRestoredWithStatus(0);
}

// While it is paused, only the resize can cause the drawing.
TEST_F(Top, SurvivesResizes) {
  AttachService();
  StartTop();
  AwaitScreen(HasSubstr("parse"));
  Send({"Space"});
  daemon_->Signal(SIGSTOP);
  for (const auto& [columns, rows] : {std::pair{50, 10}, {12, 2}, {160, 40}}) {
    Tmux({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)});
    AwaitScreen(
        ContainsRegex("^CPU profile([^\n]*\n){" + std::to_string(rows - 1) + "}q quit[^\n]*\n$"));
  }
  AwaitScreen(AllOf(HasSubstr("parse"), HasSubstr("c code")));
  daemon_->Signal(SIGCONT);
}

TEST_F(Top, RestoresTheTerminalHoweverItEnds) {
  StartTop();
  Send({"C-c"});
  ExpectRestoredWithStatus(0);

  StartTop();
  kill(std::stoi(ReadFile(scratch_.PathOf("top.pid")).value()), SIGTERM);
  ExpectRestoredWithStatus(128 + SIGTERM);

  StartTop();
  Send({"C-z"});
  ExpectRestoredWithStatus(128 + SIGTSTP);
  Send({"fg", "Enter"});
  AwaitScreen(HasSubstr("q quit"));

  daemon_->Signal(SIGKILL);
  ExpectRestoredWithStatus(1);
  AwaitScreen(HasSubstr("profctl: the daemon"));
}

TEST_F(Top, PrintsPlainTablesIntoAPipe) {
  AttachService();
  AwaitSamples(100);
  const std::string tables = Ctl({"top", "--by=thread", "--count=2", "--interval=100ms"});
  EXPECT_THAT(tables,
              AllOf(ContainsRegex("^(CPU profile.*indexer.*){2}$"), Not(HasSubstr("\x1b"))));
  const std::string top = absl::StrJoin(Profctl({"top", "--interval=100ms"}), " ");
  const Outcome piped = RunToEnd({"bash", "-o", "pipefail", "-c", top + " | head -n 1"});
  EXPECT_EQ(piped.status, 0) << piped.err;
}

}  // namespace
}  // namespace profd::testing

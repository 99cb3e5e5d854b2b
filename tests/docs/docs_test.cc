// The manual is true of the programs: its commands run, its links lead somewhere, and the messages
// that it quotes exist.

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <re2/re2.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <set>

#include "base/io/file.h"
#include "tests/docs/page.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;

constexpr const char* kFlag = R"((?:^|[\s`,\[])(--[a-z][a-z-]*))";

TEST(ManualTest, EveryLinkLeadsSomewhereAndEveryPageIsListed) {
  std::set<fs::path> listed = {"README.md"};
  const std::vector<ManualPage> pages = ManualPage::All();
  for (const ManualPage& page : pages) {
    for (const std::string& link : FindAll(page.prose, R"(\]\(([^)\s]+)\))")) {
      if (link.starts_with("https://")) continue;
      SCOPED_TRACE(page.path.string() + " links to " + link);
      const std::pair<std::string, std::string> parts = absl::StrSplit(link, '#');
      const auto& [file, anchor] = parts;
      const fs::path path =
          file.empty() ? page.path : (page.path.parent_path() / file).lexically_normal();
      if (page.path == "README.md") listed.insert(path);
      if (!fs::exists(SourceRoot() / path)) {
        ADD_FAILURE() << "there is no such file";
      } else if (!anchor.empty()) {
        EXPECT_THAT(ManualPage::Read(path).anchors, Contains(anchor));
      }
    }
  }
  for (const ManualPage& page : pages) EXPECT_TRUE(listed.contains(page.path)) << page.path;
}

TEST(ManualTest, EveryMessageThatTroubleshootingQuotesIsInTheSource) {
  std::string source;
  for (const char* layer : {"base", "cli", "collector", "daemon", "engine", "runtimes", "export",
                            "profile", "symbolizer"}) {
    for (const auto& entry : fs::recursive_directory_iterator(SourceRoot() / layer)) {
      const fs::path& file = entry.path();
      const bool is_code = file.extension() == ".cc" || file.extension() == ".h";
      if (is_code && !file.stem().string().ends_with("_test")) source += ReadFile(file).value();
    }
  }
  RE2::GlobalReplace(&source, R"("\s+")", "");
  const std::string prose = ManualPage::Read("docs/troubleshooting.md").prose;
  const std::string errors = FindAll(prose, "(?s)\n## Errors\n(.*?)\n## ").at(0);
  const std::vector<std::string> cells = FindAll(errors, R"((?m)^\| (`.*?) \|)");
  EXPECT_GT(cells.size(), 30);
  for (const std::string& message : FindAll(absl::StrJoin(cells, " "), "`(.*?)`")) {
    for (const std::string& part : std::vector<std::string>(absl::StrSplit(message, "…"))) {
      EXPECT_NE(source.find(part), std::string::npos) << message;
    }
  }
}

class CommandsTest : public ProfdTest {
 protected:
  // `command` is "profd", "profctl", or "profctl NAME".
  const std::vector<std::string>& FlagsOf(const std::string& command) {
    std::vector<std::string>& flags = flags_[command];
    if (!flags.empty()) return flags;
    Argv words = absl::StrSplit(command, ' ');
    words[0] = words[0] == "profd" ? "daemon/profd" : "cli/profctl";
    flags = FindAll(OutputOf(words + Argv{"--help"}), kFlag);
    if (words.size() > 1) flags = flags + FlagsOf("profctl");
    return flags;
  }

  void CheckFlags(const std::string& line) {
    std::string command;
    std::string rest;
    if (!RE2::PartialMatch(line, "^(?:sudo (?:[A-Z_]+=\\S+ )*)?(profd|profctl(?: [a-z]+)?)( .*|$)",
                           &command, &rest)) {
      return;
    }
    const std::vector<std::string>& known = FlagsOf(command);
    for (const std::string& flag : FindAll(rest.substr(0, rest.find(" -- ")), kFlag)) {
      EXPECT_THAT(known, Contains(flag)) << line;
    }
  }

  // Returns the directory with all that the commands name.
  std::string InstallFiles() {
    for (const auto& [path, name] : std::vector<std::pair<std::string, std::string>>{
             {"tests/docs/server", "server"},
             {"tests/docs/server", "benchmark"},
             {"tests/docs/server", "shop"},
             {"examples/vm/vm", "bazel-bin/examples/vm/vm"},
             {"examples/vm/shop.vm", "examples/vm/shop.vm"}}) {
      Install(path, "files/" + name);
    }
    scratch_.Write("files/Makefile", "all:\n\t./server\n");
    scratch_.Write("files/server.js",
                   "function handle() { return Date.now(); }\nfor (;;) handle();\n");
    scratch_.Write("files/server.py",
                   "def handle():\n  sum(range(999))\nwhile True:\n  handle()\n");
    scratch_.Write("files/server.dart",
                   "@pragma('vm:never-inline') handle() => List.filled(9, Object());\n"
                   "main() { while (true) handle(); }\n");
    scratch_.Write("Server.java",
                   "class Server { static volatile int n;\n"
                   "  static void handle() { for (int i = 0; i < 9999; i++) n++; }\n"
                   "  public static void main(String[] a) { for (;;) handle(); } }\n");
    OutputOf({"sh", "-c", "javac Server.java && jar cfe files/server.jar Server Server.class"},
             spawn_options_);
    Install("daemon/profd", "path/profd");
    Install("cli/profctl", "path/profctl");
    return scratch_.PathOf("files");
  }

  // Starts a page's commands, in one shell. Null if it has none.
  Subprocess* StartPage(const ManualPage& page, const std::string& files) {
    std::string script;
    for (const auto& block : page.blocks) script += ScriptFor(block);
    if (script.empty()) return nullptr;
    const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
    const std::string path = scratch_.PathOf("path") + ":" +
                             (runtimes != nullptr ? std::string(runtimes) + "/bin:" : "") +
                             "/usr/bin:/bin";
    const std::string whole = ReadFile("tests/docs/prelude.sh").value() + script;
    return &Spawn({"env", "PATH=" + path, "FILES=" + files, "timeout", "--foreground", "200",
                   "bash", "-c", "cd \"$(mktemp -d -p \"$PWD\")\"\n" + whole});
  }

  // Runs them side by side, since they mostly wait.
  void RunPages(const std::vector<ManualPage>& pages, const std::string& files) {
    // Something that the page's profiles must show.
    const std::map<fs::path, std::string> findings = {
        {"docs/hot-spot.md", "EditDistance"}, {"docs/heap.md", "remember"},
        {"docs/waits.md", "await_request"},   {"docs/sdk.md", "Pair"},
        {"docs/fleet.md", "EditDistance"},    {"docs/runtimes/python.md", "handle"}};
    std::map<fs::path, Subprocess*> shells;
    for (const ManualPage& page : pages) {
      if (Subprocess* shell = StartPage(page, files)) shells[page.path] = shell;
    }
    EXPECT_GE(shells.size(), 4);
    for (const auto& [path, shell] : shells) {
      const Outcome outcome = shell->Wait();
      EXPECT_EQ(outcome.status, 0) << path << "\n" << outcome.err;
      if (!findings.contains(path)) continue;
      EXPECT_THAT(outcome.out, HasSubstr(findings.at(path))) << path;
    }
  }

 private:
  static std::string ScriptFor(const std::vector<ManualPage::Command>& block) {
    std::string script;
    for (const auto& [shown, excuse] : block) {
      if (!excuse.empty()) continue;
      // These run as root, so nothing unforeseen may.
      const bool is_known = RE2::PartialMatch(
          shown, "^(sudo )?(profd|profctl|node|java|python3|dart|objcopy|go tool pprof)( |$)");
      std::string line = shown;
      RE2::Replace(&line, "'http://127.0.0.1:7070", "-top \"$http\"'");
      if (!is_known || line.find("://") != std::string::npos) {
        ADD_FAILURE() << "put <!-- not run: REASON --> above the block with: " << shown;
        continue;
      }
      RE2::GlobalReplace(&line, R"(\b1234\b)", "$server");
      // Two seconds stand for any length.
      RE2::GlobalReplace(&line, R"((--duration |seconds=)\d+)", "\\12");
      RE2::Replace(&line, R"(--from [\d:]+ --to [\d:]+)",
                   "--from $(date -d -5min +%FT%T) --to $(date +%FT%T)");
      RE2::Replace(&line, "^profctl top", "\\0 --count 1");
      if (line.starts_with("profctl diff")) script += "need_saved_profiles\n";
      script += "echo '$' '" + absl::StrJoin(absl::StrSplit(shown, '\''), "") + "' >&2\n";
      script += line + (line.ends_with('&') ? " note_started\n" : "\n");
      if (RE2::PartialMatch(line, "^(sudo )?profd .*&$")) script += "await_samples\n";
    }
    if (script.find("note_started") != std::string::npos) return "stop_started\n" + script;
    const bool uses_daemon = RE2::PartialMatch(script, "(?m)^(sudo )?(profctl|go) ");
    return (uses_daemon ? "need_daemon\n" : "") + script;
  }

  std::map<std::string, std::vector<std::string>> flags_;
};

TEST_F(CommandsTest, EveryFlagThatIsShownExists) {
  for (const ManualPage& page : ManualPage::All()) {
    SCOPED_TRACE(page.path);
    for (const auto& block : page.blocks) {
      for (const ManualPage::Command& command : block) CheckFlags(command.text);
    }
    for (const std::string& code : FindAll(page.prose, "`([^`]*)`")) CheckFlags(code);
    for (const std::string& key : page.settings) CheckFlags("profd --" + key);
  }
}

TEST_F(CommandsTest, EveryFlagAndCommandIsInTheReference) {
  const std::string reference = ManualPage::Read("docs/commands.md").prose;
  const Argv documented = FindAll(reference, kFlag) + Argv{"--help", "--version"};
  Argv commands = {"profd", "profctl"};
  const std::string help = OutputOf({"cli/profctl", "--help"});
  for (const std::string& name :
       FindAll(FindAll(help, "(?s)\nCommands:\n(.*?)\n\n").at(0), "(?m)^  ([a-z]+) ")) {
    EXPECT_THAT(reference, HasSubstr("`" + name));
    commands.push_back("profctl " + name);
  }
  for (const std::string& command : commands) {
    for (const std::string& flag : FlagsOf(command)) {
      EXPECT_NE(std::ranges::count(documented, flag), 0) << command << " " << flag;
    }
  }
}

TEST_F(CommandsTest, AllRunAsRoot) {
  REQUIRE_ROOT();
  SKIP_UNLESS(getenv("PROFD_TEST_RUNTIMES") != nullptr, "needs the runtimes: use tools/run-tests");
  RunPages(ManualPage::All(), InstallFiles());
}

TEST_F(CommandsTest, TheFirstStepsRunWithoutPrivilege) {
  const std::string files = InstallFiles();
  DropPrivilege();
  if (IsSkipped()) return;
  RunPages({ManualPage::Read("README.md"), ManualPage::Read("docs/hot-spot.md"),
            ManualPage::Read("docs/heap.md"), ManualPage::Read("docs/waits.md")},
           files);
}

TEST_F(CommandsTest, ProfctlWaitsForADaemonThatIsJustStarting) {
  Subprocess status(Profctl({"status"}));
  // It is held between two tries, so that it does not matter how long the daemon takes.
  WaitUntil("profctl to sleep", [&] {
    status.Signal(SIGSTOP);
    siginfo_t stop{};
    waitid(P_PID, status.pid(), &stop, WSTOPPED | WEXITED | WNOWAIT);
    const std::string call = ReadFile("/proc/" + PidOf(status) + "/syscall").value_or("");
    if (call.starts_with(std::to_string(SYS_clock_nanosleep) + " ")) return true;
    status.Signal(SIGCONT);
    return false;
  });
  StartDaemon({"--sampler=ptrace"});
  status.Signal(SIGCONT);
  EXPECT_EQ(status.Wait().status, 0) << status.err();
}

}  // namespace
}  // namespace profd::testing

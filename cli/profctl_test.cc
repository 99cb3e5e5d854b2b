#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "cli/client/client.h"
#include "cli/client/fake_daemon.h"
#include "cli/commands.h"
#include "cli/progress_bar.h"
#include "cli/source_file.h"
#include "export/terminal.h"
#include "profile/sample_type.h"
#include "profile/testing/profile_maker.h"
#include "tests/support/scratch.h"

namespace profd {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Arguments = std::vector<std::string>;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

std::string Contents(const ScopedFd& fd) {
  return *ReadFile("/proc/self/fd/" + std::to_string(fd.get()));
}

Outcome Profctl(const Arguments& arguments) {
  const ScopedFd out(memfd_create("out", 0));
  const ScopedFd err(memfd_create("err", 0));
  const int status = RunProfctl(arguments, {.out = out.get(), .err = err.get()});
  return {status, Contents(out), Contents(err)};
}

void ExpectError(const Outcome& outcome, int status, const std::string& text) {
  EXPECT_EQ(outcome.status, status) << text;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, StartsWith("profctl: "));
  EXPECT_THAT(outcome.err, HasSubstr(text));
  EXPECT_LE(std::ranges::count(outcome.err, '\n'), 2) << outcome.err;
}

class WithSocket : public ::testing::Test {
 protected:
  Outcome Run(Arguments arguments) const {
    arguments.push_back("--socket=" + socket_);
    return Profctl(arguments);
  }

  ScopedFd Listen() const {
    ScopedFd fd(socket(AF_UNIX, SOCK_STREAM, 0));
    const sockaddr_un address = *SocketAddress(socket_);
    EXPECT_EQ(bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    EXPECT_EQ(listen(fd.get(), 1), 0);
    return fd;
  }

  const testing::Scratch scratch_;
  const std::string socket_ = scratch_.PathOf("socket");
};

using NoDaemon = WithSocket;

TEST_F(NoDaemon, WrongUsageSaysWhatToDo) {
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{}, "a command is missing"},
      {{"fecth"}, "Did you mean 'fetch'?"},
      {{"docter"}, "no command 'docter'. Did you mean 'doctor'"},
      {{"fetch", "--formt=json"}, "Did you mean '--format'?"},
      {{"fetch", "-x"}, "See `profctl fetch --help`"},
      {{"fetch", "extra"}, "unexpected argument 'extra'"},
      {{"fetch", "--kind=disk"}, "--kind takes cpu, native-alloc, "},
      {{"fetch", "--kind=event"}, "Add --event=NAME, which takes page-faults, "},
      {{"top", "--event=faults"}, "--event takes page-faults, context-switches, "},
      {{"fetch", "--kind=wall", "--event=cycles"}, "Leave out --kind=wall"},
      {{"fetch", "--event=cycles", "--alloc=total"}, "--alloc is for allocation profiles"},
      {{"fetch", "--class=Pair"}, "with --kind=class-alloc"},
      {{"fetch", "--kind=class-alloc", "--alloc=live"}, "Leave out --alloc=live"},
      {{"set", "--native-alloc=yes"}, "takes on or off"},
      {{"set", "--alloc-interval=0"}, "between 1 (every allocation) and 1G"},
      {{"fetch", "--alloc=live"}, "--alloc is for allocation profiles"},
      {{"fetch", "--format", "xml"}, "Use text, folded, json, timeline, "},
      {{"fetch", "-o", "a.svg"}, "extension '.svg'"},
      {{"fetch", "--duration", "10"}, "--duration: '10' is not a duration"},
      {{"fetch", "--last=0s"}, "--last must be longer than 0"},
      {{"fetch", "--last=1s", "--duration=1s"}, "one window"},
      {{"fetch", "--from=noon"}, "--from: 'noon' is not a time"},
      {{"fetch", "--from=2us", "--to=1us"}, "--from is later"},
      {{"fetch", "--tags=all"}, "--tags takes vm, user, vm-user, user-vm or none, not 'all'"},
      {{"fetch", "--pid=1,x"}, "'x' is not a process id"},
      {{"fetch", "--pid", ""}, "--pid: the list of process ids is empty"},
      {{"fetch", "--to=1us", "--duration=1s"}, "one window"},
      {{"fetch", "--format=folded", "--tree=exclusive"}, "--tree=exclusive does not apply"},
      {{"fetch", "-o", "a.pprof", "--tags=user"}, "--tags does not apply to the format pprof"},
      {{"fetch", "-o", "a.html", "--transitions"}, "--transitions does not apply"},
      {{"fetch", "--format=timeline", "--by=code"}, "--by=code does not apply"},
      {{"fetch", "-o", "a.profd", "--frames=managed"}, "Give it to `profctl show` later"},
      {{"fetch", "--output=~nobody/a.txt"}, "only a shell expands '~nobody'"},
      {{"callers", "f", "-o", "a.json"}, "has no format json"},
      {{"callers", "f", "--file=a", "--unit=b"}, "--unit is for a daemon"},
      {{"show", "a", "--duration=1s"}, "Add --from"},
      {{"diff", "a", "b", "--tree=exclusive"}, "--tree shapes the graph"},
      {{"top", "--from=14:00"}, "takes no --duration, --from or --to"},
      {{"doctor", "1", "2"}, "one process at a time"},
      {{"attach"}, "process id is missing"},
      {{"attach", "99999999999"}, "is not a process id"},
      {{"callers"}, "name of a function is missing"},
      {{"set"}, "nothing to set"},
      {{"set", "--period=1us"}, "between 50us and 10s"},
      {{"set", "--depth=0"}, "between 1 and 8192"},
  };
  for (const auto& [arguments, text] : cases) ExpectError(Run(arguments), 2, text);
  ExpectError(Profctl({"fetch", "--socket"}), 2, "--socket");
}

TEST_F(NoDaemon, HelpAndVersionAreResults) {
  EXPECT_THAT(Run({"--version"}).out, StartsWith("profctl 0."));
  for (const Arguments& arguments : {Arguments{"--help"}, {"fetch", "-h"}, {"help", "set"}}) {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("Example"));
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_F(NoDaemon, HelpNamesEveryKindAndEvent) {
  const std::string help = Run({"fetch", "--help"}).out;
  for (const char* name : kKindNames) EXPECT_THAT(help, HasSubstr(name));
  for (const char* name : kEventNames) EXPECT_THAT(help, HasSubstr(name));
}

TEST_F(NoDaemon, AMissingOrStaleSocketIsAFailure) {
  ExpectError(Run({"status"}), 1, "no daemon is listening at " + socket_);
  Listen();
  ExpectError(Run({"fetch"}), 1, "is stale");
}

TEST_F(NoDaemon, ADaemonThatDiesDuringACallIsAFailure) {
  const ScopedFd listener = Listen();
  const std::jthread daemon([&] {
    const ScopedFd connection(accept(listener.get(), nullptr, nullptr));
    pollfd request{.fd = connection.get(), .events = POLLIN};
    poll(&request, 1, -1);
  });
  ExpectError(Run({"fetch", "--duration=1h"}), 1, "went away before it answered");
}

TEST_F(NoDaemon, ADaemonThatHangsIsAFailure) {
  const ScopedFd listener = Listen();
  const absl::Status status = Client::Connect({socket_}, 40ms).value()->Fetch({}, {}).status();
  EXPECT_THAT(status.ToString(), HasSubstr("has not answered for 40 ms"));
}

class WithDaemon : public WithSocket {
 protected:
  testing::FakeDaemon::State state_{.base = testing::WorkedExample().base()};
  const testing::FakeDaemon daemon_{socket_, state_};
};

TEST_F(WithDaemon, FetchSendsTheQueryAndPrintsTheResult) {
  const Outcome outcome = Profctl({"--socket", socket_, "fetch", "--format=folded", "--tags",
                                   "user-vm", "--vm-tag=alloc", "--vm-tag", "Native", "--pid=100",
                                   "--thread=main", "--task=mutator", "--user-tag=req", "--by=code",
                                   "--last=2MS", "--frames=managed", "--show-invisible"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "req;Runtime;alloc;main;mid;mid;gc 1\n");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(
      state_.fetch.ShortDebugString(),
      R"(last_ns: 2000000 filter { pids: 100 threads: "main" tasks: "mutator" )"
      R"(vm_tags: "alloc" vm_tags: "Native" user_tags: "req" } shape { tags: USER_VM )"
      R"(tries: INCLUSIVE_CODE managed_only: true show_invisible: true detail: TRIES_ONLY } targets { })");
}

TEST_F(WithDaemon, AnEventImpliesItsKindAndASavedFileHoldsOnlyThatEvent) {
  state_.base =
      testing::ProfileMaker(v1::KIND_EVENT).Add({.stack = {"touch"}, .events = 70}).base();
  const std::string path = scratch_.PathOf("faults.profd");
  EXPECT_EQ(Run({"fetch", "--event=Page-Faults", "-o", path}).status, 0);
  EXPECT_EQ(state_.fetch.kind(), v1::KIND_EVENT);
  EXPECT_EQ(state_.fetch.event(), "page-faults");
  for (const char* flag : {"--tags=vm", "--kind=event", "--event=page-faults"}) {
    EXPECT_EQ(Run({"show", path, "--format=folded", flag}).out, "Managed;touch 70\n");
  }
  ExpectError(Run({"show", path, "--event=cycles"}), 1,
              "holds only --kind=event --event=page-faults. Save the other with `profctl fetch "
              "--kind=event --event=cycles ");
  ExpectError(Run({"show", path, "--kind=cpu"}), 1, "`profctl fetch --kind=cpu -o");
}

TEST_F(WithDaemon, AFileGetsTheFormatOfItsExtension) {
  const std::string path = scratch_.PathOf("out.folded");
  EXPECT_EQ(Run({"fetch", "-o", path}).out, "");
  EXPECT_THAT(*ReadFile(path), StartsWith("Managed;main;mid;leaf 2\n"));
  EXPECT_EQ(Run({"fetch", "-o", path, "--format=json"}).status, 0);
  EXPECT_THAT(*ReadFile(path), StartsWith(R"({"type":"_CpuProfile")"));
}

TEST_F(WithDaemon, AnUnwritableFileFailsBeforeTheWait) {
  ExpectError(Run({"fetch", "--duration=1h", "-o", scratch_.PathOf("no/out")}), 1, "cannot write");
  EXPECT_FALSE(state_.fetch.has_duration_ns());
}

TEST_F(WithDaemon, AnEmptyProfileIsNoErrorAndSaysWhy) {
  state_.base.mutable_header()->mutable_losses()->set_aged_out(7);
  const Outcome outcome = Run({"fetch", "--format=folded", "--vm-tag=Idle"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("--vm-tag=Idle selects none"));
  EXPECT_THAT(outcome.err, HasSubstr("7 older samples aged out"));
}

TEST_F(WithDaemon, FailuresOfTheDaemonReachTheUser) {
  ExpectError(Run({"fetch", "--user-tag=reqs"}), 1, "Did you mean 'req'?");
  ExpectError(Run({"callers", "laef"}), 1, "Did you mean 'leaf'?");
  ExpectError(Run({"detach", "7"}), 1, "pid 7 is not attached");
  ExpectError(Run({"clear"}), 1, "does not know this command");
  state_.before_sending = [](v1::Profile& view) { view.mutable_samples()->set_context(0, 99); };
  ExpectError(Run({"fetch"}), 1, "the profile is malformed");
}

TEST_F(WithDaemon, ControlsSayWhatHappened) {
  EXPECT_EQ(Run({"attach", "42"}).out, "Attached to app_, pid 42.\n");
  EXPECT_THAT(Run({"set", "--period", "250us"}).out, HasSubstr("every 250 us"));
  EXPECT_EQ(state_.set.ShortDebugString(), "period_ns: 250000");
  EXPECT_THAT(Run({"callers", "leaf"}).out, HasSubstr("3  mid\n"));
  EXPECT_THAT(Run({"annotate", "leaf"}).out, HasSubstr("By address"));
}

TEST_F(WithDaemon, ProcessIdsAreTakenAsPgrepAndPidofGiveThem) {
  const std::string both = "Attached to app_, pid 7.\nAttached to app_, pid 42.\n";
  for (const Arguments& pids : {Arguments{"42", "7"}, {"7,42"}, {"7\n42\n"}, {"42 7", "7"}}) {
    Arguments attach = {"attach"};
    Arguments fetch = {"fetch", "--pid"};
    for (Arguments* command : {&attach, &fetch}) {
      command->insert(command->end(), pids.begin(), pids.end());
    }
    EXPECT_EQ(Run(attach).out, both);
    Run(fetch);
    EXPECT_THAT(std::exchange(state_.fetch, {}).filter().pids(), ElementsAre(7, 42));
  }
}

TEST_F(WithDaemon, ADetachGoesOnAfterAFailureAndTakesAChildWithItsParent) {
  v1::Target& child = *state_.status.add_targets();
  child.set_pid(8);
  child.set_root_pid(7);
  const Outcome outcome = Run({"detach", "9", "8", "7"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.err, "profctl: pid 7 is not attached\nprofctl: pid 9 is not attached\n");
}

TEST_F(WithDaemon, ThreadsArePickedByPatternAndByALongName) {
  state_.base = testing::ProfileMaker()
                    .Add({.stack = {"a"}, .tid = 1, .thread = "io-1"})
                    .Add({.stack = {"b"}, .tid = 2, .thread = "request-handler"})
                    .Add({.stack = {"c"}, .tid = 3, .thread = "request-handler"})
                    .base();
  EXPECT_EQ(Run({"fetch", "--format=folded", "--thread=io-*"}).out, "Managed;a 1\n");
  const Outcome cut = Run({"fetch", "--format=folded", "--thread=request-handler-2"});
  EXPECT_EQ(cut.out, "Managed;b 1\nManaged;c 1\n");
  EXPECT_THAT(cut.err, HasSubstr("selects all 2 threads that start alike"));
  ExpectError(Run({"fetch", "--thread=db-*"}), 1, "has the thread 'db-*'");
}

TEST_F(WithDaemon, AWindowOfASavedProfileIsTakenAndLabelledAsTyped) {
  state_.base = testing::ProfileMaker().Add({.stack = {"f"}, .count = 4000}).base();
  // The first sample is just short of 16:01:26 in Japan, as another reading of the clocks gives it.
  state_.base.mutable_header()->set_wall_clock_offset_ns(1'769'842'886'000'000'000 - 40 -
                                                         testing::ProfileMaker::kStartNs);
  const std::string path = scratch_.PathOf("a.profd");
  ASSERT_EQ(Run({"fetch", "-o", path}).status, 0);
  setenv("TZ", "JST-9", 1);
  for (const char* from : {"16:01:27", "@1769842887", "6000000us"}) {
    const std::string text = Run({"show", path, "--from", from, "--duration=2s"}).out;
    EXPECT_THAT(text, HasSubstr("2 s, from 2026-01-31 16:01:27 to 16:01:29 JST")) << from;
    EXPECT_THAT(text, HasSubstr("Samples  2,000,")) << from;
    EXPECT_THAT(Run({"callers", "f", "--file", path, "--from", from, "--duration=.5s"}).out,
                HasSubstr("Samples  500,"));
  }
  unsetenv("TZ");
}

TEST_F(WithDaemon, ASavedProfileTakesTheKindThatItHoldsAndSaysHowToGetAnother) {
  state_.base =
      testing::ProfileMaker(v1::KIND_NATIVE_ALLOC).Add({.stack = {"f"}, .bytes = 64}).base();
  state_.base.mutable_header()->mutable_allocations()->set_view(v1::Allocations::TOTAL);
  const std::string path = scratch_.PathOf("a.profd");
  ASSERT_EQ(Run({"fetch", "--kind=Native-Alloc", "--alloc=TOTAL", "-o", path}).status, 0);
  for (const char* flag : {"--alloc=total", "--kind=native-alloc"}) {
    EXPECT_EQ(Run({"show", path, "--format=folded", flag}).out, "Managed;f 64\n");
  }
  ExpectError(Run({"show", path, "--alloc=live"}), 1,
              "holds only --kind=native-alloc --alloc=total. Save the other with `profctl fetch "
              "--kind=native-alloc --alloc=live -o");
  ExpectError(Run({"show", path, "--kind=cpu"}), 1, "`profctl fetch --kind=cpu -o");
}

TEST_F(WithDaemon, AllocationsAreFetchedSetAndReported) {
  state_.base =
      testing::ProfileMaker(v1::KIND_NATIVE_ALLOC).Add({.stack = {"f"}, .bytes = 64}).base();
  state_.notice = "Tracking is now on.";
  const Outcome fetch = Run({"fetch", "--kind=native-alloc", "--alloc=total", "--format=folded"});
  EXPECT_EQ(fetch.out, "Managed;f 64\n");
  EXPECT_EQ(fetch.err, "profctl: Tracking is now on.\n");
  EXPECT_EQ(state_.fetch.kind(), v1::KIND_NATIVE_ALLOC);
  EXPECT_EQ(state_.fetch.alloc(), v1::Allocations::TOTAL);

  EXPECT_THAT(Run({"set", "--native-alloc=on", "--class-alloc", "off", "--alloc-interval=4K"}).err,
              HasSubstr("pid 7 is linked statically."));
  EXPECT_EQ(state_.set.ShortDebugString(),
            "native_alloc: true class_alloc: false alloc_interval_bytes: 4096");

  v1::Heap& heap = *state_.status.add_targets()->mutable_heap();
  heap.set_state(v1::Heap::REFUSED);
  heap.set_refusal("it is 32-bit");
  EXPECT_THAT(Run({"status"}).out, HasSubstr("refused: it is 32-bit"));
}

TEST_F(WithDaemon, StatusJsonHasNumbersAndZeros) {
  state_.status.set_samples_taken(uint64_t{1} << 40);
  state_.status.add_targets()->mutable_code_map()->set_lines(3);
  const std::string json = Run({"status", "--json"}).out;
  EXPECT_THAT(json, HasSubstr(R"("samples_taken":1099511627776,)"));
  EXPECT_THAT(json, HasSubstr(R"("losses":{"ring_full":0,)"));
  EXPECT_THAT(json, HasSubstr(R"("state":"RUNNING")"));
  EXPECT_THAT(json, HasSubstr(R"("code_map":{"path":"","lines":3,"malformed_lines":0,)"));
}

TEST_F(WithDaemon, StatusStaysShortAndAMessageMayBeLarge) {
  for (int pid = 1; pid <= 5000; ++pid) {
    v1::Target& target = *state_.status.add_targets();
    target.set_pid(pid);
    target.set_state(pid == 4000 ? v1::Target::RUNNING : v1::Target::EXITED);
    target.set_command_line(std::string(1000, 'x'));
    target.add_advice("It has no symbols.");
  }
  const std::string text = Run({"status"}).out;
  EXPECT_LT(std::ranges::count(text, '\n'), 30);
  EXPECT_THAT(text, HasSubstr("4000  running"));
  EXPECT_THAT(text, HasSubstr("4,988 more"));
  EXPECT_THAT(text, HasSubstr("pid 4000 and 4,999 others: It has no symbols."));
}

TEST_F(WithDaemon, AClosedPipeIsQuietButAFullDiskIsNot) {
  signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  const ScopedFd out(ends[1]);
  const ScopedFd err(memfd_create("err", 0));
  EXPECT_EQ(RunProfctl({"fetch", "--socket", socket_}, {out.get(), err.get()}), 0);
  EXPECT_EQ(Contents(err), "");
  const ScopedFd full(open("/dev/full", O_WRONLY));
  EXPECT_EQ(RunProfctl({"fetch", "--socket", socket_}, {full.get(), err.get()}), 1);
  EXPECT_THAT(Contents(err), HasSubstr("No space left"));
}

class Terminal : public ::testing::Test {
 protected:
  Terminal() {
    int outside = -1;
    int inside = -1;
    const winsize size{.ws_col = 77};
    EXPECT_EQ(openpty(&outside, &inside, nullptr, nullptr, &size), 0);
    screen_.Reset(outside);
    terminal_.Reset(inside);
    for (const char* name : {"NO_COLOR", "COLUMNS", "TERM"}) unsetenv(name);
  }
  ~Terminal() override { unsetenv("NO_COLOR"); }

  // Blocks until `text` has been shown.
  std::string ReadUntil(const std::string& text) const {
    std::string shown;
    for (char c = 0; !shown.ends_with(text) && read(screen_.get(), &c, 1) == 1;) shown += c;
    return shown;
  }

  ScopedFd screen_;
  ScopedFd terminal_;
};

TEST_F(Terminal, GivesItsWidthAndColourUnlessRefused) {
  EXPECT_EQ(OptionsForTerminal(terminal_.get(), {}).width, 77);
  EXPECT_TRUE(OptionsForTerminal(terminal_.get(), {}).colour);
  EXPECT_FALSE(OptionsForTerminal(ScopedFd(memfd_create("file", 0)).get(), {}).colour);
  setenv("NO_COLOR", "1", 1);
  EXPECT_FALSE(OptionsForTerminal(terminal_.get(), {}).colour);
}

TEST_F(Terminal, ShowsProgressAndErasesIt) {
  {
    const ProgressBar bar(terminal_.get(), 30min);
    EXPECT_THAT(ReadUntil("of 30 min 0 s"), HasSubstr("Sampling ░"));
  }
  ASSERT_TRUE(WriteAll(terminal_.get(), "end").ok());
  EXPECT_TRUE(ReadUntil("end").ends_with("\r\x1b[Kend"));
  EXPECT_EQ(ProgressLine(5s, 10s, 36), "Sampling ██████░░░░░░ 5.0 s of 10 s");
}

TEST(SourceFile, IsReadOnlyIfRegularAndSmall) {
  const testing::Scratch scratch;
  v1::Process process;
  process.set_pid(getpid());
  EXPECT_EQ(ReadSourceFile(process, scratch.Write("a.c", "int x;")).value(), "int x;");
  ASSERT_EQ(mkfifo(scratch.PathOf("fifo").c_str(), 0600), 0);
  ASSERT_EQ(truncate(scratch.Write("huge", "").c_str(), off_t{1} << 30), 0);
  const auto error = [&](const char* name) {
    return std::string(ReadSourceFile(process, scratch.PathOf(name)).status().message());
  };
  EXPECT_THAT((Arguments{error("fifo"), error("huge"), error("none")}),
              ElementsAre("it is not a regular file", "it is larger than 16 MiB",
                          HasSubstr("No such file")));
}

}  // namespace
}  // namespace profd

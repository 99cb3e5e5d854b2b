// What one client may take of the daemon, and that the others are served all the same.

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "tests/service/service_test_base.h"
#include "tests/support/rpc_client.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;

// An account that every Debian has.
constexpr uid_t kNeighbour = 1;
constexpr int kConnections = 256;
constexpr int kFetches = 128;
constexpr int kWatches = 16;

// Sockets that this process makes meanwhile are that user's.
class ActingAs {
 public:
  explicit ActingAs(uid_t user) { EXPECT_TRUE(setegid(user) == 0 && seteuid(user) == 0); }
  ~ActingAs() { EXPECT_TRUE(seteuid(0) == 0 && setegid(0) == 0); }
};

bool IsClosed(const ScopedFd& connection) {
  pollfd state{.fd = connection.get(), .events = POLLRDHUP};
  return poll(&state, 1, 0) > 0;
}

std::string ErrorOfFetch(const std::string& socket, const v1::FetchRequest& request) {
  try {
    FetchParts(socket, request);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

class LimitsTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    REQUIRE_ROOT();
  }

  // Each of the two users has a target.
  Subprocess& Serve(const Argv& arguments = {}) {
    spawn_options_.user = kNobody;
    target_ = &StartProgram("split", {"100000"});
    spawn_options_.user = kNeighbour;
    const Subprocess& other = StartProgram("named_a");
    spawn_options_.user.reset();
    Subprocess& daemon =
        AttachTo(*target_, Argv{"--pid", PidOf(other), "--http=127.0.0.1:0"} + arguments);
    http_ = AddressOf(daemon, "http");
    return daemon;
  }

  Outcome RunAs(uid_t user, const Argv& command) { return RunToEnd(command, {.user = user}); }

  // The body, and then the status.
  std::string GetAs(uid_t user, const std::string& path) {
    return RunAs(user, {"curl", "--noproxy", "*", "--silent", "--write-out", "%{http_code}",
                        "http://" + http_ + path})
        .out;
  }

  ScopedFd ConnectByHttp(const std::string& request = "") const {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(std::stoi(http_.substr(http_.find(':') + 1))),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ScopedFd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(
        connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL);
    return connection;
  }

  void ExpectOthersServed() {
    for (const uid_t user : {kNeighbour, uid_t{0}}) {
      EXPECT_EQ(RunAs(user, Profctl({"fetch"})).status, 0) << user;
      EXPECT_THAT(GetAs(user, "/debug/pprof/profile?last=1s"), EndsWith("200")) << user;
    }
  }

  void AwaitServed(uid_t user) {
    WaitUntil("a fetch to be served", [&] { return RunAs(user, Profctl({"fetch"})).status == 0; });
  }

  Subprocess* target_ = nullptr;
  std::string http_;
};

TEST_F(LimitsTest, AUsersConnectionsAreLimitedAndOnlyTheirs) {
  Serve();
  std::vector<ScopedFd> held;
  {
    const ActingAs user(kNobody);
    for (int i = 0; i < kConnections; ++i) {
      held.push_back(ConnectToDaemon(socket_).value());
      held.push_back(ConnectByHttp());
    }
  }
  const auto refusal = HasSubstr("too many open connections: the limit is 256 for each user");
  EXPECT_THAT(RunAs(kNobody, Profctl({"status"})).err, refusal);
  EXPECT_THAT(GetAs(kNobody, "/metrics"), AllOf(refusal, EndsWith("429")));
  ExpectOthersServed();
  EXPECT_EQ(std::ranges::count_if(held, IsClosed), 0);
  held.clear();
  AwaitServed(kNobody);
  WaitUntil("HTTP to be served", [&] { return GetAs(kNobody, "/metrics").ends_with("200"); });
}

TEST_F(LimitsTest, ManyUsersDoNotEndOneAnothersCalls) {
  Serve();
  spawn_options_.user = kNobody;
  const Subprocess& top = Spawn(Profctl({"top", "--interval=100ms"}));
  top.Await("split");
  for (uid_t user = 5000; user < 5040; ++user) {
    const ActingAs acting(user);
    EXPECT_TRUE(ConnectToDaemon(socket_).ok());
  }
  ExpectOthersServed();
  const size_t printed = top.out().size();
  WaitUntil("another table", [&] { return top.out().size() > printed; });
}

TEST_F(LimitsTest, OneFetchTooManyIsRefusedAtOnce) {
  Subprocess& daemon = Serve();
  v1::FetchRequest request;
  request.set_duration_ns(3600e9);
  std::atomic<int> refused = 0;
  std::vector<std::jthread> fetches;
  {
    const ActingAs user(kNobody);
    for (int i = 0; i <= kFetches; ++i) {
      fetches.emplace_back([&] {
        refused += ErrorOfFetch(socket_, request).find("too many fetches") != std::string::npos;
      });
    }
    EXPECT_NO_THROW(WaitUntil("a refusal", [&] { return refused > 0; }));
  }
  EXPECT_THAT(GetAs(kNobody, "/view"), EndsWith("or cancel one\n429"));
  EXPECT_EQ(RunAs(kNobody, Profctl({"status"})).status, 0);
  ExpectOthersServed();
  daemon.Signal(SIGTERM);
  fetches.clear();
  EXPECT_EQ(refused, 1);
}

TEST_F(LimitsTest, CancelledFetchesGiveTheirPlacesBack) {
  Serve();
  std::vector<ScopedFd> fetches;
  {
    const ActingAs user(kNobody);
    fetches.resize(kFetches);
    for (ScopedFd& fetch : fetches) {
      fetch = ConnectByHttp(
          "GET /debug/pprof/profile?seconds=3600 HTTP/1.1\r\n"
          "Host: localhost\r\n\r\n");
    }
  }
  // A fetch of the test's own could take the place of one of these.
  const std::string tasks = "/proc/" + std::to_string(Status().pid()) + "/task";
  WaitUntil("all to wait", [&] {
    int waiting = 0;
    ListDirectory(AT_FDCWD, tasks, [&](const char* name, ino_t) {
      const std::string call = ReadFile(tasks + "/" + name + "/syscall").value_or("");
      waiting += call.starts_with(std::to_string(SYS_clock_nanosleep) + " ");
      return true;
    });
    return waiting >= kFetches;
  });
  EXPECT_THAT(RunAs(kNobody, Profctl({"stacks"})).err, HasSubstr("too many fetches in progress"));
  fetches.clear();
  AwaitServed(kNobody);
}

TEST_F(LimitsTest, WatchesAreLimited) {
  Serve();
  spawn_options_.user = kNobody;
  for (int i = 0; i < kWatches; ++i) Spawn(Profctl({"top", "--interval=1h"})).Await("split");
  EXPECT_THAT(ErrorOf(Profctl({"top"})), HasSubstr("too many watches: the limit is 16"));
  EXPECT_EQ(RunAs(kNeighbour, Profctl({"top", "--count=1"})).status, 0);
}

TEST_F(LimitsTest, RequestsAreLimited) {
  const Subprocess& daemon = Serve();
  v1::FetchRequest request;
  for (int i = 0; i < 1024; ++i) request.mutable_filter()->add_pids(target_->pid());
  EXPECT_EQ(ErrorOfFetch(socket_, request), "");
  request.mutable_targets()->add_services("split");
  EXPECT_THAT(ErrorOfFetch(socket_, request), HasSubstr("the limit is 1,024 values"));
  request.Clear();
  request.mutable_filter()->add_threads(std::string(100 << 10, 'x'));
  EXPECT_THAT(ErrorOfFetch(socket_, request), HasSubstr("the request is too large"));
  request.mutable_filter()->add_threads(std::string(1 << 20, 'x'));
  EXPECT_THAT(ErrorOfFetch(socket_, request), HasSubstr("larger than max"));
  request.Clear();
  request.set_alloc(static_cast<v1::Allocations::View>(7));
  EXPECT_THAT(ErrorOfFetch(socket_, request), HasSubstr("Upgrade it"));
  request.Clear();
  request.mutable_filter()->add_threads("\xff");
  EXPECT_NE(ErrorOfFetch(socket_, request), "");
  EXPECT_THAT(daemon.err(), Not(HasSubstr("UTF-8")));
  EXPECT_THAT(ErrorOf(Profctl({"fetch", "--duration=169h"})), HasSubstr("at most 7 days"));
  EXPECT_THAT(ErrorOf(Profctl({"top", "--interval=169h"})), HasSubstr("at most 7 days"));
  EXPECT_THAT(GetAs(0, "/view?unit=" + std::string(40 << 10, 'x')), EndsWith("414"));
}

TEST_F(LimitsTest, AnErrorThatQuotesALongPathStillArrives) {
  // Each of these bytes takes three in an error's metadata.
  std::string name;
  for (int i = 0; i < 15; ++i) name += std::string(200, '%') + "/";
  const std::string library = Install("tests/programs/liba.so", name + "liba.so");
  DropPrivilege();
  if (IsSkipped()) return;
  const Subprocess& target =
      StartReady({"env", "LD_PRELOAD=" + library, Install("tests/programs/named_a")});
  unlink(library.c_str());
  AttachTo(target);
  EXPECT_THAT(ErrorOf(Profctl({"fetch", "--kind=native-alloc"})),
              AllOf(HasSubstr("cannot track the heap"), HasSubstr("liba.so was deleted")));
}

TEST_F(LimitsTest, AClientThatNeverSpeaksIsDropped) {
  spawn_options_.environment.emplace_back("PROFD_CLIENT_TIMEOUT=1s");
  Serve();
  const ScopedFd by_socket = ConnectToDaemon(socket_).value();
  const ScopedFd by_http = ConnectByHttp("GET /metr");
  WaitUntil("both to be closed", [&] { return IsClosed(by_socket) && IsClosed(by_http); });
  // One that waits for its answer is not silent.
  Subprocess& fetch = Spawn(Profctl({"fetch", "--duration=2.5s"}));
  EXPECT_THAT(GetAs(0, "/debug/pprof/profile?seconds=2.5"), EndsWith("200"));
  EXPECT_EQ(fetch.Wait().status, 0) << fetch.err();
}

class StoppedClientTest : public LimitsTest {
 protected:
  // Its profiles soon outgrow every buffer on the way.
  Subprocess& StopAWatcher() {
    target_->Tell();
    AwaitSamples(20'000);
    Ctl({"detach", PidOf(*target_)});
    Subprocess& top = Spawn(Profctl({"top", "--interval=100ms", "--last=1h"}));
    top.Await("sixty");
    top.Signal(SIGSTOP);
    return top;
  }

  const Argv dense_ = {"--period=50us", "--stack-copy=2K"};
};

TEST_F(StoppedClientTest, IsDropped) {
  spawn_options_.environment.emplace_back("PROFD_CLIENT_TIMEOUT=2s");
  const Subprocess& daemon = Serve(dense_);
  Subprocess& top = StopAWatcher();
  daemon.Await("dropped a client that read nothing for 2 s");
  top.Signal(SIGCONT);
  EXPECT_THAT(top.Wait().err, HasSubstr("See its log"));
}

TEST_F(StoppedClientTest, HoldsUpNeitherOthersNorTheEnd) {
  Subprocess& daemon = Serve(dense_);
  StopAWatcher();
  // Long enough for several profiles to pile up.
  Ctl({"fetch", "--duration=1s"});
  ExpectOthersServed();
  daemon.Signal(SIGTERM);
  WaitUntil("the daemon to end", [&] { return !daemon.running(); });
  EXPECT_EQ(daemon.Wait().status, 0);
}

}  // namespace
}  // namespace profd::testing

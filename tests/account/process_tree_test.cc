// An attach takes a running server whole.

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <map>

#include "base/io/file.h"
#include "collector/proc/proc_dir.h"
#include "tests/support/sampled.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class ProcessTreeTest : public EverySamplerTest {
 protected:
  Subprocess& StartServer() { return StartReady({Install("tests/account/prefork")}); }

  static void Work(const Subprocess& server) {
    server.Tell();
    server.Await("finished");
  }

  // The functions of prefork.c that have their 300 ms.
  static std::string Present(const Folded& profile) {
    std::string names;
    for (const std::string name : {"in_worker", "in_helper", "in_late_child"}) {
      const uint64_t samples = profile.With(name).Complete().total();
      if (samples == 0) continue;
      EXPECT_TRUE(IsNearCount(samples, 300, /*allowance=*/0)) << name;
      names += name + " ";
    }
    return names;
  }
};
WITH_EVERY_SAMPLER(ProcessTreeTest);

TEST_P(ProcessTreeTest, OldAndNewDescendantsAreSampledAndCanBePicked) {
  const Subprocess& server = StartServer();
  AttachTo(server);
  Work(server);
  const std::string worker = server.Await("worker ");
  EXPECT_EQ(Present(Fetch()), "in_worker in_helper in_late_child ");
  EXPECT_EQ(Present(Fetch({"--pid", PidOf(server)})), "in_worker in_helper in_late_child ");
  EXPECT_EQ(Present(Fetch({"--pid", server.Await("helper ")})), "in_helper ");
  EXPECT_EQ(Present(Fetch({"--pid", worker, "--no-children"})), "in_worker ");

  // The first process has no sample, so the file knows it only as an ancestor.
  Ctl({"fetch", "-o", "all.profd"});
  EXPECT_EQ(Present(Folded(Ctl({"show", "all.profd", "--format=folded", "--pid", PidOf(server)}))),
            "in_worker in_helper in_late_child ");
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("(pid " + worker + ")  prefork: busy"));

  Ctl({"detach", PidOf(server)});
  const v1::GetStatusResponse status = Status();
  for (const v1::Target& target : status.targets()) EXPECT_EQ(target.state(), v1::Target::DETACHED);
}

TEST_P(ProcessTreeTest, NoChildrenTakesOneProcessAloneBesideAWholeTree) {
  const Subprocess& alone = StartServer();
  const Subprocess& whole = StartServer();
  StartDaemon();
  Ctl({"attach", "--no-children", alone.Await("worker ")});
  EXPECT_THAT(Ctl({"attach", PidOf(whole)}), HasSubstr("2 descendants"));
  Work(alone);
  EXPECT_EQ(Present(Fetch()), "in_worker ");
  Work(whole);
  EXPECT_EQ(Present(Fetch({"--pid", PidOf(whole)})), "in_worker in_helper in_late_child ");
  Ctl({"attach", PidOf(alone)});
  EXPECT_THAT(Ctl({"fetch", "--pid", PidOf(alone)}), HasSubstr("leaves out the descendants"));
}

TEST_P(ProcessTreeTest, ADescendantThatWasAttachedFirstIsSampledOnceAndBelongsToTheTree) {
  const Subprocess& server = StartServer();
  StartDaemon({"--pid", server.Await("worker "), "--pid", PidOf(server)});
  Work(server);
  EXPECT_EQ(Present(Fetch({"--pid", PidOf(server)})), "in_worker in_helper in_late_child ");
}

class TreeAsRootTest : public ProfdTest {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    REQUIRE_ROOT();
  }
};

TEST_F(TreeAsRootTest, OnlyThePickedProcessHasItsHeapHooked) {
  const Subprocess& server = StartReady({Install("tests/account/prefork")});
  AttachTo(server);
  const auto hooked = [&] {
    std::vector<std::string> pids;
    const v1::GetStatusResponse status = Status();
    for (const v1::Target& it : status.targets()) {
      if (it.has_heap()) pids.push_back(std::to_string(it.pid()));
    }
    return pids;
  };
  const std::string worker = server.Await("worker ");
  Ctl({"fetch", "--kind=native-alloc", "--duration=10ms", "--pid", worker});
  EXPECT_THAT(hooked(), ::testing::ElementsAre(worker));
  Ctl({"fetch", "--kind=native-alloc", "--duration=10ms"});
  EXPECT_THAT(hooked(), ::testing::UnorderedElementsAre(worker, PidOf(server)));
}

TEST_F(TreeAsRootTest, ADescendantThatMayNotBeSampledIsReported) {
  // The child keeps root's identity, and its parent gives that up.
  const Subprocess& parent = Spawn({"sh", "-c",
                                    "sleep 600 & exec setpriv --reuid=65534 --regid=65534 "
                                    "--clear-groups sh -c 'echo ready; read go'"});
  parent.Await("ready");
  DropPrivilege();
  AttachTo(parent);
  EXPECT_THAT(Ctl({"fetch"}), AllOf(HasSubstr("leaves out 1 descendant"), HasSubstr("sudo")));
}

class RealServerTest : public TreeAsRootTest {
 protected:
  static std::string FreePort() {
    const ScopedFd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_TRUE(bind(probe.get(), generic, size) == 0 &&
                getsockname(probe.get(), generic, &size) == 0);
    return std::to_string(ntohs(address.sin_port));
  }

  static std::map<pid_t, double> CpuMsOfChildren(const Subprocess& server) {
    std::map<pid_t, double> times;
    for (const pid_t pid : ProcDir::Open(server.pid())->Children())
      times[pid] = 1000 * CpuSecondsOf(pid);
    return times;
  }

  // Profiles a loaded server with one command, and compares each worker with the scheduler's count
  // of a somewhat longer time. It leaves the profile in server.profd.
  void ExpectWholeProfile(const Subprocess& server, const std::string& title, size_t workers) {
    spawn_options_.user.reset();
    const std::map<pid_t, double> before = CpuMsOfChildren(server);
    const MonoTime start = Now();
    OutputOf(Profd({"--pid", PidOf(server), "--duration=3s", "-o", "server.profd"}),
             spawn_options_);
    const double outside_window_ms = (Now() - start) / std::chrono::milliseconds(1) - 3000.0;
    size_t busy = 0;
    for (const auto& [pid, after_ms] : CpuMsOfChildren(server)) {
      if (!before.contains(pid) || !ProcDir::Open(pid)->CommandLine().starts_with(title)) continue;
      const double cpu_ms = after_ms - before.at(pid);
      if (cpu_ms < 100) continue;
      ++busy;
      const Argv show = {"show", "server.profd", "--pid", std::to_string(pid)};
      const Folded profile(Ctl(show + Argv{"--format=folded"}));
      // A tenth is for interrupts, of which a server has many.
      const double error_ms = 0.1 * cpu_ms + CountTolerance(cpu_ms);
      EXPECT_LE(profile.total(), cpu_ms + error_ms);
      EXPECT_GE(profile.total(), cpu_ms * 3000 / (3000 + 2 * outside_window_ms) - error_ms);
      EXPECT_GE(profile.Complete().total(), 0.98 * profile.total()) << profile;
      EXPECT_THAT(Ctl(show), HasSubstr(title));
    }
    EXPECT_EQ(busy, workers);
  }
};

TEST_F(RealServerTest, PostgresUnderPgbench) {
  const std::string bin = "/usr/lib/postgresql/15/bin/";
  SKIP_UNLESS(access((bin + "pgbench").c_str(), X_OK) == 0, "needs the package postgresql-15");
  spawn_options_.user = kNobody;
  const std::string data = scratch_.PathOf("data");
  OutputOf({bin + "initdb", "--no-sync", "--locale=C", "--username=me", data}, spawn_options_);
  Subprocess& server =
      StartReady({bin + "postgres", "-D", data, "-F", "-h", "", "-k", scratch_.path()},
                 "ready to accept connections");
  const Argv pgbench = {bin + "pgbench", "-h", scratch_.path(), "-U", "me", "postgres"};
  OutputOf(pgbench + Argv{"--initialize"}, spawn_options_);
  const Subprocess& load = StartReady(
      pgbench + Argv{"--select-only", "--client=2", "--time=60", "--progress=1"}, "progress:");

  ExpectWholeProfile(server, "postgres: me postgres", 2);
  EXPECT_GE(Folded(Ctl({"show", "server.profd", "--format=folded"})).PercentWith("PostgresMain"),
            90);
  // It has to remove its shared memory, and its children are in sessions of their own.
  load.Signal(SIGKILL);
  server.Signal(SIGQUIT);
  server.Wait();
}

TEST_F(RealServerTest, NginxUnderLoad) {
  SKIP_UNLESS(access("/usr/sbin/nginx", X_OK) == 0 && access("/usr/bin/wrk", X_OK) == 0,
              "needs the packages nginx and wrk");
  const std::string address = "127.0.0.1:" + FreePort();
  std::string config =
      "daemon off; worker_processes 2; pid nginx.pid; error_log stderr notice;\nevents {}\nhttp "
      "{\n";
  for (const std::string kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
    config += kind + "_temp_path tmp;\n";
  }
  config += "access_log off; server { listen " + address + " reuseport; return 200 hello; } }\n";
  ASSERT_TRUE(WriteFileAtomically(scratch_.PathOf("nginx.conf"), config).ok());
  const Subprocess& server =
      Spawn({"/usr/sbin/nginx", "-e", "stderr", "-p", scratch_.path(), "-c", "nginx.conf"});
  WaitUntil("the workers", [&] { return CpuMsOfChildren(server).size() == 2; });
  Spawn({"/usr/bin/wrk", "--threads=1", "--connections=32", "--duration=60s", "http://" + address});
  WaitUntil("the load", [&] { return CpuMsOfChildren(server).begin()->second > 30; });

  ExpectWholeProfile(server, "nginx: worker process", 2);
  EXPECT_GE(Folded(Ctl({"show", "server.profd", "--format=folded"}))
                .PercentWith("ngx_process_events_and_timers"),
            90);
}

}  // namespace
}  // namespace profd::testing

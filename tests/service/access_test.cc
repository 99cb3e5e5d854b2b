// Who may see and change what, on the Unix socket and over TLS.

#include <sys/stat.h>

#include "tests/service/service_test_base.h"

namespace profd::testing {
namespace {

constexpr uid_t kStranger = kNobody - 2;
// Debian's own, which has its gRPC modules.
constexpr const char* kPython = "/usr/bin/python3";

class AccessTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    REQUIRE_ROOT();
  }

  void Become(std::optional<uid_t> user) { spawn_options_.user = user; }

  Subprocess& StartBusyAs(std::optional<uid_t> user) {
    Become(user);
    Subprocess& program = StartProgram("split", {"100000"});
    program.Tell();
    Become({});
    return program;
  }

  std::string CallEverything(const Subprocess& target) {
    Install("proto/profile.proto", "proto/profile.proto");
    Install("proto/service.proto", "proto/service.proto");
    OutputOf({"protoc", "--plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin", "--python_out=.",
              "--grpc_out=.", "proto/profile.proto", "proto/service.proto"},
             {.directory = scratch_.path()});
    return OutputOf({kPython, Install("tests/service/client.py"), socket_, PidOf(target)},
                    spawn_options_);
  }
};

TEST_F(AccessTest, AClientInAnotherLanguageCanMakeEveryCall) {
  const Subprocess& target = StartBusyAs(kNobody);
  AttachTo(target);
  AwaitSamples(100);
  const std::string results = CallEverything(target);
  EXPECT_THAT(results, Not(HasSubstr("DENIED")));
  for (const char* part :
       {"GetStatus OK listed", " sixty ", "Watch OK", "Set OK 100", "Clear OK"}) {
    EXPECT_THAT(results, HasSubstr(part));
  }
}

TEST_F(AccessTest, ASecondUserIsRefusedOnEveryCall) {
  const Subprocess& target = StartBusyAs(kNobody);
  const Subprocess& own = StartBusyAs(kStranger);
  AttachTo(target, {"--pid", PidOf(own)});
  AwaitSamples(200);
  Become(kStranger);
  const std::string results = CallEverything(target);
  EXPECT_TRUE(results.starts_with("GetStatus OK unlisted\n")) << results;
  EXPECT_THAT(results.substr(results.find('\n')), Not(HasSubstr(" OK")));
  for (const char* kind : {"cpu", "native-alloc", "class-alloc", "wall", "off-cpu"}) {
    EXPECT_THAT(ErrorOf(Profctl({"fetch", "--kind", kind, "--pid", PidOf(target)})),
                HasSubstr("is not one of yours"));
  }
  EXPECT_THAT(ErrorOf(Profctl({"attach", "1"})), HasSubstr("sudo usermod -aG profd"));
  EXPECT_THAT(Ctl({"fetch", "--format=json"}), Not(HasSubstr("\"pid\":" + PidOf(target))));
  Become({});
  const v1::GetStatusResponse status = Status();
  EXPECT_EQ(status.targets(0).state(), v1::Target::RUNNING);
  EXPECT_FALSE(status.targets(0).has_heap());
  EXPECT_EQ(status.settings().depth(), 512);
}

TEST_F(AccessTest, AUserProfilesTheirOwnProcessAndNoOtherHeapIsHooked) {
  const Subprocess& other = StartBusyAs({});
  const Subprocess& own = StartBusyAs(kStranger);
  AttachTo(other);
  Become(kStranger);
  EXPECT_THAT(ErrorOf(Profctl({"fetch"})), HasSubstr("none of this daemon's targets is yours"));
  Ctl({"attach", PidOf(own)});
  AwaitSamples(100);
  EXPECT_GT(Fetch().PercentWith("main;round_of_work"), 95);
  EXPECT_THAT(Ctl({"doctor", PidOf(own)}), HasSubstr("only your own processes"));
  if (access("/proc/sys/kernel/yama", F_OK) != 0) {
    Ctl({"fetch", "--kind=native-alloc", "--duration=1ms"});
    Ctl({"set", "--native-alloc=off"});
    EXPECT_EQ(Status().targets(0).heap().state(), v1::Heap::STOPPED);
  }
  Ctl({"detach", PidOf(own)});
  Become({});
  EXPECT_FALSE(Status().targets(0).has_heap());
}

TEST_F(AccessTest, UnderYamaAUserCannotHaveAHeapHooked) {
  // Only the daemon sees this setting.
  const char* script = R"(mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
      echo 1 > /proc/sys/kernel/yama/ptrace_scope && exec "$@")";
  Spawn(Argv{"unshare", "--mount", "sh", "-c", script, "sh"} + Profd({"--native-alloc"}))
      .Await("profd: ready");
  Become(kStranger);
  const Subprocess& own = StartProgram("named_a");
  Ctl({"attach", PidOf(own)});
  EXPECT_THAT(ErrorOf(Profctl({"fetch", "--kind=native-alloc"})), HasSubstr("ptrace_scope"));
  EXPECT_FALSE(Status().targets(0).has_heap());
  Become({});
  Ctl({"attach", PidOf(own)});
  EXPECT_TRUE(Status().targets(0).has_heap());
}

TEST_F(AccessTest, AUserWhoTurnedTheirTrackingOffCanFollowTheAdviceToTurnItOn) {
  StartDaemon();
  Become(kStranger);
  Ctl({"attach", PidOf(StartProgram("named_a"))});
  const Argv on = {"set", "--native-alloc=on"};
  EXPECT_THAT(ErrorOf(Profctl(on)), HasSubstr("would affect every user"));
  const Argv fetch = {"fetch", "--kind=native-alloc", "--duration=1ms", "--format=json"};
  Ctl(fetch);
  Ctl({"set", "--native-alloc=off"});
  EXPECT_THAT(Ctl(fetch), HasSubstr("`profctl set --native-alloc=on` starts it afresh"));
  Ctl(on);
  EXPECT_THAT(Ctl(fetch), Not(HasSubstr("Tracking is off")));
  EXPECT_FALSE(Status().settings().native_alloc());
}

TEST_F(AccessTest, ADescendantInAnotherCgroupIsHookedOnlyIfItIsPicked) {
  const char* script = R"(mkdir groups && mount -t cgroup2 none groups && group=groups/$1 &&
      mkdir "$group" && echo attach && read go && { sh -c 'echo $$ > "$1/cgroup.procs" &&
      exec "$0"' "$0" "$group"; rmdir "$group"; })";
  Subprocess& shell = Spawn({"unshare", "--mount", "sh", "-c", script,
                             Install("tests/programs/named_a"), UniqueName("profd") + ".service"});
  shell.Await("attach");
  AttachTo(shell);
  shell.Tell();
  shell.Await("ready");
  const auto is_hooked = [&] {
    return std::ranges::any_of(Status().targets(), [](const v1::Target& target) {
      return target.name() == "named_a" && target.has_heap();
    });
  };
  Ctl({"fetch", "--kind=native-alloc", "--duration=1ms"});
  EXPECT_FALSE(is_hooked());
  Ctl({"fetch", "--kind=native-alloc", "--duration=1ms", "--service", UniqueName("profd")});
  EXPECT_TRUE(is_hooked());
  Finish(shell);
}

TEST_F(AccessTest, ASetuidProgramIsNotItsCallers) {
  const std::string privileged = Install("tests/programs/named_b");
  ASSERT_EQ(chmod(privileged.c_str(), 04755), 0);
  Become(kStranger);
  Subprocess& own = StartProgram("named_a", {"exec", privileged});
  Subprocess& running = StartReady({privileged});
  Become({});
  AttachTo(own);
  Finish(own);
  EXPECT_GT(Fetch().With("in_b").total(), 100);
  Become(kStranger);
  EXPECT_GT(Fetch().With("in_a").total(), 100);
  EXPECT_EQ(Fetch().With("in_b").total(), 0);
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("leaves out 1 related process"));
  EXPECT_THAT(ErrorOf(Profctl({"attach", PidOf(running)})), HasSubstr("is not one of yours"));
}

TEST_F(AccessTest, TheGroupReachesEverything) {
  const Subprocess& target = StartBusyAs({});
  const std::string groups = scratch_.Write("group", "profd:x:4242:\n");
  Spawn(Argv{"unshare", "--mount", "sh", "-c", R"(mount --bind "$0" /etc/group && exec "$@")",
             groups} +
        Profd({"--pid", PidOf(target)}))
      .Await("profd: ready");
  const auto as_member_of = [&](const std::string& group) {
    return RunToEnd(Argv{"setpriv", "--reuid=4000", "--regid=4000", "--groups", group} +
                    Profctl({"clear"}));
  };
  EXPECT_EQ(as_member_of("4242").status, 0);
  EXPECT_EQ(as_member_of("4243").status, 1);
}

class TlsTest : public ServiceTest {
 protected:
  // Makes NAME.crt and NAME.key. With no `signer`, it is an authority.
  void Certify(const std::string& name, const std::string& signer = "") {
    Argv command = {"openssl", "req",         "-x509",    "-nodes",
                    "-newkey", "ec",          "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-subj",   "/CN=" + name, "-out",     name + ".crt",
                    "-keyout", name + ".key", "-addext",  "subjectAltName=IP:127.0.0.1"};
    if (!signer.empty())
      command = command + Argv{"-CA", signer + ".crt", "-CAkey", signer + ".key"};
    OutputOf(command, spawn_options_);
  }

  static Argv Files(const std::string& name, const std::string& authority = "ca") {
    return {"--tls-ca",    authority + ".crt", "--tls-cert",
            name + ".crt", "--tls-key",        name + ".key"};
  }
};

TEST_F(TlsTest, OnlyAClientThatTheAuthoritySignedIsServed) {
  Certify("ca");
  Certify("rogue");
  Certify("host", "ca");
  Certify("client", "ca");
  Subprocess& program = StartProgram("named_a");
  const std::string address =
      AddressOf(AttachTo(program, Argv{"--listen=127.0.0.1:0"} + Files("host")), "tls");
  Finish(program);
  const Argv fetch = {Profctl({})[0], "fetch", "--format=folded", "--connect", address};
  EXPECT_GT(Folded(OutputOf(fetch + Files("client"), spawn_options_)).PercentWith("in_a"), 95);
  EXPECT_THAT(ErrorOf(fetch + Files("rogue")), HasSubstr("cannot connect"));
  EXPECT_THAT(ErrorOf(fetch + Files("client", "rogue")), HasSubstr("cannot connect"));
  const Argv curl = {"curl",   "--noproxy",         "*", "--silent", "--cacert",
                     "ca.crt", "https://" + address};
  EXPECT_NE(RunToEnd(curl, spawn_options_).status, 0);
}

TEST_F(TlsTest, ThereIsNoTcpWithoutIt) {
  const Outcome outcome = Spawn(Profd({"--listen=127.0.0.1:0"})).Wait();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("requires mutual TLS"));
  scratch_.Write("bad.crt", "x");
  scratch_.Write("bad.key", "x");
  EXPECT_THAT(ErrorOf(Profd(Argv{"--listen=127.0.0.1:0"} + Files("bad", "bad"))), HasSubstr("PEM"));
}

TEST_F(AccessTest, TheDoctorSaysWhatWouldAllowMore) {
  const Subprocess& target = StartProgram("named_a");
  EXPECT_THAT(Ctl({"doctor", PidOf(target)}), Not(HasSubstr("sudo")));
  Become(kStranger);
  const Outcome outcome = Spawn(Profctl({"doctor", PidOf(target)})).Wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("it runs as user 0"));
  EXPECT_THAT(outcome.out, HasSubstr("$ sudo profd --pid " + PidOf(target)));
  EXPECT_THAT(ErrorOf(Profctl({"doctor", "99999999"})), HasSubstr("no process has the id"));
}

}  // namespace
}  // namespace profd::testing

// The package and the tarball, and the service under a real systemd.

#include <csignal>

#include "base/io/file.h"
#include "tests/service/service_test_base.h"

namespace profd::testing {
namespace {

class PackageTest : public ServiceTest {
 protected:
  // Once for all tests. Returns the path of the file whose name ends so.
  static std::string Built(const std::string& ending) {
    static const Scratch output;
    static const std::string paths =
        OutputOf({"packaging/assemble", "daemon/profd", "cli/profctl", output.path()},
                 {.environment = {"DPKG_DEB_COMPRESSOR_LEVEL=1"}});
    const size_t end = paths.find(ending + "\n") + ending.size();
    const size_t start = paths.rfind('\n', end - 1) + 1;
    return paths.substr(start, end - start);
  }

  std::string Shell(const std::string& script) {
    return OutputOf({"bash", "--norc", "-ec", script}, spawn_options_);
  }
};

TEST_F(PackageTest, TheTarballHasProgramsHeaderManualAndCompletions) {
  Shell("tar --strip-components=1 -xf " + Built(".tar.gz"));
  Install("tests/programs/split");
  EXPECT_THAT(
      Shell("echo go | bin/profd --socket s -o a.profd -- ./split 200; bin/profctl show a.profd"),
      HasSubstr("sixty"));
  Shell("echo '#include <profd.h>' | gcc -I include -fsyntax-only -x c -");
  EXPECT_THAT(Shell("man --warnings share/man/man1/profd.1.gz 2> warnings"),
              HasSubstr("--profile-dir"));
  EXPECT_THAT(Shell("man --warnings share/man/man1/profctl.1.gz 2>> warnings"),
              HasSubstr("--user-tag"));
  EXPECT_EQ(*ReadFile(scratch_.PathOf("warnings")), "");

  const auto complete = [&](const std::string& words) {
    return Shell("set +e; . share/bash-completion/completions/profctl; COMP_WORDS=(" + words +
                 "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _profd; echo ${COMPREPLY[*]}");
  };
  EXPECT_EQ(complete("bin/profctl do"), "doctor\n");
  EXPECT_EQ(complete("bin/profctl fetch --dur"), "--duration\n");
  EXPECT_EQ(complete("bin/profctl fetch --kind = n"), "native-alloc\n");
  EXPECT_EQ(complete("bin/profd --cg"), "--cgroup\n");
  EXPECT_EQ(
      Shell("zsh -f -c 'words=(bin/profctl fetch); CURRENT=3 PREFIX=- service=profctl; "
            "compadd() { print -l -- ${(P)2}; }; f() { . share/zsh/site-functions/_profd; }; f' | "
            "grep -x -e --last"),
      "--last\n");
}

TEST_F(PackageTest, TheUnitScoresWellWithAndWithoutItsDropIn) {
  const std::string score =
      "systemd-analyze security --offline=true --threshold=45 ./profd.service";
  Install("packaging/systemd/profd.service");
  Shell(score);
  Install("packaging/systemd/strict-perf.conf", "profd.service.d/strict-perf.conf");
  EXPECT_THAT(Shell(score), HasSubstr("Service has administrator privileges"));
}

class SystemdTest : public PackageTest {
 protected:
  void SetUp() override {
    PackageTest::SetUp();
    REQUIRE_ROOT();
    container_ = &Spawn({Install("tests/service/boot"), scratch_.path()});
    const auto child_of = [](const std::string& pid) {
      const std::string children =
          ReadFile("/proc/" + pid + "/task/" + pid + "/children").value_or("");
      return children.substr(0, children.find(' '));
    };
    WaitUntil("systemd to boot", [&] {
      if (!container_->running()) throw std::runtime_error("no container: " + container_->err());
      init_ = child_of(child_of(PidOf(*container_)));
      return ReadFile("/proc/" + init_ + "/comm").value_or("") == "systemd\n" &&
             Try("systemctl is-active basic.target").status == 0;
    });
    scratch_.Copy(Built(".deb"), "profd.deb");
    Run("systemctl start systemd-journald; dpkg --install /mnt/profd.deb");
  }

  void TearDown() override {
    if (container_ != nullptr) {
      if (HasFailure()) std::cerr << Try("journalctl --no-pager").out;
      container_->Signal(SIGTERM);
      container_->Wait();
    }
    PackageTest::TearDown();
  }

  Argv Inside(const std::string& script) const {
    return {
        "nsenter", "--target", init_, "--all", "--wd", "env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
        "bash",    "--norc",   "-ec", script};
  }
  Outcome Try(const std::string& script) { return RunToEnd(Inside(script)); }
  std::string Run(const std::string& script) { return OutputOf(Inside(script)); }
  void AwaitOutput(const std::string& script, const std::string& part) {
    WaitUntil(part, [&] { return Try(script).out.find(part) != std::string::npos; });
  }

  // As another user's unit, with a /tmp of its own. Returns the flag that picks it.
  std::string StartUnit(const std::string& name, const std::string& command) {
    Run("echo go > /go; systemd-run --uid=nobody -p PrivateTmp=yes -p WorkingDirectory=/tmp "
        "-p StandardInput=file:/go -p Type=exec --unit=" +
        name + " " + command + "; profctl attach $(systemctl show --value -p MainPID " + name +
        ")");
    return " --unit=" + name;
  }
  void AwaitFolded(const std::string& flags, const std::string& part) {
    AwaitOutput("profctl fetch --format=folded" + flags, part);
  }
  // From here on, a system call that the unit denies kills the daemon, and so cannot go unnoticed.
  void MakeDenialsFatal() {
    Run("mkdir -p /run/systemd/system/profd.service.d; cd /run/systemd/system/profd.service.d;"
        "printf '[Service]\\nSystemCallErrorNumber=\\nRestart=no\\n' > fatal.conf;"
        "systemctl daemon-reload; systemctl restart profd");
  }
  std::string DaemonPid() { return Run("systemctl show --value -p MainPID profd"); }

  Subprocess* container_ = nullptr;
  std::string init_;
};

// Few tests, since a boot and an install take seconds.
TEST_F(SystemdTest, TheInstalledServiceDoesItsWholeJob) {
  EXPECT_EQ(Run("systemd-analyze verify --man=no /lib/systemd/system/profd* 2>&1"), "");
  EXPECT_THAT(Run("profctl status"), HasSubstr("per-cpu events"));
  EXPECT_THAT(Run("profctl status"), HasSubstr("every 10 ms"));

  // A unit of another user, whose program has since been replaced, across a restart.
  Install("tests/programs/split");
  Run("echo \"unit = 'web'\ncgroup = '/boxes.slice'\nprofile-dir = '/var/lib/profd/profiles'\n"
      "http = '7070'\" >> /etc/profd/profd.toml; echo go > /go; cp /mnt/split /usr/bin/web;"
      "systemd-run --unit=web --uid=nobody -p StandardInput=file:/go -p Type=exec web 1000000;"
      "rm /usr/bin/web; cp /mnt/split /usr/bin/web; systemctl reload profd");
  AwaitOutput("profctl fetch --unit=web --format=folded", "main;round_of_work;thirty");
  const std::string second = Run("systemctl restart web; systemctl show --value -p MainPID web");
  AwaitOutput("profctl fetch --format=folded --pid " + second, "main;round_of_work;sixty");
  AwaitOutput("profctl show /var/lib/profd/profiles/*-cpu-web-*", "sixty");
  EXPECT_THAT(Run("setpriv --reuid=nobody --regid=nogroup --clear-groups profctl fetch"),
              HasSubstr("sixty"));
  Run("systemctl stop web");

  // Namespaces of its own, in a cgroup with a container's id.
  Run("systemd-run -p StandardInput=file:/go --slice=boxes --unit=docker-" + std::string(64, 'a') +
      " unshare --pid --mount --fork --mount-proc /mnt/split 1000000");
  AwaitOutput("profctl fetch --format=folded --container=aaaaaaaaaaaa", "main;round_of_work;sixty");
  Run("systemctl kill --signal=KILL boxes.slice");

  // A leak under a seccomp filter, which the service cannot read for itself.
  Run("systemd-run --unit=cache --uid=nobody -p SystemCallFilter=@system-service -p Type=exec "
      "redis-server --save '' --bind 127.0.0.1");
  AwaitOutput("redis-cli ping", "PONG");
  Run("profctl attach $(pidof redis-server); profctl fetch --kind=native-alloc --unit=cache "
      "--duration=1ms;"
      "redis-benchmark -n 100 -r 1000000 setrange leak:__rand_int__ 200000 x");
  EXPECT_THAT(Run("profctl fetch --kind=native-alloc --unit=cache"), HasSubstr("setrangeCommand"));

  EXPECT_NE(Try("echo 'depth = 0' >> /etc/profd/profd.toml; systemctl reload profd").status, 0);
  AwaitOutput("journalctl --priority=err --unit=profd", ": depth: ");
  Run("sed -i '$d' /etc/profd/profd.toml; systemctl kill --signal=KILL profd");
  AwaitOutput("curl --noproxy '*' --silent 127.0.0.1:7070/metrics", "profd_build_info");
  EXPECT_EQ(Run("redis-cli ping"), "PONG\n");

  EXPECT_THAT(Run("systemctl stop profd; profctl status"), HasSubstr("Targets"));
  Run("dpkg --purge profd; ! pidof profd; ls /var/lib/profd/profiles/*");
}

TEST_F(SystemdTest, EachFeatureWorksWithinTheUnitsLimits) {
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  SKIP_UNLESS(runtimes != nullptr && *runtimes != 0, "needs Dart: install micromamba or conda");
  for (const char* file : {"tests/runtimes/Chain.class", "tests/runtimes/programs/chain.js",
                           "tests/runtimes/programs/work.dart", "tests/runtimes/jits",
                           "examples/vm/vm", "examples/vm/shop.vm", "tests/programs/split"}) {
    Install(file);
  }
  Run("echo \"period = '1ms'\nhttp = '7070'\" > /etc/profd/profd.toml");
  MakeDenialsFatal();
  const std::string daemon = DaemonPid();

  std::string unit = StartUnit("java", "java -XX:-Inline -cp /mnt Chain 20000");
  AwaitFolded(unit, "Chain.middle(int);Chain.leaf(int)");
  Run("systemctl stop java");

  // Its last records stay in its own buffer.
  unit = StartUnit("node", "node --perf-prof --no-turbo-inlining /mnt/chain.js 20000");
  AwaitFolded(unit, "middle;leaf");
  Run("systemctl stop node");

  unit = StartUnit("jits", "/mnt/jits together");
  for (const std::string leaf : {"in_map", "in_second_dump", "in_sdk"})
    AwaitFolded(unit, "caller;" + leaf);
  Run("systemctl stop jits");

  unit = StartUnit("vm", "/mnt/vm /mnt/shop.vm");
  AwaitFolded(unit + " --tags=user", "checkout;");
  AwaitFolded(unit + " --kind=class-alloc --duration=100ms", "main;");
  Run("systemctl stop vm");

  // Its tags take a BPF program, and its objects hardware breakpoints.
  const std::string dart =
      std::string(runtimes) + "/bin/dartvm --generate-perf-events-symbols /mnt/work.dart";
  unit = StartUnit("dart", dart + " allocate");
  AwaitFolded(unit + " --tags=user-vm", "Default;Dart;");
  AwaitFolded(unit + " --kind=class-alloc --duration=200ms", "main;allocate");
  Run("systemctl stop dart");

  // Workers that are forked after the attach, with their time in the kernel.
  unit = StartUnit("forks", "sh -c 'while :; do dd if=/dev/zero of=/dev/null count=99999; done'");
  AwaitFolded(unit, "vfs_read");
  Run("systemctl stop forks");

  // The service has a mount namespace of its own, and so has the target.
  Run("mkdir /volume; mount -t tmpfs none /volume; cp /mnt/split /volume");
  unit = StartUnit("volume", "/volume/split 1000000");
  AwaitFolded(unit, "main;round_of_work;sixty");
  const std::string device = Run("stat --printf=%d /volume");
  Run("systemctl stop volume; umount /volume");
  WaitUntil("the volume's files to be closed", [&] {
    return Try("stat -L -c %d /proc/$(pidof profd)/fd/* | grep -x " + device).status != 0;
  });
  AwaitFolded(unit, "main;round_of_work;thirty");

  unit = StartUnit("idle", "sleep 1000");
  AwaitFolded(unit + " --kind=wall --duration=100ms", "clock_nanosleep");
  AwaitFolded(unit + " --kind=off-cpu --duration=100ms", "clock_nanosleep");
  AwaitOutput("profctl stacks", "clock_nanosleep");
  AwaitOutput("curl --noproxy '*' --silent 127.0.0.1:7070/view", "Chain.leaf");
  Run("profctl set --period=2ms; profctl clear; profctl detach $(pidof sleep)");

  unit = StartUnit("heap", "redis-server --save '' --bind 127.0.0.1");
  AwaitOutput("redis-cli ping", "PONG");
  Run("profctl fetch --kind=native-alloc --duration=1ms" + unit +
      "; redis-cli setrange leak 50000000 x");
  AwaitFolded(unit + " --kind=native-alloc", "setrangeCommand");
  Run("profctl set --native-alloc=off; systemctl stop heap");
  EXPECT_EQ(DaemonPid(), daemon);

  for (const std::string setting : {"events = 'per-thread'", "sampler = 'ptrace'"}) {
    Run("echo \"" + setting + "\" > /etc/profd/profd.toml; systemctl restart profd");
    AwaitFolded(StartUnit("split", "/mnt/split 1000000"), "main;round_of_work;sixty");
    Run("systemctl stop split");
  }
}

}  // namespace
}  // namespace profd::testing

// The package and the tarball, and the service under a real systemd.

#include <csignal>

#include "base/file.h"
#include "tests/service/service_test_base.h"

namespace profd::testing {
namespace {

class PackageTest : public ServiceTest {
 protected:
  // Once for all tests. Returns the path of the file whose name ends so.
  static std::string Built(const std::string& ending) {
    static const Scratch output;
    static const std::string paths =
        OutputOf({"packaging/assemble", "daemon/profd", "cli/profctl", output.path()});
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

  Subprocess* container_ = nullptr;
  std::string init_;
};

// One test, since a boot and an install take seconds.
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

}  // namespace
}  // namespace profd::testing

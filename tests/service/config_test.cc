// The config file, reloads, and the service manager's protocols.

#include <sys/socket.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/io/unix_socket.h"
#include "tests/service/service_test_base.h"

namespace profd::testing {
namespace {

class ConfigTest : public ServiceTest {
 protected:
  std::string Config(const std::string& text) { return scratch_.Write("profd.toml", text); }

  // Returns what the daemon logs about it.
  std::string Reload(const Subprocess& daemon, const std::string& text) {
    const size_t before = daemon.err().size();
    Config(text);
    daemon.Signal(SIGHUP);
    WaitUntil("the reload",
              [&] { return daemon.err().find("reload", before) != std::string::npos; });
    return daemon.err().substr(before);
  }
};

TEST_F(ConfigTest, FlagsBeatTheFileAndTheFileBeatsTheDefaults) {
  StartDaemon({"--service", "--depth=7", "--config",
               Config("\xef\xbb\xbf"
                      "depth = 9\r\nbuffer = '1M'\r\n")});
  const v1::Settings settings = Status().settings();
  EXPECT_EQ(settings.depth(), 7);
  EXPECT_EQ(settings.buffer_bytes(), 1 << 20);
  EXPECT_EQ(settings.period_ns(), 10'000'000);
}

TEST_F(ConfigTest, AnErrorStopsTheStart) {
  const std::string path = Config("depth = 9\nperoid = '1ms'\n");
  const Outcome outcome = Spawn(Profd({"--config", path})).Wait();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              HasSubstr(path + ":2: peroid: there is no such setting. Did you mean 'period'"));
  EXPECT_EQ(Spawn(Profd({"--check", "--config", Config("depth = 9")})).Wait().status, 0);
}

TEST_F(ConfigTest, ValuesAreTakenAsPeopleTypeThem) {
  const Subprocess& a = StartProgram("named_a");
  const Subprocess& b = StartProgram("named_b");
  spawn_options_.environment.push_back("HOME=" + scratch_.PathOf("home"));
  const Subprocess& daemon = StartDaemon(
      {"--off-cpu=off", "--config",
       Config("pid = '" + PidOf(a) + ", " + PidOf(b) +
              "'\nstack-copy = 'AUTO'\nsampler = 'Perf'\nprofile-dir = '~/p'\noff-cpu = true\n"
              "tls-ca = 'ca.crt'")});
  const v1::GetStatusResponse status = Status();
  EXPECT_EQ(status.targets_size(), 2);
  EXPECT_TRUE(status.settings().auto_stack_copy());
  EXPECT_FALSE(status.settings().off_cpu());
  EXPECT_TRUE(std::filesystem::is_directory(scratch_.PathOf("home/p")));
  EXPECT_THAT(daemon.err(), HasSubstr("tls-ca has no effect without --listen"));
}

TEST_F(ConfigTest, ACheckWritesNothingAndStillFindsWhatCannotBeWritten) {
  spawn_options_.environment.push_back("HOME=" + scratch_.path());
  const Argv check = Profd({"--check", "--config", Config("profile-dir = '~/p/q'\noutput = 'a'")});
  const auto before = std::filesystem::last_write_time(scratch_.path()) - std::chrono::hours(1);
  std::filesystem::last_write_time(scratch_.path(), before);
  EXPECT_EQ(Spawn(check).Wait().status, 0);
  EXPECT_TRUE(std::filesystem::last_write_time(scratch_.path()) == before);
  Config("profile-dir = 'profd.toml/p'");
  EXPECT_THAT(ErrorOf(check), HasSubstr("Not a directory"));
  Config("output = 'missing/a'");
  EXPECT_THAT(ErrorOf(check), HasSubstr("cannot write missing/a"));
  Config("profile-dir = '$HOME/p'");
  EXPECT_THAT(Spawn(check).Wait().err, HasSubstr("1: profile-dir: only a shell expands '$HOME'"));
}

TEST_F(ConfigTest, AReloadChangesTargetsAndSettingsAndKeepsSamples) {
  Subprocess& a = StartAs(UniqueName("a"), "split", {"100000"});
  const Subprocess& b = StartAs(UniqueName("b"), "named_b");
  const Subprocess& daemon =
      StartDaemon({"--config", Config("name = '^" + UniqueName("a") + "$'")});
  a.Tell();
  AwaitSamples(50);
  Ctl({"set", "--depth=33"});
  EXPECT_THAT(Reload(daemon, "name = '^" + UniqueName("b") + "$'\nperiod = '2ms'\nbuffer = '9M'"),
              HasSubstr("only a restart changes buffer"));
  const v1::GetStatusResponse status = Status();
  EXPECT_EQ(status.settings().period_ns(), 2'000'000);
  EXPECT_EQ(status.settings().depth(), 33);
  ASSERT_EQ(status.targets_size(), 2);
  EXPECT_EQ(status.targets(0).state(), v1::Target::DETACHED);
  EXPECT_EQ(status.targets(1).pid(), b.pid());
  EXPECT_GE(Fetch().total(), 50);
}

TEST_F(ConfigTest, AFailedReloadKeepsAllOldSettings) {
  const Subprocess& daemon = StartDaemon({"--config", Config("period = '3ms'")});
  EXPECT_THAT(Reload(daemon, "period = '4ms'\ndepth = -1"), HasSubstr("profd.toml:2: depth: "));
  EXPECT_THAT(Reload(daemon, "period = '4ms'\nprofile-dir = '/dev/null/x'"),
              HasSubstr("old settings stay"));
  EXPECT_EQ(Status().settings().period_ns(), 3'000'000);
  EXPECT_THAT(Ctl({"status"}), HasSubstr("reload failed"));
  Reload(daemon, "");
  EXPECT_EQ(Status().settings().period_ns(), 1'000'000);
  EXPECT_THAT(Ctl({"status"}), Not(HasSubstr("reload failed")));
}

TEST_F(ConfigTest, ItIsStartedByItsSocketAndReportsToTheManager) {
  const std::string notify_path = scratch_.PathOf("notify");
  const sockaddr_un address = SocketAddress(notify_path).value();
  const ScopedFd notify(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ASSERT_EQ(bind(notify.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  const auto await = [&](const std::string& state) {
    WaitUntil(state, [&] {
      std::array<char, 512> message{};
      return recv(notify.get(), message.data(), message.size() - 1, 0) > 0 &&
             std::string_view(message.data()).starts_with(state);
    });
  };
  Subprocess& daemon = Spawn({"systemd-socket-activate", "--listen", socket_, "--setenv",
                              "NOTIFY_SOCKET=" + notify_path, "--setenv", "WATCHDOG_USEC=300000",
                              Profd({})[0], "--config", Config("")});
  daemon.Await("Listening on");
  EXPECT_EQ(Status().pid(), daemon.pid());
  await("READY=1");
  await("WATCHDOG=1");
  await("WATCHDOG=1");
  Subprocess& program = StartProgram("named_a");
  Ctl({"attach", PidOf(program)});
  Finish(program);
  EXPECT_GT(Fetch().PercentWith("main;in_a"), 95);
  daemon.Signal(SIGHUP);
  await("RELOADING=1");
  await("READY=1");
  daemon.Signal(SIGTERM);
  await("STOPPING=1");
  EXPECT_EQ(daemon.Wait().status, 0);
  EXPECT_EQ(access(socket_.c_str(), F_OK), 0) << "the socket is the manager's";
}

}  // namespace
}  // namespace profd::testing

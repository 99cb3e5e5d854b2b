// The HTTP routes, with curl, `go tool pprof` and Prometheus as clients.

#include "tests/service/service_test_base.h"

namespace profd::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::EndsWith;

constexpr const char* kToken = "0123456789abcdef0123";

class HttpTest : public ServiceTest {
 protected:
  void Serve(const Subprocess& target, const Argv& arguments = {}) {
    url_ = "http://" + AddressOf(AttachTo(target, Argv{"--http=127.0.0.1:0"} + arguments), "http");
  }

  // The body, and then the status.
  std::string Get(const std::string& path, const Argv& arguments = {}) {
    return Curl(url_ + path, arguments);
  }

  std::string Curl(const std::string& url, const Argv& arguments = {}) {
    const Argv curl = {"curl",      "--noproxy",   "*",           "--silent",
                       "--globoff", "--write-out", "%{http_code}"};
    return RunToEnd(curl + arguments + Argv{url}, spawn_options_).out;
  }

  std::string Pprof(const Argv& arguments) {
    return OutputOf(Argv{"go", "tool", "pprof", "-top"} + arguments,
                    {.environment = {"HOME=" + scratch_.path(), "NO_PROXY=*"}});
  }

  std::string url_;
};

TEST_F(HttpTest, ItIsOffByDefaultAndNeedsATokenOffLoopback) {
  EXPECT_THAT(StartDaemon().err(), Not(HasSubstr("http")));
  const Outcome outcome = Spawn(Profd({"--http=0.0.0.0:0", "--check"})).Wait();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("--http-token-file"));
}

TEST_F(HttpTest, GoToolPprofScrapesTheCpuOfOneTarget) {
  const Subprocess& a = StartProgram("split", {"100000"});
  const Subprocess& b = Spawn({"sh", "-c", "while :; do :; done"});
  Serve(a, {"--pid", PidOf(b), "--http-token-file",
            scratch_.Write("token", std::string(kToken) + "\r\n")});
  a.Tell();
  const std::string with_token = "http://any:" + std::string(kToken) + "@" + url_.substr(7);
  const std::string top = Pprof({with_token + "/debug/pprof/profile?seconds=1&target=" + PidOf(a)});
  EXPECT_THAT(top, HasSubstr("Duration: 1s"));
  EXPECT_THAT(top, ContainsRegex("(100|9[89][.0-9]*)%  round_of_work\n"));
}

TEST_F(HttpTest, HeapRoutesShowWhatIsTrackedAndStartNothing) {
  Subprocess& target = StartReady({Install("tests/heap/target")});
  Serve(target);
  for (const char* path : {"/debug/pprof/heap", "/debug/pprof/allocs?seconds=0.1"}) {
    EXPECT_THAT(Get(path), EndsWith("--kind=native-alloc --pid " + PidOf(target) + "`\n409"));
  }
  EXPECT_FALSE(Status().targets(0).has_heap());
  Ctl({"set", "--alloc-interval=1", "--native-alloc=on"});
  target.Tell("leak 100 1000");
  target.Tell("churn 300 1000");
  target.Await("done 2.");
  const std::string heap = Pprof({"-unit=B", url_ + "/debug/pprof/heap"});
  EXPECT_THAT(heap, HasSubstr("Type: inuse_space"));
  EXPECT_THAT(heap, ContainsRegex("100000B +100%  [^\n]*LeakOne"));
  EXPECT_THAT(Pprof({"-unit=B", url_ + "/debug/pprof/allocs"}), HasSubstr("of 400000B total"));
  EXPECT_THAT(Pprof({"-sample_index=alloc_objects", url_ + "/debug/pprof/heap"}),
              HasSubstr("of 400 total"));
  EXPECT_THAT(Get("/targets"), HasSubstr(R"("__meta_profd_heap":"true")"));
}

TEST_F(HttpTest, TheFrontPageListsTargetsAndLeadsToAFlameGraph) {
  const Subprocess& busy = StartAs("<i>busy", "split", {"100000"});
  const Subprocess& idle = StartProgram("named_a");
  Serve(busy, {"--pid", PidOf(idle)});
  busy.Tell();
  EXPECT_THAT(Get("/"), ::testing::AllOf(HasSubstr("&lt;i&gt;busy"), HasSubstr("named_a")));
  const std::string both = "&pid=" + PidOf(busy) + "&pid=" + PidOf(idle);
  EXPECT_THAT(Get("/view?duration=300ms" + both), HasSubstr("round_of_work"));
  EXPECT_THAT(Get("/view?last=1h&pid=" + PidOf(idle)), Not(HasSubstr("round_of_work")));
  EXPECT_THAT(Get("/view?kind=wall&duration=200ms" + both), HasSubstr("fgets"));
  EXPECT_THAT(Get("/view?kind=native-alloc&duration=1ms"), EndsWith("409"));
  EXPECT_THAT(Get("/view?kind=heap"), EndsWith("400"));
}

TEST_F(HttpTest, BadRequestsAreRefused) {
  Serve(StartProgram("named_a"), {"--http-host=web1.test"});
  EXPECT_THAT(Get("/metrics", {"-H", "Host: attacker.test"}), EndsWith("--http-host\n403"));
  EXPECT_THAT(Get("/metrics", {"-H", "Host:"}), EndsWith("403"));
  EXPECT_THAT(Get("/metrics", {"-H", "Host: WEB1.test:80"}), EndsWith("200"));
  EXPECT_THAT(Get("/metrics", {"-X", "POST"}), EndsWith("405"));
  EXPECT_THAT(Get("/../etc/passwd", {"--path-as-is"}), EndsWith("404"));
  EXPECT_THAT(Get("/debug/pprof/profile?seconds=1&target=1"), EndsWith("404"));
  for (const std::string seconds : {"0", "-1", "x", "1e9", "3601"}) {
    EXPECT_THAT(Get("/debug/pprof/profile?seconds=" + seconds), EndsWith("3600\n400"));
  }
}

TEST_F(HttpTest, AParameterIsFollowed) {
  const Subprocess& busy = StartProgram("split", {"100000"});
  const Subprocess& idle = StartProgram("named_a");
  Serve(busy, {"--pid", PidOf(idle)});
  const std::string waits = Pprof({url_ + "/debug/pprof/profile?kind=off-cpu&seconds=0.2"});
  EXPECT_THAT(waits, ::testing::AllOf(HasSubstr("Type: off_cpu"), HasSubstr("fgets")));

  const std::string quiet = "from=" + std::to_string(Status().now_ns() / 1000 - 200'000) + "us";
  const std::string now = "from=@" + OutputOf({"date", "+%s.%N"}).substr(0, 17);
  busy.Tell();
  EXPECT_THAT(Pprof({url_ + "/debug/pprof/profile?duration=300ms&" + now}),
              ::testing::AllOf(HasSubstr("Duration: 300ms"), HasSubstr("round_of_work")));
  EXPECT_THAT(Get("/view?thread=sp*&" + now), HasSubstr("round_of_work"));
  EXPECT_THAT(Get("/view?duration=100ms&" + quiet),
              ::testing::AllOf(EndsWith("200"), Not(HasSubstr("round_of_work"))));
  EXPECT_THAT(Get("/view?thread=none"), EndsWith("404"));
  EXPECT_THAT(Get("/view?service=split&service=splat"), HasSubstr("the service 'splat'"));
  EXPECT_THAT(Get("/metrics?target=" + PidOf(idle)),
              ::testing::AllOf(HasSubstr("named_a"), Not(HasSubstr("split"))));
  // As Parca and Alloy send it when their config has `params`.
  EXPECT_THAT(Get("/debug/pprof/profile?seconds=.1&seconds=.1&debug=0&", {"-o", "/dev/null"}),
              "200");
}

TEST_F(HttpTest, AnyOtherIsRefusedByName) {
  Serve(StartProgram("named_a"));
  for (const auto& [path, phrase] : std::vector<std::pair<std::string, std::string>>{
           {"/?pid=1", "no parameter 'pid'"},
           {"/targets?unit=a", "no parameter 'unit'"},
           {"/metrics?pid=1", "no parameter 'pid'"},
           {"/view?format=json", "no parameter 'format'"},
           {"/view?pid=", "pid: it has no value"},
           {"/view?alloc=total", "alloc is for allocation profiles"},
           {"/view?kind=cpu&kind=wall", "kind: it has several values"},
           {"/view?last=1s&duration=1s", "one window"},
           {"/view?from=2us&to=1us", "from is later than to"},
           {"/view?from=@8000000000&duration=1s", "from: the window must end at most 1h"},
           {"/debug/pprof/profile?seconds=1&last=1s", "one window"},
           {"/debug/pprof/profile?hz=100", "no parameter 'hz'"},
           {"/debug/pprof/profile?kind=native-alloc", "use /debug/pprof/heap"},
           {"/debug/pprof/heap?kind=cpu", "no parameter 'kind'"},
           {"/debug/pprof/heap?gc=1&debug=1", "debug: there is no text form"}}) {
    EXPECT_THAT(Get(path), ::testing::AllOf(HasSubstr(phrase), EndsWith("400"))) << path;
  }
}

TEST_F(HttpTest, WithATokenNothingElseWillDo) {
  Serve(StartProgram("named_a"), {"--http-token-file", scratch_.Write("token", kToken)});
  const std::string header = "Authorization: Bearer ";
  EXPECT_THAT(Get("/metrics"), EndsWith("401"));
  EXPECT_THAT(Get("/metrics", {"-H", header}), EndsWith("401"));
  EXPECT_THAT(Get("/metrics", {"-H", header + kToken + kToken}), EndsWith("401"));
  EXPECT_THAT(Get("/metrics", {"-H", header + kToken}), EndsWith("200"));
}

TEST_F(HttpTest, WithoutATokenALocalUserSeesOnlyTheirOwn) {
  REQUIRE_ROOT();
  const Subprocess& roots = StartProgram("named_a");
  spawn_options_.user = kNobody;
  const Subprocess& own = StartProgram("named_b");
  spawn_options_.user.reset();
  Serve(roots, {"--pid", PidOf(own)});
  spawn_options_.user = kNobody;
  for (const char* path : {"/targets", "/metrics"}) {
    EXPECT_THAT(Get(path), ::testing::AllOf(HasSubstr("named_b"), Not(HasSubstr("named_a"))));
  }
  EXPECT_THAT(Get("/debug/pprof/profile?last=1s&pid=" + PidOf(roots)), EndsWith("403"));
  EXPECT_THAT(Get("/debug/pprof/heap?pid=" + PidOf(roots)), EndsWith("403"));
}

TEST_F(HttpTest, PrometheusScrapesMetricsAndDiscoversEachTarget) {
  const Subprocess& a = StartAs("odd\"na\\me\n\xff", "split", {"100000"});
  const Subprocess& b = StartProgram("named_b");
  Serve(a, {"--pid", PidOf(b)});
  a.Tell();
  const std::string metrics = scratch_.PathOf("metrics");
  Get("/metrics", {"-o", metrics});
  OutputOf({"sh", "-c", R"(promtool check metrics < "$0")", metrics});

  const std::string config =
      "global: {scrape_interval: 200ms}\nscrape_configs:\n"
      "- {job_name: daemon, static_configs: [{targets: ['" +
      url_.substr(7) +
      "']}]}\n"
      "- {job_name: found, http_sd_configs: [{url: '" +
      url_ + "/targets'}]}\n";
  const Subprocess& prometheus =
      Spawn({"prometheus", "--config.file", scratch_.Write("prometheus.yml", config),
             "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"});
  const std::string api =
      "http://" + prometheus.Await("msg=\"Listening on\" address=") + "/api/v1/";
  const auto answers = [&](const std::string& query) {
    return Curl(api + "query", {"--data-urlencode", "query=" + query}).find("\"value\"") !=
           std::string::npos;
  };
  WaitUntil("a scrape", [&] {
    return answers("profd_target_samples_total{job='daemon',pid='" + PidOf(a) + "'} > 100") &&
           answers("sum(up{job='found'}) == 2");
  });
  const std::string targets = Curl(api + "targets");
  EXPECT_THAT(targets, HasSubstr("\"pid\":\"" + PidOf(b) + "\",\"service\":\"named_b\""));
  EXPECT_THAT(targets, HasSubstr("?target=" + PidOf(a) + "\""));
}

}  // namespace
}  // namespace profd::testing

#include "collector/proc/cgroup.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(Cgroup, ReadsBothVersions) {
  EXPECT_EQ(Cgroup::Parse("0::/a:b/c.service\n").path, "/a:b/c.service");
  EXPECT_EQ(Cgroup::Parse("4:memory:/elsewhere/x\n1:name=systemd:/b.scope\n0::/\n").path,
            "/b.scope");
  EXPECT_EQ(Cgroup::Parse("").path, "");
}

TEST(Cgroup, NamesUnitsAndContainers) {
  const std::string id = "0123456789ab" + std::string(52, 'f');
  EXPECT_EQ(Cgroup{"/system.slice/redis.service/workers"}.Unit(), "redis.service");
  EXPECT_EQ(Cgroup{"/user.slice/user@1.service/app.slice/a.scope"}.Unit(), "a.scope");
  EXPECT_EQ(Cgroup{"/system.slice/redis.service"}.Container(), "");
  for (const std::string& path :
       {"/docker/" + id, "/system.slice/docker-" + id + ".scope",
        "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope",
        "/machine.slice/libpod-" + id + ".scope/container"}) {
    EXPECT_EQ(Cgroup{path}.Container(), "0123456789ab") << path;
  }
  EXPECT_EQ(Cgroup{"/lxc.payload.db/init.scope"}.Container(), "db");
}

TEST(Cgroup, MatchesWholeNames) {
  const Cgroup cgroup{"/system.slice/redis-cache.service"};
  EXPECT_TRUE(cgroup.IsWithin("/"));
  EXPECT_TRUE(cgroup.IsWithin("/system.slice/"));
  EXPECT_FALSE(cgroup.IsWithin("/system.slice/redis"));
  EXPECT_TRUE(cgroup.IsInUnit("redis-cache"));
  EXPECT_TRUE(cgroup.IsInUnit("system.slice"));
  EXPECT_FALSE(cgroup.IsInUnit("redis"));
}

}  // namespace
}  // namespace profd

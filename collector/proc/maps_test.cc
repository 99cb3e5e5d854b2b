#include "collector/proc/maps.h"

#include <gtest/gtest.h>
#include <sys/sysmacros.h>

namespace profd {
namespace {

TEST(Maps, ParsesFilesAnonymousMemoryAndOddNames) {
  const std::vector<MapsEntry> entries = ParseMaps(
      "00400000-00452000 r-xp 00001000 fe:1a 173521      /opt/my app (deleted)\n"
      "nonsense\n"
      "7f0000000000-7f0000001000 rw-p 00000000 00:00 0 \n"
      "7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0   [vdso]");
  ASSERT_EQ(entries.size(), 3);
  EXPECT_EQ(entries[0].range, (AddressRange{0x400000, 0x452000}));
  EXPECT_EQ(entries[0].file_offset, 0x1000);
  EXPECT_EQ(entries[0].device, makedev(0xfe, 0x1a));
  EXPECT_EQ(entries[0].inode, 173521);
  EXPECT_EQ(entries[0].path, "/opt/my app");
  EXPECT_TRUE(entries[0].executable && !entries[0].writable);
  EXPECT_TRUE(entries[1].writable && !entries[1].executable && !entries[1].has_file());
  EXPECT_EQ(entries[1].path, "");
  EXPECT_EQ(entries[2].path, "[vdso]");
}

}  // namespace
}  // namespace profd

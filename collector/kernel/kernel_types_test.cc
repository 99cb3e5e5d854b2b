#include "collector/kernel/kernel_types.h"

#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/utsname.h>

#include <cstddef>

namespace profd {
namespace {

// The structs that the kernel shares with programs have a known layout.
TEST(KernelTypes, AgreesWithTheKernelsPublicHeaders) {
  const absl::StatusOr<KernelTypes> types = KernelTypes::Read();
  ASSERT_TRUE(types.ok()) << types.status();
  EXPECT_EQ(types->OffsetOf("perf_event_attr", "sample_stack_user"),
            offsetof(perf_event_attr, sample_stack_user));
  // This one lies in a union without a name.
  EXPECT_EQ(types->OffsetOf("perf_event_attr", "wakeup_watermark"),
            offsetof(perf_event_attr, wakeup_watermark));
  EXPECT_EQ(types->SizeOf("new_utsname"), sizeof(utsname));
  EXPECT_EQ(types->OffsetOf("perf_event_attr", "sample"), std::nullopt);
  EXPECT_EQ(types->SizeOf("perf_event_att"), std::nullopt);
}

}  // namespace
}  // namespace profd

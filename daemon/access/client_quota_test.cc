#include "daemon/access/client_quota.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

ClientId User(char name) { return {ClientId::Kind::kUser, static_cast<uint64_t>(name)}; }

TEST(ClientQuotaTest, UsersTogetherCannotUseUpWhatOperatorsHave) {
  ClientQuota quota({"things", /*each_user=*/2, /*all_users=*/3, /*operators=*/1, "Drop one"});
  std::vector<ClientQuota::Place> held;
  for (const char name : {'a', 'a', 'b'}) held.push_back(quota.Take(User(name)).value());
  EXPECT_EQ(quota.Take(User('a')).status().message(),
            "too many things: the limit is 2 for each user. Drop one");
  EXPECT_TRUE(absl::IsResourceExhausted(quota.Take(User('c')).status()));
  held.push_back(quota.Take({}).value());
  EXPECT_TRUE(absl::IsResourceExhausted(quota.Take({}).status()));
  held.erase(held.begin());
  EXPECT_TRUE(quota.Take(User('c')).ok());
}

}  // namespace
}  // namespace profd

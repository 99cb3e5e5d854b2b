#include "engine/tracking/runtime/sdk_link.h"

#include "base/units.h"
#include "collector/tags/discovery.h"

namespace profd {
namespace {

constexpr Duration kLongestBackoff = std::chrono::seconds(32);

}  // namespace

void SdkLink::Announce() {
  Inherit();
  announced_ = true;
}

void SdkLink::Inherit() {
  in_use_ = true;
  next_search_ = {};
}

void SdkLink::Search() {
  const bool was_expected = next_search_ == MonoTime();
  announced_ = false;
  next_search_ = clock_.Now() + backoff_;
  backoff_ = std::min(2 * backoff_, kLongestBackoff);
  const ProcDir* dir = program_.OpenAccess().proc_dir();
  if (dir == nullptr) return;
  absl::StatusOr<SdkSegment> segment = FindSdkSegment(*dir);
  if (absl::IsNotFound(segment.status())) {
    // If it was expected, the program has gone. One that still runs later never had it.
    in_use_ &= was_expected;
    return;
  }
  in_use_ = segment.ok();
  refusal_ = segment.status();
  if (!segment.ok()) return;
  follower_ = std::make_unique<SdkFollower>(std::make_shared<const ProcDir>(*dir),
                                            *std::move(segment), program_.code());
}

void SdkLink::Poll() {
  if (follower_ == nullptr && announced_) Search();
  if (follower_ == nullptr) return;
  follower_->Poll();
  lost_code_ = follower_->lost_code();
  missed_objects_ = follower_->missed_objects();
}

bool SdkLink::Tag(SampleContext& context, MonoTime time) {
  if (follower_ == nullptr && time >= next_search_) Search();
  bool complete = !in_use_;
  if (follower_ != nullptr) {
    complete = follower_->Tag(context, time);
  } else {
    context.vm_tag = context.user_tag = context.task = in_use_ ? kLostTagName : "";
  }
  lost_tags_ |= !complete;
  return complete;
}

void SdkLink::Finish() {
  if (follower_ != nullptr) Poll();
  follower_ = nullptr;
}

std::vector<std::string> SdkLink::Advice() const {
  std::vector<std::string> advice;
  if (!refusal_.ok()) {
    advice.push_back("Its tags are inferred: " + std::string(refusal_.message()) + ".");
  }
  if (lost_tags_) {
    advice.emplace_back(
        "[Unknown Tag] marks tags that were gone before profd could read them: the process or "
        "thread ended at once, or its SDK logs overran. For the latter, raise PROFD_MAX_LOGS.");
  }
  if (missed_objects_) {
    advice.emplace_back(
        "Its class totals are too low: profd was stalled, and the program stopped sampling.");
  }
  if (lost_code_ > 0) {
    advice.push_back("The SDK lost the name of " + CountOf(lost_code_, "code region") +
                     ". Raise PROFD_MAX_CODE or PROFD_NAME_BYTES.");
  }
  return advice;
}

}  // namespace profd

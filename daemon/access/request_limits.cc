#include "daemon/access/request_limits.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"
#include "daemon/fetch_window.h"

namespace profd {
namespace {

// Each is compared with every target on the ingest thread, or with every context of a profile.
constexpr int kMostValues = 1024;
constexpr Duration kLongestWait = std::chrono::days(7);
constexpr Duration kShortestInterval = std::chrono::milliseconds(100);

int ValuesIn(const v1::FetchRequest& request) {
  const v1::Filter& filter = request.filter();
  const v1::Selection& targets = request.targets();
  return filter.pids_size() + filter.threads_size() + filter.tasks_size() + filter.vm_tags_size() +
         filter.user_tags_size() + filter.classes_size() + targets.services_size() +
         targets.units_size() + targets.containers_size() + targets.series_size();
}

absl::Status TooNew(const std::string& what) {
  return absl::UnimplementedError("this daemon has no " + what + ". Upgrade it");
}

absl::Status CheckFitsKind(const v1::FetchRequest& request) {
  const v1::Kind kind = request.kind();
  if (!v1::Kind_IsValid(kind)) return TooNew(absl::StrCat("kind ", kind));
  if (!v1::Allocations::View_IsValid(request.alloc())) {
    return TooNew(absl::StrCat("alloc view ", request.alloc()));
  }
  if (kind == v1::KIND_CLASS_ALLOC) return {};
  if (request.alloc() != v1::Allocations::LIVE && kind != v1::KIND_NATIVE_ALLOC) {
    return absl::InvalidArgumentError("alloc is for allocations. Set kind to KIND_NATIVE_ALLOC");
  }
  if (request.filter().classes().empty()) return {};
  return absl::InvalidArgumentError(
      "filter.classes is for a runtime's objects. Set kind to KIND_CLASS_ALLOC");
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the requests' types nest.
absl::Status CheckFieldsAreKnown(const google::protobuf::Message& request) {
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(request); !unknown.empty()) {
    return TooNew(absl::StrCat("field ", unknown.field(0).number(), " in ", request.GetTypeName()));
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    RETURN_IF_ERROR(CheckFieldsAreKnown(reflection.GetMessage(request, field)));
  }
  return {};
}

absl::Status CheckRequest(const v1::FetchRequest& request) {
  RETURN_IF_ERROR(CheckFitsKind(request));
  if (ValuesIn(request) > kMostValues || request.ByteSizeLong() > kLargestRequestBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request is too large: the limit is ", FormatCount(kMostValues),
        " values in its filters, and ", FormatSize(kLargestRequestBytes), ". Fetch it in parts"));
  }
  if (WatchTime(request) > kLongestWait) {
    return absl::InvalidArgumentError(
        "a fetch can wait for at most 7 days. For longer, start profd with --profile-dir");
  }
  return {};
}

Duration IntervalOf(const v1::WatchRequest& request) {
  return request.interval_ns() == 0 ? std::chrono::seconds(1)
                                    : FromNanos(request.interval_ns()).time_since_epoch();
}

absl::Status CheckRequest(const v1::WatchRequest& request) {
  const Duration interval = IntervalOf(request);
  if (request.fetch().has_duration_ns()) {
    return absl::InvalidArgumentError("a watch takes no fetch.duration_ns. Use last_ns");
  }
  if (interval < kShortestInterval || interval > kLongestWait) {
    return absl::InvalidArgumentError(
        "a watch needs an interval of at least 100 ms and at most 7 days");
  }
  return CheckRequest(request.fetch());
}

}  // namespace profd

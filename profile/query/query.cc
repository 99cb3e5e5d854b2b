#include "profile/query/query.h"

#include <absl/strings/str_cat.h>

#include "base/input/values.h"
#include "base/text.h"
#include "profile/near_matches.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

void AddNames(const std::vector<std::string>& names,
              google::protobuf::RepeatedPtrField<std::string>& list) {
  for (const std::string& name : names) list.Add(ValidUtf8(name));
}

}  // namespace

absl::Status ReadKind(const Query& query, v1::FetchRequest& request) {
  if (query.event) {
    const absl::StatusOr<int> event = Choose(*query.event, kEventNames);
    if (!event.ok()) return Invalid(query.dashes, "event ", event.status().message());
    request.set_event(kEventNames[*event]);
    request.set_kind(v1::KIND_EVENT);
  }
  if (query.kind) {
    const absl::StatusOr<int> kind = Choose(*query.kind, kKindNames);
    if (!kind.ok()) return Invalid(query.dashes, "kind ", kind.status().message());
    request.set_kind(static_cast<v1::Kind>(*kind));
  }
  if (query.alloc) {
    const absl::StatusOr<int> view = Choose(*query.alloc, kViewNames);
    if (!view.ok()) return Invalid(query.dashes, "alloc ", view.status().message());
    request.set_alloc(static_cast<v1::Allocations::View>(*view));
  }
  return {};
}

absl::Status CheckFitsKind(const Query& query, const v1::FetchRequest& request) {
  const std::string& dashes = query.dashes;
  const KindTraits& kind = TraitsOf(request.kind());
  if (query.event && !kind.takes_event()) {
    return Invalid(dashes, "event is for ", dashes, "kind=event. Leave out ", dashes,
                   "kind=", kind.flag);
  }
  if (kind.takes_event() && request.event().empty()) {
    return Invalid(dashes, "kind=event needs the event's name. Add ", dashes,
                   "event=NAME, which takes ",
                   Listed({kEventNames.begin(), kEventNames.end()}, " or "));
  }
  if (query.alloc && !kind.is_allocation) {
    return Invalid(dashes, "alloc is for allocation profiles. Use it with ", dashes,
                   "kind=native-alloc");
  }
  if (query.alloc && request.alloc() == v1::Allocations::LIVE && !kind.tracks_heap()) {
    return Invalid("a runtime does not report when its objects die. Leave out ", dashes,
                   "alloc=live");
  }
  if (!query.classes.empty() && !kind.has_classes) {
    return Invalid(dashes, "class is for a runtime's objects. Use it with ", dashes,
                   "kind=class-alloc");
  }
  return {};
}

absl::Status ReadFilters(const Query& query, v1::FetchRequest& request) {
  std::vector<pid_t> pids;
  for (const std::string& text : query.pids) {
    const absl::Status status = AddPids(text, pids);
    if (!status.ok()) return Invalid(query.dashes, "pid: ", status.message());
  }
  v1::Filter& filter = *request.mutable_filter();
  filter.mutable_pids()->Add(pids.begin(), pids.end());
  if (query.no_children && pids.empty()) {
    return Invalid(query.dashes, "no-children narrows ", query.dashes, "pid. Give that too");
  }
  filter.set_no_children(query.no_children);
  AddNames(query.threads, *filter.mutable_threads());
  AddNames(query.tasks, *filter.mutable_tasks());
  AddNames(query.vm_tags, *filter.mutable_vm_tags());
  AddNames(query.user_tags, *filter.mutable_user_tags());
  AddNames(query.classes, *filter.mutable_classes());
  v1::Selection& targets = *request.mutable_targets();
  AddNames(query.services, *targets.mutable_services());
  AddNames(query.units, *targets.mutable_units());
  AddNames(query.containers, *targets.mutable_containers());
  return {};
}

}  // namespace profd

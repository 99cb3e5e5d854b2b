#include "cli/saved_view.h"

#include <algorithm>

#include "base/text.h"
#include "export/saved.h"
#include "profile/kind_names.h"
#include "profile/view.h"
#include "profile/weight.h"

namespace profd {
namespace {

// A file holds one kind and one view, which the flags can only confirm.
absl::Status CheckHolds(const std::string& path, const v1::Header& header,
                        const Invocation& invocation) {
  const Query& query = invocation.query;
  const v1::Allocations::View view = header.allocations().view();
  v1::Kind kind = header.kind();
  if (query.alloc && !IsAllocation(header)) kind = v1::KIND_NATIVE_ALLOC;
  if (!query.classes.empty()) kind = v1::KIND_CLASS_ALLOC;
  if (query.kind) kind = invocation.fetch.kind();
  v1::FetchRequest wanted;
  wanted.set_kind(kind);
  wanted.set_alloc(query.alloc ? invocation.fetch.alloc() : view);
  RETURN_IF_ERROR(CheckFitsKind(query, wanted));
  const std::string has = KindFlags(header.kind(), view);
  const std::string asked = KindFlags(kind, wanted.alloc());
  if (has == asked) return {};
  return absl::FailedPreconditionError(
      Printable(path) + " holds only " + has + ". " +
      (header.kind() == v1::KIND_WALL && kind == v1::KIND_OFF_CPU
           ? "For its waits, give --vm-tag=Blocked --vm-tag=Preempted in place of --kind"
           : "Save the other with `profctl fetch " + asked + " -o NAME.profd`"));
}

}  // namespace

absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation) {
  ASSIGN_OR_RETURN(v1::Profile base, ReadSaved(path));
  const v1::Header& header = base.header();
  RETURN_IF_ERROR(CheckHolds(path, header, invocation));
  const uint64_t end = header.end_ns();
  v1::FetchRequest request = invocation.fetch;
  RETURN_IF_ERROR(SetWindow(invocation.query.window, Clocks::Of(end, header.wall_clock_offset_ns()),
                            invocation.query.dashes, request));
  v1::Filter& filter = *request.mutable_filter();
  if (request.has_last_ns()) filter.set_from_ns(end - std::min(end, request.last_ns()));
  if (request.has_duration_ns()) filter.set_to_ns(filter.from_ns() + request.duration_ns());
  v1::Shape shape = invocation.fetch.shape();
  if (invocation.is_export()) shape.set_detail(DetailFor(invocation.format, header.kind()));
  return BuildView(std::move(base), filter, shape);
}

}  // namespace profd

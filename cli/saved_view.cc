#include "cli/saved_view.h"

#include <algorithm>

#include "base/text.h"
#include "export/formats/saved.h"
#include "profile/sample_type.h"
#include "profile/view/view.h"

namespace profd {
namespace {

// A file holds one kind, with one view or one event, which the flags can only confirm.
absl::Status CheckHolds(const std::string& path, const v1::Header& header,
                        const Invocation& invocation) {
  const Query& query = invocation.flags.query;
  const v1::Allocations::View view = header.allocations().view();
  v1::Kind kind = header.kind();
  if (query.alloc && !IsAllocation(header)) kind = v1::KIND_NATIVE_ALLOC;
  if (!query.classes.empty()) kind = v1::KIND_CLASS_ALLOC;
  if (query.kind || query.event) kind = invocation.fetch.kind();
  v1::FetchRequest wanted;
  wanted.set_kind(kind);
  wanted.set_alloc(query.alloc ? invocation.fetch.alloc() : view);
  if (TraitsOf(header.kind()).takes_event()) wanted.set_event(header.sample_type().name());
  if (query.event) wanted.set_event(invocation.fetch.event());
  RETURN_IF_ERROR(CheckFitsKind(query, wanted));
  const std::string has = KindFlags(header);
  const std::string asked = KindFlags(kind, wanted.alloc(), wanted.event());
  if (has == asked) return {};
  return absl::FailedPreconditionError(
      Printable(path) + " holds only " + has + ". " +
      (header.kind() == v1::KIND_WALL && kind == v1::KIND_OFF_CPU
           ? "For its waits, give --vm-tag=Blocked --vm-tag=Preempted in place of --kind"
           : "Save the other with `profctl fetch " + asked + " -o NAME.profd`"));
}

// With two files, an error must say which it is about.
absl::StatusOr<NamedProfile> ReadSide(const std::string& path, const Invocation& invocation) {
  absl::StatusOr<v1::Profile> profile = ViewSaved(path, invocation);
  if (profile.ok()) return NamedProfile{path, *std::move(profile)};
  const std::string message(profile.status().message());
  if (message.find(Printable(path)) != std::string::npos) return profile.status();
  return absl::Status(profile.status().code(), Printable(path) + ": " + message);
}

}  // namespace

absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation) {
  ASSIGN_OR_RETURN(v1::Profile base, ReadSaved(path));
  const v1::Header& header = base.header();
  RETURN_IF_ERROR(CheckHolds(path, header, invocation));
  const uint64_t end = header.end_ns();
  v1::FetchRequest request = invocation.fetch;
  RETURN_IF_ERROR(SetWindow(invocation.flags.query.window,
                            Clocks::Of(end, header.wall_clock_offset_ns()),
                            invocation.flags.query.dashes, request));
  v1::Filter& filter = *request.mutable_filter();
  if (request.has_last_ns()) filter.set_from_ns(end - std::min(end, request.last_ns()));
  if (request.has_duration_ns()) filter.set_to_ns(filter.from_ns() + request.duration_ns());
  v1::Shape shape = invocation.fetch.shape();
  if (invocation.is_export()) FitShape(invocation.format, header.kind(), invocation.options, shape);
  return BuildView(std::move(base), filter, shape);
}

absl::StatusOr<Comparison> CompareSaved(const Invocation& invocation) {
  ASSIGN_OR_RETURN(NamedProfile before, ReadSide(invocation.file, invocation));
  ASSIGN_OR_RETURN(NamedProfile after, ReadSide(invocation.flags.after.value_or(""), invocation));
  return Compare(std::move(before), std::move(after),
                 invocation.flags.absolute ? Scale::kAbsolute : Scale::kShare);
}

}  // namespace profd

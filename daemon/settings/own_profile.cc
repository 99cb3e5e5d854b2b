#include "daemon/settings/own_profile.h"

#include "profile/query/query.h"

namespace profd {

absl::StatusOr<v1::FetchRequest> OwnProfile(const Options& options) {
  v1::FetchRequest request;
  if (options.engine.off_cpu) request.set_kind(v1::KIND_WALL);
  if (options.engine.native_alloc) request.set_kind(v1::KIND_NATIVE_ALLOC);
  const Query query{.kind = options.kind, .alloc = options.alloc, .event = options.event};
  RETURN_IF_ERROR(ReadKind(query, request));
  RETURN_IF_ERROR(CheckFitsKind(query, request));
  return request;
}

}  // namespace profd

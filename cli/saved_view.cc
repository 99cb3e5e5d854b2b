#include "cli/saved_view.h"

#include <algorithm>

#include "cli/time_flag.h"
#include "export/saved.h"
#include "profile/view.h"

namespace profd {

absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation) {
  ASSIGN_OR_RETURN(v1::Profile base, ReadSaved(path));
  const uint64_t end = base.header().end_ns();
  v1::Filter filter = invocation.fetch.filter();
  RETURN_IF_ERROR(SetWindow(invocation.from, invocation.to,
                            Clocks::Of(end, base.header().wall_clock_offset_ns()), filter));
  if (invocation.fetch.has_last_ns()) {
    filter.set_from_ns(end - std::min(end, invocation.fetch.last_ns()));
  }
  v1::Shape shape = invocation.fetch.shape();
  if (invocation.is_export()) shape.set_detail(DetailFor(invocation.format, base.header().kind()));
  return BuildView(std::move(base), filter, shape);
}

}  // namespace profd

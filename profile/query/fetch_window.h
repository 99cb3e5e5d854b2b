#pragma once

#include <string>

#include "base/clock.h"
#include "proto/service.pb.h"

namespace profd {

// The window that a request names, apart from a duration that starts now.
TimeRange RequestedWindow(const v1::FetchRequest& request, MonoTime now);

// Whether it has both a start and a duration.
bool IsAnchored(const v1::FetchRequest& request);

// How much of its duration is still to come. Without one, how long a fetch watches what it has just
// turned on.
Duration WatchTime(const v1::FetchRequest& request, MonoTime now);

}  // namespace profd

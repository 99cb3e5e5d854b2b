#pragma once

#include "proto/service.pb.h"

namespace profd {

// As the status, the index page and the metrics spell it.
inline const char* StateName(v1::Target::State state) {
  if (state == v1::Target::RUNNING) return "running";
  return state == v1::Target::EXITED ? "exited" : "detached";
}

}  // namespace profd

#pragma once

#include "collector/host.h"
#include "engine/quota/quota.h"
#include "engine/tracking/code/map_poller.h"
#include "engine/tracking/mappings/exit_alarm.h"
#include "engine/tracking/mappings/mapping_loader.h"

namespace profd {

// What all targets use.
struct TargetServices {
  const Host& host;
  Sampler& sampler;
  const Clock& clock = host.clock();
  QuotaTable quotas{LimitsFor(host.MaxDescriptors()), clock};
  MappingLoader mappings{host};
  MapPoller code_maps;
  ExitAlarm exit_alarm;
  uint64_t programs = 0;

  ProcessKey NewKey() { return ProcessKey{++programs}; }
};

}  // namespace profd

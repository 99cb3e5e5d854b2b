#pragma once

#include <span>
#include <string>

#include "daemon/options.h"

namespace profd {

// One thing that can be set, as the flag --NAME and as the key NAME in a config file.
struct Setting {
  enum class Use {
    kFlagOnly,
    // A change in the config file takes a restart.
    kAtStart,
    // A reload is enough.
    kLive,
  };

  const char* name;
  // What its value is called in the help. Null for a switch, whose value is "true" or "false".
  const char* type;
  absl::Status (*set)(const std::string& value, Options& options);
  Use use;
  const char* help;
  // Whether values add up, rather than replace one another.
  bool repeats = false;
};

std::span<const Setting> AllSettings();

// Null if there is none.
const Setting* FindSetting(const std::string& name);

}  // namespace profd

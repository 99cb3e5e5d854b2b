#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <string>

namespace profd::testing {

// One of the two builds of plugin.c, loaded so that it shares no symbol with anything.
struct Plugin {
  explicit Plugin(const std::string& name)
      : handle(dlopen(("tests/sdk/" + name + ".so").c_str(), RTLD_NOW | RTLD_LOCAL)) {}

  void* handle;
  uint32_t (*set_user_tag)(const char*) =
      reinterpret_cast<decltype(set_user_tag)>(dlsym(handle, "SetUserTag"));
  uint32_t (*set_vm_tag)(uint32_t) = reinterpret_cast<decltype(set_vm_tag)>(dlsym(handle,
                                                                                  "SetVmTag"));
};

}  // namespace profd::testing

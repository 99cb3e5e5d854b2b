#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace profd {

// The programs and maps of a BPF object file that is built into profd.
class BpfObject {
 public:
  BpfObject() = default;
  // The result is empty if libbpf cannot parse the bytes.
  BpfObject(const char* start, const char* end) {
    // A refusal is normal without privilege, and libbpf would print its own advice.
    if (getenv("PROFD_DEBUG_BPF") == nullptr) libbpf_set_print(nullptr);
    object_.reset(bpf_object__open_mem(start, end - start, nullptr));
  }

  explicit operator bool() const { return object_ != nullptr; }

  // Hands it to the kernel. If false, errno says why.
  bool Load() { return object_ != nullptr && bpf_object__load(object_.get()) == 0; }

  // Before Load: leaves out the program of that name or, with `alone`, all the others.
  void Select(std::string_view name, bool alone) {
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_.get()) {
      bpf_program__set_autoload(program, (bpf_program__name(program) == name) == alone);
    }
  }
  // Before Load: takes the maps of an object that was loaded from the same bytes.
  bool ShareMapsOf(const BpfObject& loaded) {
    bpf_map* map = nullptr;
    bpf_map* theirs = nullptr;
    bpf_object__for_each_map(map, object_.get()) {
      theirs = bpf_object__next_map(loaded.object_.get(), theirs);
      if (bpf_map__reuse_fd(map, bpf_map__fd(theirs)) != 0) return false;
    }
    return true;
  }

  // Null if there is none. A map can be configured until Load.
  bpf_map* Map(const char* name) const { return bpf_object__find_map_by_name(object_.get(), name); }
  // These are negative until Load.
  int MapFd(const char* name) const { return bpf_map__fd(Map(name)); }
  int ProgramFd(const char* name) const {
    return bpf_program__fd(bpf_object__find_program_by_name(object_.get(), name));
  }

  // For a map whose keys are 32-bit numbers. If false, errno says why.
  template <typename Value>
  bool Set(const char* map, int32_t key, const Value& value) {
    return bpf_map_update_elem(MapFd(map), &key, &value, BPF_ANY) == 0;
  }
  void Erase(const char* map, int32_t key) { bpf_map_delete_elem(MapFd(map), &key); }

 private:
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_{nullptr, bpf_object__close};
};

}  // namespace profd

// What /proc shows of a process, found without profd's own ways of looking.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/io/scoped_fd.h"

namespace profd::testing {

// Empty if it has gone.
std::string ProcText(pid_t pid, const std::string& name);

// The first number after "`key`:" in its status. Sizes are in KiB.
uint64_t StatusOf(pid_t pid, const std::string& key);

std::vector<pid_t> ThreadsOf(pid_t pid);

// Whether any of its threads has a tracer.
bool IsTraced(pid_t pid);

// What each descriptor refers to.
std::map<std::string, std::string> DescriptorsOf(pid_t pid);

bool HasAgent(pid_t pid);

// The memory of a process, and the ELF files that are loaded in it.
class LoadedImage {
 public:
  struct Segment {
    AddressRange range;
    // Such as "[vdso]", where there is no file.
    std::string path;
    uint64_t file_offset = 0;
    bool executable = false;
  };

  explicit LoadedImage(pid_t pid);

  // Every section that is loaded lies in one of these.
  const std::vector<Segment>& segments() const { return segments_; }

  // Shorter where the memory ends.
  std::string Read(VirtualAddress address, size_t size) const;
  void Write(VirtualAddress address, const std::string& bytes) const;

  // The addresses in executable segments that differ from the files. A jump in the filler between
  // functions is left out: it stays after a hook, and nothing leads to it.
  std::vector<VirtualAddress> ChangedCode() const;

 private:
  ScopedFd memory_;
  std::vector<Segment> segments_;
};

inline bool IsHooked(pid_t pid) { return !LoadedImage(pid).ChangedCode().empty(); }

}  // namespace profd::testing

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/io/target_file.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Reads what a process has written to a file through glibc's stdio, and not yet flushed. A runtime
// that has stopped compiling never flushes its jitdump, and the last records are its hottest code.
// The process is only read, and never stopped.
class StdioBuffer {
 public:
  struct Unwritten {
    // Where in the file these bytes will go.
    uint64_t offset = 0;
    std::string bytes;
  };

  // `stream_list` is the address of glibc's _IO_list_all in the process.
  StdioBuffer(std::shared_ptr<const ProcDir> process, VirtualAddress stream_list)
      : process_(std::move(process)), stream_list_(stream_list) {}

  // `file` is profd's own descriptor for the file, the same each time. Empty if the process has no
  // such stream, or was writing to it just then.
  std::optional<Unwritten> Peek(const TargetFile& file);

 private:
  VirtualAddress FindStream(const TargetFile& file) const;

  std::shared_ptr<const ProcDir> process_;
  VirtualAddress stream_list_;
  VirtualAddress stream_ = 0;
  int searches_ = 0;
};

}  // namespace profd

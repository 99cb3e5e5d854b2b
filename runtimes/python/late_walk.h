#pragma once

#include <sys/types.h>

#include <vector>

#include "base/memory_reader.h"
#include "runtimes/python/probe.h"

// The walk that BPF makes at a tick, made by profd on memory as it is now.
namespace profd::python {

// The record of a thread that is not running. `tid` is its id in its own pid namespace, and `state`
// is where its state was last time, or 0. The record describes no code object.
std::vector<uint8_t> WalkThread(const MemoryReader& memory, const PythonProbe& probe, pid_t tid,
                                VirtualAddress& state);

// The items that describe a code object. Empty if another, or none, has its address by now.
std::vector<uint8_t> DescribeCode(const MemoryReader& memory, const PythonProbe& probe,
                                  VirtualAddress code, uint32_t identity);

}  // namespace profd::python

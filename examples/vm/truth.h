#pragma once

#include <cstdint>
#include <cstdio>
#include <span>
#include <string>

#include "agent/sdk/profd.h"

namespace profd::vm {

// A tag, with the name that the SDK knows it by.
struct Tag {
  profd_tag id = PROFD_TAG_NONE;
  const char* name = "-";
  const char* entry = "-";
};

struct Tags {
  Tag vm;
  Tag user;
  profd_task task = PROFD_TASK_NONE;
};

// Everything that one thread of the VM tells the SDK goes through here, and is also written to a
// log if there is one. A profile can be checked against the log, whose lines are:
//
//   tags FROM UNTIL TID VM_TAG ENTRY USER_TAG TASK   changed between the two times; "-" for none
//   load TIME START SIZE FLAGS NAME                  FLAGS as for profd_publish_code
//   retire TIME START                                a move is a retire and a load
//   class NAME OBJECTS BYTES                         the thread's totals, at its end
//
// Numbers are decimal, and times are CLOCK_MONOTONIC nanoseconds.
class Truth {
 public:
  // `log` may be null.
  explicit Truth(std::FILE* log) : log_(log) {}

  const Tags& tags() const { return tags_; }
  void SetTags(const Tags& tags);

  struct Code {
    std::span<uint8_t> bytes;
    std::string name;
    uint32_t flags = 0;
    profd_code handle = 0;
  };
  void Publish(Code& code, const char* file, int line);
  void Move(Code& code, uint8_t* start);
  void Retire(const Code& code);

  void LogClassTotal(const char* name, uint64_t objects, uint64_t bytes);

 private:
  void LogLoad(const Code& code);
  void LogRetire(const Code& code);

  std::FILE* log_;
  Tags tags_;
};

// Sets the VM tag and the task for a scope. A program that keeps no log would use the SDK's own
// VmTagScope and TaskScope.
class Doing {
 public:
  Doing(Truth& truth, Tag vm, profd_task task = PROFD_TASK_MUTATOR)
      : truth_(truth), before_(truth.tags()) {
    truth.SetTags({vm, before_.user, task});
  }
  Doing(const Doing&) = delete;
  Doing& operator=(const Doing&) = delete;
  ~Doing() { truth_.SetTags(before_); }

 private:
  Truth& truth_;
  Tags before_;
};

}  // namespace profd::vm

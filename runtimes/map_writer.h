#pragma once

#include <string>

#include "base/clock.h"
#include "collector/proc/process_access.h"

namespace profd {

// The reader of a perf map that is written anew each time.
class MapListener {
 public:
  // The program is about to write the file, with all its live code.
  virtual void ExpectListing() = 0;
  // It has done so. Once that has all been read, the code that it leaves out is unloaded.
  virtual void NoteListing() = 0;

 protected:
  ~MapListener() = default;
};

// Has a runtime write its perf map, when that is worth its cost. No call waits for the runtime. For
// one thread at a time.
class MapWriter {
 public:
  virtual ~MapWriter() = default;

  // `code_ran` is the time of the last sample in generated code. A request is `urgent` if someone
  // waits for it. Returns when to call again, which is never if there is nothing to do.
  virtual MonoTime Advance(const ProcessAccess& access, MapListener& map, MonoTime code_ran,
                           bool urgent) = 0;

  virtual bool is_underway() const = 0;
  // The file is not to be read during this time.
  virtual bool is_writing() const = 0;
  // Why the last request failed. Empty if it did not.
  virtual const std::string& refusal() const = 0;
};

}  // namespace profd

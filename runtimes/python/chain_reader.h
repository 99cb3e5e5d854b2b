#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "runtimes/python/chain.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/record.h"

namespace profd::python {

// Turns the records of one process's walks into named frames. BPF describes each code object when
// it first meets it. Where that description was lost, the object is read late, if it still lives.
class ChainReader {
 public:
  // What may be read late. Each call may stall, and then gives nothing.
  class Late {
   public:
    // As in late_walk.h.
    virtual std::vector<uint8_t> DescribeCode(VirtualAddress code, uint32_t identity) = 0;
    virtual size_t ReadLate(VirtualAddress address, std::span<uint8_t> out) = 0;

   protected:
    ~Late() = default;
  };

  // `interpreters` is as in PythonProbe, and `code_type` is where PyCode_Type is expected.
  ChainReader(const Build& build, VirtualAddress interpreters, VirtualAddress code_type,
              std::shared_ptr<Functions> functions)
      : build_(build),
        interpreters_(interpreters),
        code_type_(code_type),
        functions_(std::move(functions)) {}

  // False if the record has no end, or is another program's. The chain is then empty and broken.
  bool Read(Bytes record, Late& late, Chain& chain);

  // Whether any code object has made sense, which proves the layout.
  bool has_read_code() const { return has_read_code_; }
  // Forgets all code objects if they take too much memory. Now and then it forgets those that it
  // could not read, in case a stall was the cause. Returns whether they are to be described again.
  bool Forget(MonoTime now);

 private:
  using Key = std::pair<VirtualAddress, uint32_t>;

  struct Code {
    enum class Kind : uint8_t { kGone, kNoCodeObject, kInternal, kFunction };

    Kind kind = Kind::kGone;
    uint32_t function = Functions::kUnknown;
    uint32_t first_line = 0;
    std::vector<uint8_t> lines;
    bool are_lines_cut = false;
  };

  // Returns whether the frame is sound.
  bool AddFrame(const Item& frame, Bytes description, Late& late, Chain& chain);
  Code Parse(Bytes description, Late& late);
  bool IsCodeType(VirtualAddress type, Late& late);

  const Build build_;
  const VirtualAddress interpreters_;
  VirtualAddress code_type_;
  const std::shared_ptr<Functions> functions_;
  absl::flat_hash_map<Key, Code> codes_;
  // By the code object and the offset.
  absl::flat_hash_map<std::pair<Key, int32_t>, StoredFrame> frames_;
  size_t bytes_ = 0;
  bool has_read_code_ = false;
  bool lacks_code_ = false;
  MonoTime forgot_at_;
};

}  // namespace profd::python

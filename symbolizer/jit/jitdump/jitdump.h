#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/io/target_file.h"
#include "symbolizer/jit/code_timeline.h"
#include "symbolizer/jit/growing_file.h"
#include "symbolizer/jit/jitdump/jitdump_clock.h"
#include "symbolizer/jit/jitdump/jitdump_format.h"
#include "symbolizer/jit/jitdump/pending_lines.h"

namespace profd {

struct JitDumpCounts {
  // Loads and moves that were used.
  uint64_t records = 0;
  // Records, or runs of bytes, that were passed over.
  uint64_t damaged = 0;
  // Of `records`, those whose stamp fits no known clock.
  uint64_t untimed = 0;
  // Holes, and the start of a huge file, are passed over.
  uint64_t skipped_bytes = 0;
};

// Follows a jitdump as it grows, and takes each byte once. After damage it goes on at the next load
// record. Not thread-safe.
class JitDumpReader {
 public:
  // The program started at `started`, and wrote no record before.
  JitDumpReader(std::shared_ptr<CodeTimeline> timeline, MonoTime started)
      : timeline_(std::move(timeline)), started_(started), caught_up_at_(started) {}

  // The file's first `bytes` predate the first sample: among them the last record wins.
  void MarkAsOld(uint64_t bytes);

  // Reads up to one block of what is new in the file, and returns whether there was any.
  bool Read(const TargetFile& source);
  // What the last Read left for the next.
  uint64_t unread_bytes() const {
    return refusal_.empty() ? file_size_ - std::min(file_size_, offset_) : 0;
  }
  // Frees what only further reading would need.
  void Close();
  // Takes bytes that belong at `offset` in the file, whether or not they have reached it. Those
  // that it has had are ignored, and so are all if they would leave a gap.
  bool Consume(uint64_t offset, std::string_view bytes);

  // Why the file cannot be used, as the end of a sentence on it. Empty if it can.
  const std::string& refusal() const { return refusal_; }
  const JitDumpCounts& counts() const { return counts_; }
  // Whether what has been taken ends in the middle of a record.
  bool is_mid_record() const { return next_ < buffer_.size(); }

 private:
  bool TakeHeader();
  void TakeRecords();
  void NoteDamage();
  bool MayHold(const jitdump::RecordHeader& header);
  bool MayHoldLines(size_t bytes);
  void TakeStartOnly(const jitdump::RecordHeader& header);
  void ReleaseTaken();
  void TakeRecord(Bytes record, bool is_old);
  void TakeLines(Bytes body);
  void TakeLoad(uint64_t stamp, Bytes body, bool is_old);
  void TakeMove(uint64_t stamp, Bytes body, bool is_old);
  // False for a record of another process, and for one that has been seen before.
  bool IsOwnAndNew(uint32_t pid, uint64_t stamp, uint64_t address, uint64_t index);
  Moment TimeOf(uint64_t stamp, bool is_old);
  void Load(JitCode code, Moment when);
  void PassOver(Gap gap);
  void Restart(uint64_t offset);
  // Of the byte at this index in the buffer.
  uint64_t OffsetOf(size_t index) const { return offset_ - (buffer_.size() - index); }

  const std::shared_ptr<CodeTimeline> timeline_;
  const MonoTime started_;
  std::optional<jitdump::FileHeader> header_;
  std::string refusal_;
  JitDumpCounts counts_;

  // The bytes before `offset_`, from the start of the last whole record. The next is at `next_`.
  std::string buffer_;
  size_t next_ = 0;
  std::optional<size_t> previous_;
  uint64_t offset_ = 0;
  uint64_t file_size_ = 0;
  uint64_t old_bytes_ = 0;
  bool resynchronizing_ = false;
  // The search for a record has gone back over the bytes before this, and will not again.
  uint64_t searched_until_ = 0;
  // Set while many lines are held.
  std::shared_ptr<void> large_record_lease_;

  jitdump::PendingLines pending_lines_;
  // The body of the record that describes the next load.
  std::vector<uint8_t> unwind_info_;
  jitdump::LineReader line_reader_;
  // Hashes of the latest records, in two generations.
  absl::flat_hash_set<size_t> recent_;
  absl::flat_hash_set<size_t> less_recent_;

  JitDumpClock clock_;
  // For records without a time: when all had last been taken, and when these bytes were read.
  MonoTime caught_up_at_;
  MonoTime read_at_;
  MonoTime last_change_;
};

}  // namespace profd

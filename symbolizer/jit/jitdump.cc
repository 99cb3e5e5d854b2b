#include "symbolizer/jit/jitdump.h"

#include <algorithm>
#include <tuple>

#include "symbolizer/jit/growing_file.h"

namespace profd {
namespace {

using jitdump::RecordHeader;
using jitdump::RecordType;
using jitdump::Verdict;

// More records than a writer's buffer holds.
constexpr size_t kRecentRecords = 4096;

Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace

void JitDumpReader::MarkAsOld(uint64_t bytes) {
  old_bytes_ = bytes;
  caught_up_at_ = Now();
}

bool JitDumpReader::Read(const TargetFile& source) {
  const MonoTime before = Now();
  const uint64_t size = FileState::Of(source).size;
  // Its writer either starts again or goes on after a hole, and both show as damage to pass over.
  if (size < std::exchange(file_size_, size)) {
    old_bytes_ = 0;
    Restart(0);
    ++counts_.damaged;
  }
  const uint64_t start = offset_;
  while (refusal_.empty() && offset_ < size && offset_ - start < kMostBytesPerRead) {
    if (header_ && size - offset_ > kLargestBacklog) {
      counts_.skipped_bytes += size - kMostBytesPerRead - offset_;
      Restart(size - kMostBytesPerRead);
    }
    if (!Consume(offset_, ReadBlock(source, offset_, size))) break;
  }
  if (offset_ >= size && !is_mid_record()) caught_up_at_ = before;
  return offset_ != start;
}

void JitDumpReader::Restart(uint64_t offset) {
  offset_ = offset;
  buffer_.clear();
  next_ = 0;
  previous_.reset();
  resynchronizing_ = header_.has_value();
}

bool JitDumpReader::Consume(uint64_t offset, std::string_view bytes) {
  if (!refusal_.empty() || offset > offset_ || offset + bytes.size() <= offset_) return false;
  bytes.remove_prefix(offset_ - offset);
  buffer_ += bytes;
  offset_ += bytes.size();
  clock_.Synchronize();
  read_at_ = Now();
  if (header_ || TakeHeader()) TakeRecords();
  return true;
}

bool JitDumpReader::TakeHeader() {
  ByteReader reader(AsBytes(buffer_));
  const auto header = reader.Read<jitdump::FileHeader>();
  if (!reader.ok()) return false;
  refusal_ = std::string(jitdump::CheckHeader(header).message());
  if (!refusal_.empty() || buffer_.size() < header.size) return false;
  header_ = header;
  next_ = header.size;
  return true;
}

void JitDumpReader::TakeRecords() {
  while (true) {
    const Bytes rest = AsBytes(buffer_).subspan(next_);
    const Verdict verdict = jitdump::JudgeRecord(rest);
    const auto header = ByteReader(rest).Read<RecordHeader>();
    // Only a load has enough structure to be told from chance.
    if (verdict == Verdict::kDamaged || (resynchronizing_ && header.type != RecordType::kLoad)) {
      if (!std::exchange(resynchronizing_, true)) ++counts_.damaged;
      // The last record may have been cut short, and have swallowed the start of the next.
      next_ = std::exchange(previous_, std::nullopt).value_or(next_) + 1;
      debug_info_.clear();
      unwind_info_.clear();
      continue;
    }
    if (verdict == Verdict::kUnfinished) break;
    resynchronizing_ = false;
    previous_ = next_;
    next_ += header.size;
    TakeRecord(rest.first(header.size), offset_ - (buffer_.size() - next_) <= old_bytes_);
  }
  const size_t unneeded = previous_.value_or(next_);
  buffer_.erase(0, unneeded);
  next_ -= unneeded;
  if (previous_) previous_ = 0;
}

void JitDumpReader::TakeRecord(Bytes record, bool is_old) {
  const auto header = ByteReader(record).Read<RecordHeader>();
  const Bytes body = record.subspan(sizeof(header));
  if (header.type == RecordType::kLoad) TakeLoad(header.stamp, body, is_old);
  if (header.type == RecordType::kMove) TakeMove(header.stamp, body, is_old);
  if (header.type == RecordType::kDebugInfo) debug_info_.assign(body.begin(), body.end());
  if (header.type == RecordType::kUnwindInfo) unwind_info_.assign(body.begin(), body.end());
}

void JitDumpReader::TakeLoad(uint64_t stamp, Bytes body, bool is_old) {
  const std::vector<uint8_t> debug_info = std::exchange(debug_info_, {});
  const std::vector<uint8_t> unwind_info = std::exchange(unwind_info_, {});
  ByteReader reader(body);
  const auto load = reader.Read<jitdump::Load>();
  if (load.size == 0 || !IsOwnAndNew(load.pid, stamp, load.address, load.index)) return;

  JitCode code{.range = {load.address, load.address + load.size},
               .name = std::string(reader.ReadString())};
  JitDetails details;
  if (!line_reader_.Read(debug_info, code.range, details)) ++counts_.damaged;
  jitdump::ReadUnwindInfo(unwind_info, code.range, details);
  if (!details.lines.empty() || !details.eh_frame.empty()) {
    code.details = std::make_shared<const JitDetails>(std::move(details));
  }
  ++(timeline_->Load(std::move(code), TimeOf(stamp, is_old)) ? counts_.records : counts_.damaged);
}

void JitDumpReader::TakeMove(uint64_t stamp, Bytes body, bool is_old) {
  const auto move = ByteReader(body).Read<jitdump::Move>();
  if (!IsOwnAndNew(move.pid, stamp, move.new_address, move.index)) return;
  const Moment when = TimeOf(stamp, is_old);
  const Ownership owner = timeline_->OwnerAt(move.old_address, when.latest);
  if (owner.kind != Ownership::Kind::kOwned || owner.code->range.start != move.old_address) {
    // Whatever was at the new address has gone all the same.
    timeline_->Unload({move.new_address, move.new_address + move.size}, when);
    ++counts_.damaged;
    return;
  }
  JitCode code = *owner.code;
  code.range = {move.new_address, move.new_address + code.range.size()};
  timeline_->Unload(owner.code->range, when);
  ++(timeline_->Load(std::move(code), when) ? counts_.records : counts_.damaged);
}

// A forked child shares the file, and writes out its copy of the parent's buffer a second time.
bool JitDumpReader::IsOwnAndNew(uint32_t pid, uint64_t stamp, uint64_t address, uint64_t index) {
  if (pid != header_->pid && pid != 0 && header_->pid != 0) return false;
  if (stamp == 0) return true;
  if (recent_.size() == kRecentRecords) less_recent_ = std::exchange(recent_, {});
  const std::tuple identity(stamp, address, index);
  const size_t hash = absl::Hash<std::tuple<uint64_t, uint64_t, uint64_t>>()(identity);
  return !less_recent_.contains(hash) && recent_.insert(hash).second;
}

Moment JitDumpReader::TimeOf(uint64_t stamp, bool is_old) {
  if (is_old) return {};
  const std::optional<MonoTime> time = clock_.Convert(stamp, started_);
  if (!time) ++counts_.untimed;
  // Threads do not write in the order of their stamps.
  last_change_ = std::max(last_change_, time.value_or(read_at_));
  return {time ? last_change_ : caught_up_at_, last_change_};
}

}  // namespace profd

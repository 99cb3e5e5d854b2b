#include "symbolizer/jit/jitdump/jitdump.h"

#include <algorithm>
#include <tuple>

#include "symbolizer/jit/code_memory.h"

namespace profd {
namespace {

using jitdump::RecordHeader;
using jitdump::RecordType;
using jitdump::Verdict;

// More records than a writer's buffer holds.
constexpr size_t kRecentRecords = 4096;
// Of a larger record only this much is held, which is more than any name. Lines may take more, in a
// few readers at a time.
constexpr size_t kLargestPlainRecord = size_t{256} << 10;
constexpr size_t kMaxLineBytes = size_t{8} << 20;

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
  const FileState file = FileState::Of(source);
  // Its writer either starts again or goes on after a hole, and both show as damage to pass over.
  if (file.size < std::exchange(file_size_, file.size)) {
    old_bytes_ = 0;
    Restart(0);
    ++counts_.damaged;
  }
  const uint64_t start = offset_;
  if (header_) {
    if (const std::optional<Gap> gap = GapAt(source, file, offset_)) PassOver(*gap);
  }
  if (unread_bytes() > 0) Consume(offset_, ReadBlock(source, offset_, file.size));
  if (offset_ >= file.size && !is_mid_record()) caught_up_at_ = before;
  return offset_ != start;
}

void JitDumpReader::PassOver(Gap gap) {
  if (gap.has_data) {
    if (offset_ >= old_bytes_) last_change_ = std::max(last_change_, caught_up_at_);
    timeline_->UnloadAll(Moment::Exactly(last_change_));
  }
  counts_.skipped_bytes += gap.end - offset_;
  Restart(gap.end);
}

void JitDumpReader::Restart(uint64_t offset) {
  offset_ = searched_until_ = offset;
  next_ = buffer_.size();
  previous_.reset();
  pending_lines_ = {};
  unwind_info_ = std::vector<uint8_t>();
  resynchronizing_ = header_.has_value();
  ReleaseTaken();
}

void JitDumpReader::Close() {
  pending_lines_ = {};
  unwind_info_ = std::vector<uint8_t>();
  recent_ = less_recent_ = decltype(recent_)();
  // One byte still tells that it ended in the middle of a record.
  buffer_ = buffer_.substr(next_, 1);
  buffer_.shrink_to_fit();
  next_ = 0;
  previous_.reset();
  large_record_lease_.reset();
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
  refusal_ = jitdump::RefusalOf(header);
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
      NoteDamage();
      continue;
    }
    if (rest.size() >= kLargestPlainRecord && !MayHold(header)) {
      TakeStartOnly(header);
      continue;
    }
    if (verdict == Verdict::kUnfinished) break;
    resynchronizing_ = false;
    previous_ = next_;
    next_ += header.size;
    TakeRecord(rest.first(header.size), OffsetOf(next_) <= old_bytes_);
  }
  ReleaseTaken();
}

void JitDumpReader::NoteDamage() {
  if (!std::exchange(resynchronizing_, true)) {
    ++counts_.damaged;
    pending_lines_ = {};
    unwind_info_ = std::vector<uint8_t>();
  }
  // The last record may have been cut short, and have swallowed the start of the next.
  if (previous_ && next_ - *previous_ <= kLargestPlainRecord) {
    const uint64_t unsearched = OffsetOf(next_) - std::min(OffsetOf(next_), searched_until_);
    searched_until_ += unsearched;
    next_ -= std::min<uint64_t>(next_ - *previous_, unsearched);
  }
  previous_.reset();
  ++next_;
}

bool JitDumpReader::MayHold(const RecordHeader& header) {
  if (header.size <= kLargestPlainRecord) return true;
  return header.type == RecordType::kDebugInfo && MayHoldLines(header.size);
}

bool JitDumpReader::MayHoldLines(size_t bytes) {
  if (bytes <= kLargestPlainRecord) return true;
  if (bytes > kMaxLineBytes) return false;
  if (large_record_lease_ == nullptr) large_record_lease_ = timeline_->memory().LeaseLargeRecord();
  return large_record_lease_ != nullptr;
}

// What follows a load's name is code, which nothing reads.
void JitDumpReader::TakeStartOnly(const RecordHeader& header) {
  const uint64_t end = OffsetOf(next_) + header.size;
  if (header.type == RecordType::kLoad) {
    TakeRecord(AsBytes(buffer_).subspan(next_, kLargestPlainRecord), end <= old_bytes_);
  } else {
    ++counts_.damaged;
  }
  resynchronizing_ = false;
  previous_.reset();
  next_ = std::min<uint64_t>(next_ + header.size, buffer_.size());
  offset_ = std::max(offset_, end);
}

void JitDumpReader::ReleaseTaken() {
  const size_t unneeded = previous_.value_or(next_);
  buffer_.erase(0, unneeded);
  next_ -= unneeded;
  if (previous_) previous_ = 0;
  if (buffer_.capacity() > 4 * buffer_.size()) buffer_.shrink_to_fit();
  if (std::max(buffer_.size(), pending_lines_.bytes()) < kLargestPlainRecord)
    large_record_lease_.reset();
}

void JitDumpReader::TakeRecord(Bytes record, bool is_old) {
  const auto header = ByteReader(record).Read<RecordHeader>();
  const Bytes body = record.subspan(sizeof(header));
  if (header.type == RecordType::kLoad) TakeLoad(header.stamp, body, is_old);
  if (header.type == RecordType::kMove) TakeMove(header.stamp, body, is_old);
  if (header.type == RecordType::kDebugInfo) TakeLines(body);
  if (header.type == RecordType::kUnwindInfo) unwind_info_.assign(body.begin(), body.end());
}

void JitDumpReader::TakeLines(Bytes body) {
  if (MayHoldLines(pending_lines_.BytesWith(body))) {
    pending_lines_.Add(body);
  } else {
    ++counts_.damaged;
  }
}

void JitDumpReader::TakeLoad(uint64_t stamp, Bytes body, bool is_old) {
  const std::vector<uint8_t> unwind_info = std::exchange(unwind_info_, {});
  ByteReader reader(body);
  const auto load = reader.Read<jitdump::Load>();
  const std::vector<uint8_t> debug_info = pending_lines_.Take(load.address);
  if (load.size == 0 || !IsOwnAndNew(load.pid, stamp, load.address, load.index)) return;

  JitCode code{.range = {load.address, load.address + load.size},
               .name = std::string(reader.ReadString())};
  JitDetails details;
  if (!line_reader_.Read(debug_info, code.range, details)) ++counts_.damaged;
  jitdump::ReadUnwindInfo(unwind_info, code.range, details);
  if (!details.lines.empty() || !details.eh_frame.empty()) {
    code.details = std::make_shared<const JitDetails>(std::move(details));
  }
  Load(std::move(code), TimeOf(stamp, is_old));
}

void JitDumpReader::Load(JitCode code, Moment when) {
  ++(CodeTimeline::IsPossible(code.range) ? counts_.records : counts_.damaged);
  timeline_->Load(std::move(code), when);
}

void JitDumpReader::TakeMove(uint64_t stamp, Bytes body, bool is_old) {
  const auto move = ByteReader(body).Read<jitdump::Move>();
  if (!IsOwnAndNew(move.pid, stamp, move.new_address, move.index)) return;
  const Moment when = TimeOf(stamp, is_old);
  const Ownership owner = timeline_->RecordedOwnerAt(move.old_address, when.latest);
  if (owner.kind != Ownership::Kind::kOwned || owner.code->range.start != move.old_address) {
    // Whatever was at the new address has gone all the same.
    timeline_->Unload({move.new_address, move.new_address + move.size}, when);
    ++counts_.damaged;
    return;
  }
  JitCode code = *owner.code;
  code.range = {move.new_address, move.new_address + code.range.size()};
  timeline_->Unload(owner.code->range, when);
  Load(std::move(code), when);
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

#include "collector/perf/ring/record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "arch/machine.h"

namespace profd {
namespace {

// The layouts of perf_event_open(2).

// A sample starts with this, and every other record ends with it.
struct SampleId {
  pid_t pid;
  pid_t tid;
  uint64_t time;
  uint64_t event_id;
};

struct ThreadIds {
  pid_t pid;
  pid_t tid;
};

struct MappingBody {
  ThreadIds thread;
  uint64_t address;
  uint64_t size;
  uint64_t file_offset;
  uint32_t device_major;
  uint32_t device_minor;
  uint64_t inode;
  uint64_t inode_generation;
  uint32_t protection;
  uint32_t flags;
};

struct TaskBody {
  pid_t pid;
  pid_t parent_pid;
  pid_t tid;
  pid_t parent_tid;
};

}  // namespace

Record::Record(Bytes bytes) {
  ByteReader reader(bytes);
  header_ = reader.Read<perf_event_header>();
  SampleId id{};
  if (type() == PERF_RECORD_SAMPLE) {
    id = reader.Read<SampleId>();
    body_ = reader.Take(reader.remaining());
  } else {
    body_ = reader.Take(reader.remaining() - sizeof(id));
    id = reader.Read<SampleId>();
  }
  origin_ = {id.pid, id.tid, FromNanos(id.time)};
  event_id_ = id.event_id;
}

SampleEvent Record::ToSample(Period period) const {
  ByteReader reader(body_);
  SampleEvent sample{
      .origin = origin_,
      .period = Duration(period == Period::kAbsent ? 0 : reader.Read<uint64_t>()),
      .in_kernel = (header_.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
  };
  // Records are aligned. A chain starts with a marker that says whose it is.
  const Bytes chain = reader.Take(reader.Read<uint64_t>() * sizeof(uint64_t));
  if (!chain.empty()) {
    sample.kernel_stack = {reinterpret_cast<const uint64_t*>(chain.data()) + 1,
                           chain.size() / sizeof(uint64_t) - 1};
  }
  if (period == Period::kInRawData)
    sample.period = Duration(ByteReader(reader.Take(reader.Read<uint32_t>())).Read<uint64_t>());
  if (reader.Read<uint64_t>() != PERF_SAMPLE_REGS_ABI_64) return sample;
  for (const SampledRegister& sampled : kSampledRegisters) {
    sample.state.registers[sampled.name] = reader.Read<uint64_t>();
  }
  // The record always has room for a full copy. How much was filled comes after it.
  const Bytes room = reader.Take(reader.Read<uint64_t>());
  const uint64_t filled = room.empty() ? 0 : reader.Read<uint64_t>();
  sample.state.stack = room.first(std::min<uint64_t>(filled, room.size()));
  sample.state.stack_cut = filled >= room.size();
  sample.has_state = reader.ok();
  return sample;
}

Bytes Record::RawData() const {
  ByteReader reader(body_);
  return reader.Take(reader.Read<uint32_t>());
}

uint64_t Record::LostCount() const {
  ByteReader reader(body_);
  reader.Take(sizeof(event_id_));
  return reader.Read<uint64_t>();
}

void Record::DeliverProcessEvent(EventSink& sink) const {
  ByteReader reader(body_);
  if (type() == PERF_RECORD_MMAP2) {
    DeliverMapping(sink);
  } else if (type() == PERF_RECORD_COMM) {
    const auto thread = reader.Read<ThreadIds>();
    const std::string_view name = reader.ReadString();
    if (!reader.ok()) return;
    const EventOrigin named{thread.pid, thread.tid, origin_.time};
    if ((header_.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) return sink.OnExec(named, name);
    sink.OnThreadName(named, name);
  } else if (type() == PERF_RECORD_FORK || type() == PERF_RECORD_EXIT) {
    const auto task = reader.Read<TaskBody>();
    if (!reader.ok()) return;
    const EventOrigin subject{task.pid, task.tid, origin_.time};
    if (type() == PERF_RECORD_EXIT) return sink.OnThreadExit(subject);
    sink.OnFork({task.parent_pid, task.parent_tid, origin_.time}, subject);
  }
}

void Record::DeliverMapping(EventSink& sink) const {
  ByteReader reader(body_);
  const auto body = reader.Read<MappingBody>();
  const std::string_view path = reader.ReadString();
  if (!reader.ok()) return;
  sink.OnMapping({body.thread.pid, body.thread.tid, origin_.time},
                 {.range = {body.address, body.address + body.size},
                  .file_offset = body.inode != 0 ? body.file_offset : 0,
                  .readable = (body.protection & PROT_READ) != 0,
                  .writable = (body.protection & PROT_WRITE) != 0,
                  .executable = (body.protection & PROT_EXEC) != 0,
                  .device = makedev(body.device_major, body.device_minor),
                  .inode = body.inode,
                  .inode_generation = body.inode_generation,
                  .path = path == "//anon" ? "" : std::string(WithoutDeletedMark(path))});
}

}  // namespace profd

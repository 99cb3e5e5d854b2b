#include "collector/ptrace/process_changes.h"

#include <algorithm>
#include <tuple>

namespace profd {
namespace {

// Null if there is none.
const MapsEntry* EntryAt(const std::vector<MapsEntry>& entries, VirtualAddress address) {
  const auto entry = std::ranges::upper_bound(entries, address, {},
                                              [](const MapsEntry& it) { return it.range.end; });
  return entry != entries.end() && entry->range.Contains(address) ? &*entry : nullptr;
}

auto Identity(const MapsEntry& entry) {
  return std::tie(entry.range, entry.file_offset, entry.device, entry.inode);
}

}  // namespace

void ProcessChanges::StartAttached(const ThreadStat& stat) {
  program_ = {stat.code_start, stat.stack_start};
  ReadMappings(Now(), /*announce=*/false);
  NewChildren();
}

void ProcessChanges::StartForked(pid_t parent, const ThreadStat& stat) {
  const MonoTime now = Now();
  const EventOrigin child{process_.pid(), process_.pid(), now};
  events_.Announce(now, [=](EventSink& sink) { sink.OnFork({parent, parent, now}, child); });
  if (!stat.has_own_program) program_ = {stat.code_start, stat.stack_start};
  if (!NoticeExec(stat, now)) ReadMappings(now, /*announce=*/true);
}

bool ProcessChanges::NoticeExec(const ThreadStat& stat, MonoTime time) {
  if (stat.code_start == 0) return true;
  const std::pair program(stat.code_start, stat.stack_start);
  if (std::exchange(program_, program) == program) return false;
  const EventOrigin origin{process_.pid(), process_.pid(), time};
  events_.Announce(time,
                   [origin, name = stat.name](EventSink& sink) { sink.OnExec(origin, name); });
  mappings_.clear();
  ReadMappings(time, /*announce=*/true);
  return true;
}

void ProcessChanges::NoticeMappings(MonoTime time, std::optional<VirtualAddress> pc) {
  if ((suspects_mappings_ && mappings_pace_.due()) || (pc && EntryAt(mappings_, *pc) == nullptr)) {
    suspects_mappings_ = false;
    mappings_pace_.Run({}, [&] { ReadMappings(time, /*announce=*/true); });
  }
}

void ProcessChanges::ReadMappings(MonoTime time, bool announce) {
  std::vector<MapsEntry> entries = process_.Maps().value_or(std::vector<MapsEntry>());
  std::erase_if(entries, [](const MapsEntry& entry) { return !entry.executable; });
  for (const MapsEntry& entry : entries) {
    const MapsEntry* known = EntryAt(mappings_, entry.range.start);
    if (announce && (known == nullptr || Identity(*known) != Identity(entry))) {
      const EventOrigin origin{process_.pid(), process_.pid(), time};
      events_.Announce(time, [=](EventSink& sink) { sink.OnMapping(origin, entry); });
    }
  }
  mappings_ = std::move(entries);
}

std::vector<pid_t> ProcessChanges::NewChildren() {
  std::vector<pid_t> children = process_.Children();
  const absl::flat_hash_set<pid_t> known =
      std::exchange(children_, {children.begin(), children.end()});
  std::erase_if(children, [&](pid_t child) { return known.contains(child); });
  return children;
}

}  // namespace profd

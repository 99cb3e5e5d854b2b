#pragma once

#include <absl/functional/function_ref.h>

#include "engine/tracking/mappings/held_files.h"
#include "engine/tracking/target_facts.h"
#include "engine/tracking/target_services.h"
#include "runtimes/instance.h"
#include "symbolizer/stale_mappings.h"

namespace profd {

// Keeps one program's address space true, from the events and, where those fail, from /proc. Owned
// by the ingest thread.
class MappingTracker {
 public:
  // All but `quota` must outlive it. Its problems go into the advice of `facts`.
  MappingTracker(TargetServices& services, std::shared_ptr<Quota> quota, ProgramAccess& program,
                 TargetFacts& facts)
      : services_(services), quota_(std::move(quota)), program_(program), facts_(facts) {}

  // What is done `over_budget` opens no file, and leaves the rest to a repair.
  void InheritFrom(const MappingTracker& parent, bool over_budget);
  // These two are for one mapping, in this order.
  Mapping Load(const MapsEntry& entry, Moment when, bool over_budget);
  void Add(Mapping mapping, Moment when);

  // Reads the kernel's list, for when events have not told of all. It drops what is gone, and calls
  // `map` for each entry that may be new.
  absl::Status Reread(absl::FunctionRef<void(const MapsEntry&, Moment)> map);
  // Whether some mapping is missing that Reread may yet find, or may have been moved.
  bool needs_repair() const {
    return needs_repair_ || (space_.has_generated_code() && move_checks_.is_due());
  }
  bool is_incomplete() const { return needs_repair_; }

  void NoteSample() { move_checks_.NoteSample(); }
  // A walk went no further than this leaf. It may lie in code that mremap has moved unannounced.
  void NoteLoneLeaf(VirtualAddress pc) { needs_repair_ |= !space_.Covers(pc); }

  // Forgets code that was gone by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);
  // Gives up the files that it has unmapped. `cpu_time` is the process's.
  void ReviewFiles(Duration cpu_time);
  // With MonoTime::max(), the code lives on.
  void End(MonoTime time);

  AddressSpace& space() { return space_; }
  const AddressSpace& space() const { return space_; }
  bool has_vdso() const { return has_vdso_; }

 private:
  absl::StatusOr<std::vector<MapsEntry>> ReadList();
  MonoTime TimeOfChange(MonoTime earliest);
  bool HasRoom() const;
  void NoteOverBudget();

  TargetServices& services_;
  const std::shared_ptr<Quota> quota_;
  QuotaLease lease_{quota_, Resource::kMappingBytes};
  ProgramAccess& program_;
  TargetFacts& facts_;
  AddressSpace space_;
  HeldFiles files_;
  MoveCheckPace move_checks_;
  MonoTime last_change_;
  bool has_vdso_ = false;
  bool needs_repair_ = false;
};

}  // namespace profd

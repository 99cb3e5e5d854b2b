#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "engine/tracking/code/jitdump_source.h"

namespace profd {

// The jitdumps of one program. One thread may call Add while another calls the rest.
class JitDumpSet {
 public:
  static constexpr size_t kMaxFiles = 8;

  JitDumpSet(std::shared_ptr<CodeTimeline> timeline, MonoTime started)
      : timeline_(std::move(timeline)), started_(started) {}

  // As JitDumpSource's constructor. Returns whether the file is new.
  bool Add(const MapsEntry& entry, const ProcessAccess& access, bool is_old);

  // Reads a part of each, and returns whether there was anything new.
  bool Read(const ProcessAccess& access, bool program_ended);
  void Close();
  // Gives `watch` each file that it has not had yet. Returns whether there was one.
  bool Watch(absl::FunctionRef<bool(const TargetFile&)> watch);

  bool empty() const { return count_ == 0; }
  bool is_behind() const;
  bool has_open_file() const;
  // Whether `watch` has taken every file.
  bool is_watched() const { return is_watched_; }
  // On all together. Empty if there is none.
  std::optional<CodeFileReport> Report() const;

 private:
  std::span<const std::unique_ptr<JitDumpSource>> files() const {
    return std::span(files_).first(count_);
  }

  const std::shared_ptr<CodeTimeline> timeline_;
  const MonoTime started_;
  // Add sets each before it counts it.
  std::array<std::unique_ptr<JitDumpSource>, kMaxFiles> files_;
  std::atomic<size_t> count_ = 0;
  std::atomic<bool> has_too_many_ = false;
  size_t offered_ = 0;
  bool is_watched_ = true;
};

}  // namespace profd

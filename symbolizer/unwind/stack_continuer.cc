#include "symbolizer/unwind/stack_continuer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace profd {
namespace {

constexpr size_t kLargestRead = size_t{2} << 20;

constexpr int kShortestTrustedRun = 4;
// Callers that were replaced after fewer reads than this could also come and go between two.
constexpr int kLongestBriefRun = 8;
// A caller that holds a share p of the time escapes n reads in a row with probability (1 - p)^n,
// and so p * (1 - p)^n < 1 / (e * n) of the samples are wrong: here 0.14%, at the worst p.
constexpr int kShortestTrustedRunAmongBriefCallers = 256;

// The inner half is left out: its calls will have returned by now, and say least about the rest.
bool HoldsReturnAddresses(const ThreadState& state, const Chain& own, Bytes live) {
  constexpr size_t kSize = sizeof(VirtualAddress);
  const size_t copied = state.stack.size();
  return live.size() > copied && std::ranges::all_of(own.stack_pointers, [&](VirtualAddress sp) {
           const uint64_t slot = sp - kSize - state.registers[kStackPointer];
           return slot < copied / 2 || slot >= copied || copied - slot < kSize ||
                  std::memcmp(&state.stack[slot], &live[slot], kSize) == 0;
         });
}

}  // namespace

std::optional<WalkEnd> StackContinuer::Continue(const ThreadState& state, MonoTime time,
                                                const Live& live, Walker walk,
                                                std::vector<VirtualAddress>& frames) {
  const bool starts_batch = time > last_read_;
  if (!starts_batch && !Supports(time, live.now)) return std::nullopt;
  if (starts_batch) read_before_ = last_read_;
  last_read_ = live.now;

  Chain chain;
  size_t own_frames = 0;
  const std::optional<WalkEnd> end = Read(state, live, walk, chain, own_frames);
  if (!end || !Compare(chain, own_frames)) run_length_ = 0;
  if (!end) return std::nullopt;
  if (run_length_ == 0) run_start_ = live.now;
  if (run_length_ == 0 || starts_batch) ++run_length_;
  chain_ = std::move(chain);
  first_outer_ = own_frames;
  if (!Supports(time, live.now)) return std::nullopt;
  frames = chain_.frames;
  return end;
}

std::optional<WalkEnd> StackContinuer::Read(const ThreadState& state, const Live& live, Walker walk,
                                            Chain& chain, size_t& own_frames) {
  Chain own;
  walk(state, own);
  own_frames = own.frames.size();
  for (;; read_bytes_ *= 2) {
    if (live.buffer.size() < read_bytes_) live.buffer.resize(read_bytes_);
    std::span<uint8_t> stack = std::span(live.buffer).first(read_bytes_);
    stack = stack.first(live.memory.Read(state.registers[kStackPointer], stack));
    const bool is_cut = stack.size() == read_bytes_;
    WalkEnd end = WalkEnd::kCopyLimit;
    if (stack.size() > state.stack.size()) {
      if (!HoldsReturnAddresses(state, own, stack)) return std::nullopt;
      std::ranges::copy(state.stack, stack.begin());
      end = walk({state.registers, stack, is_cut}, chain);
    }
    if (end == WalkEnd::kComplete || end == WalkEnd::kDepthLimit) {
      return chain.frames.size() > own_frames ? std::optional(end) : std::nullopt;
    }
    if (end != WalkEnd::kCopyLimit || !is_cut || read_bytes_ >= kLargestRead) return std::nullopt;
  }
}

bool StackContinuer::Compare(const Chain& chain, size_t first) {
  const auto same_place = std::ranges::find(chain_.stack_pointers, chain.stack_pointers[first]);
  if (same_place == chain_.stack_pointers.end()) return false;
  const auto before = std::span(chain_.frames).subspan(same_place - chain_.stack_pointers.begin());
  const auto now = std::span(chain.frames).subspan(first);
  // The limit on depth may have cut either.
  const size_t common = std::min(before.size(), now.size());
  if (std::ranges::equal(before.first(common), now.first(common))) return true;
  // The first callers may have been there long before the first read.
  callers_change_fast_ |=
      std::exchange(callers_have_changed_, true) && run_length_ <= kLongestBriefRun;
  return false;
}

bool StackContinuer::Supports(MonoTime time, MonoTime now) const {
  const int needed =
      callers_change_fast_ ? kShortestTrustedRunAmongBriefCallers : kShortestTrustedRun;
  // If profd was held up, the gap around the sample may be too long for the run to speak for it.
  return run_length_ >= needed && time >= read_before_ &&
         now - read_before_ <= (read_before_ - run_start_) / 2;
}

void StackContinuer::NoteWhole(std::span<const VirtualAddress> frames) {
  const auto outer = std::span(chain_.frames).subspan(first_outer_);
  if (frames.size() < outer.size() || !std::ranges::equal(frames.last(outer.size()), outer)) {
    run_length_ = 0;
  }
}

}  // namespace profd

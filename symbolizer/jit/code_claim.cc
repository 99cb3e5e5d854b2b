#include "symbolizer/jit/code_claim.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace profd {
namespace {

using Kind = Ownership::Kind;

// A runtime that writes two files tells both of one change within this time.
constexpr Duration kLag = std::chrono::milliseconds(10);

bool IsInWord(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

// Erlang's map has "$m:f/1" where its jitdump has "m:f/1".
bool EndsWithWhole(std::string_view name, std::string_view end) {
  return name.ends_with(end) &&
         (name.size() == end.size() || !IsInWord(name[name.size() - end.size() - 1]));
}

// The word before the parameters. Empty if there are none.
std::string_view MethodOf(std::string_view name) {
  const size_t end = name.find('(');
  if (end == std::string_view::npos) return {};
  size_t start = end;
  while (start > 0 && IsInWord(name[start - 1])) --start;
  return name.substr(start, end - start);
}

bool IsSameCode(const JitCode& a, const JitCode& b) {
  if (a.range.start != b.range.start) return false;
  if (EndsWithWhole(a.name, b.name) || EndsWithWhole(b.name, a.name)) return true;
  // A JVM's map has "int A.f(int)" where its agent's jitdump has "LA;f(I)I".
  return a.range == b.range && !MethodOf(a.name).empty() && MethodOf(a.name) == MethodOf(b.name);
}

bool IsAfter(Moment later, Moment earlier) {
  return later.earliest > earlier.latest + (later.exact() && earlier.exact() ? Duration() : kLag);
}

CodeClaim Until(CodeClaim claim, MonoTime time) {
  claim.owner.valid_until = std::min(claim.owner.valid_until, time);
  return claim;
}

CodeClaim Dead(CodeClaim claim) {
  claim.owner.dead = true;
  return claim;
}

CodeClaim Reused(CodeClaim claim, Moment change) {
  claim.owner.kind = Kind::kReused;
  claim.change = change;
  return claim;
}

// Whether the source of `owned` has an exact time for a change that another saw only roughly.
bool Dates(const CodeClaim& owned, Moment change) {
  const Ownership& owner = owned.owner;
  if (!owner.loaded.exact()) return false;
  return owned.is_known_live || owner.loaded.latest + kLag >= change.earliest ||
         (owner.dead && owner.valid_until - kLag <= change.latest);
}

// A map's first owner claims the time before its line too, but only where nothing else was.
CodeClaim Succession(const CodeClaim& earlier, const CodeClaim& later, MonoTime time) {
  const Moment change = later.owner.loaded;
  if (time >= change.latest) return later;
  if (time >= change.earliest) return Until(Reused(later, change), change.latest);
  return Until(Dead(earlier), change.earliest);
}

CodeClaim OfTwoOwners(const CodeClaim& a, const CodeClaim& b, MonoTime time) {
  if (IsSameCode(*a.owner.code, *b.owner.code)) return a;
  if (IsAfter(b.owner.loaded, a.owner.loaded)) return Succession(a, b, time);
  if (IsAfter(a.owner.loaded, b.owner.loaded)) return Succession(b, a, time);
  if (a.is_known_live) return a;
  // The source that saw a replacement has gone on for longer.
  if (a.had_predecessor != b.had_predecessor) return a.had_predecessor ? a : b;
  return Reused(a, a.owner.loaded);
}

CodeClaim Choose(const CodeClaim& a, const CodeClaim& b, MonoTime time) {
  if (a.is_inherited != b.is_inherited) return a.is_inherited ? b : a;
  if (a.is_inherited) return b.owner.dead ? b : a;
  if (b.owner.kind == Kind::kNone) return b.owner.dead ? Dead(a) : a;
  if (a.owner.kind == Kind::kNone) return a.owner.dead ? Dead(b) : b;
  if (a.owner.kind == Kind::kReused) {
    return b.owner.kind == Kind::kOwned && Dates(b, a.change) ? b : a;
  }
  if (b.owner.kind == Kind::kReused) return Dates(a, b.change) ? a : b;
  return OfTwoOwners(a, b, time);
}

}  // namespace

CodeClaim Prevailing(const CodeClaim& first, const CodeClaim& second, MonoTime time) {
  return Until(Choose(first, second, time),
               std::min(first.owner.valid_until, second.owner.valid_until));
}

}  // namespace profd

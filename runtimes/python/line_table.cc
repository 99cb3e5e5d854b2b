#include "runtimes/python/line_table.h"

namespace profd::python {
namespace {

// 3.9: pairs of steps in the offset and in the line, each leading to the start of a line.
int64_t InLnotab(Bytes table, int64_t line, uint32_t offset, bool is_cut) {
  uint64_t start = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    start += table[at];
    if (start > offset) return line;
    line += static_cast<int8_t>(table[at + 1]);
  }
  return is_cut ? 0 : line;
}

// 3.10: pairs of a range's length and its step in the line.
int64_t InRanges(Bytes table, int64_t line, uint32_t offset) {
  constexpr int8_t kNoLine = -128;
  uint64_t end = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const auto step = static_cast<int8_t>(table[at + 1]);
    if (step != kNoLine) line += step;
    end += table[at];
    if (end > offset) return step != kNoLine ? line : 0;
  }
  return 0;
}

// Six bits to a byte, the lowest first, with the sign in the lowest bit of all.
int64_t SignedNumber(Bytes bytes) {
  constexpr size_t kLongest = 6;
  int64_t number = 0;
  for (size_t at = 0; at < bytes.size() && at < kLongest; ++at) {
    number |= int64_t{bytes[at] & 63} << 6 * at;
    if ((bytes[at] & 64) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// From 3.11: entries whose first byte, and no other, has its top bit set. That byte gives the
// entry's form, and how many two-byte units it covers.
int64_t InLocations(Bytes table, int64_t line, uint32_t offset) {
  constexpr int kSameLine = 10;
  constexpr int kNoColumns = 13;
  constexpr int kNoLine = 15;
  uint64_t end = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    if (table[at] < 128) continue;
    const int form = table[at] >> 3 & 15;
    if (form > kSameLine && form < kNoLine) {
      line += form < kNoColumns ? form - kSameLine : SignedNumber(table.subspan(at + 1));
    }
    end += 2 * ((table[at] & 7) + 1);
    if (end > offset) return form != kNoLine ? line : 0;
  }
  return 0;
}

}  // namespace

uint32_t LineAt(int minor, Bytes table, uint32_t first_line, uint32_t offset, bool is_cut) {
  constexpr int64_t kLargestLine = 1 << 28;
  const int64_t line = minor == 9    ? InLnotab(table, first_line, offset, is_cut)
                       : minor == 10 ? InRanges(table, first_line, offset)
                                     : InLocations(table, first_line, offset);
  return line > 0 && line < kLargestLine ? line : 0;
}

}  // namespace profd::python

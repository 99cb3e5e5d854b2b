// Functions that program.cc inlines and copies.cc keeps out of line.
#pragma once

#define INLINED __attribute__((always_inline)) inline

namespace shop {

struct Ledger {
  INLINED long Fold(long value) const { return (value ^ seed) * 31 + (value >> 7); }

  long seed;
};

using Rounding = long (*)(long);

// GCC gives no linkage name to a static function.
static INLINED long Settle(const Ledger& ledger, const char* note, unsigned long count,
                           Rounding round) {
  long total = 0;
  for (unsigned long i = 0; i < count; ++i) total = ledger.Fold(total + note[i % 4]);
  return round(total);
}

long CallCopies(long value);

}  // namespace shop

// The header is spelled differently here, as it often is between the units of one program.
#include "../testdata/./ledger.h"

namespace shop {

long CallCopies(long value) {
  auto volatile fold = &Ledger::Fold;
  auto volatile settle = &Settle;
  const Ledger ledger{value};
  return (ledger.*fold)(settle(ledger, "copy", 3, [](long total) { return total / 2; }));
}

}  // namespace shop

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tests/support/harness.h"
#include "tests/views/browser.h"

namespace profd::testing {

// The value of each distinct line of folded text.
using Stacks = std::map<std::string, uint64_t>;
Stacks ParseStacks(const std::string& folded);

// Drives profd's page. A test fails if the page throws, or breaches its policy.
class PageTest : public ProfdTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  // One for all tests, because it is slow to start.
  static Browser& browser();

  // Opens a file, and waits for the graph.
  static void Open(const std::string& path);
  // Opens what profctl writes with these arguments.
  void OpenOutputOf(const Argv& arguments);

  // What the graph shows, read from the tooltips of all its boxes.
  static Stacks ReadFlame();
  // A point in a row of the graph, at a fraction of its width.
  static Browser::Point PointInRow(int row, double x);
  // The text of the tooltip there.
  static std::string TooltipAt(int row, double x);
  // "red,green,blue" at the top of a row, clear of its text.
  static std::string ColourAt(int row, double x);
  // Picks the option whose text starts so.
  static void Choose(const std::string& select_id, const std::string& text);
  static void Search(const std::string& query);
};

}  // namespace profd::testing

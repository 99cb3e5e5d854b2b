#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/top/keys.h"
#include "cli/top/top_rows.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// What `profctl top` shows, and how keys change it. It does no input or output.
class TopView {
 public:
  explicit TopView(TopBy by) : by_(by) {}

  // `profile` has its stacks. While the view is paused, it is kept for later.
  void Update(v1::Profile profile);
  void Press(Key key);

  // Exactly `height` lines, with a cursor and the keys' help.
  std::vector<std::string> Screen(const ExportOptions& options, size_t height);
  // The summary and the first rows, for a log.
  std::string Plain(const ExportOptions& options) const;

 private:
  void ShowBy(TopBy by);
  void ListRows();
  void MoveCursor(ptrdiff_t step);
  std::string Heading() const;
  std::string Help(const ExportOptions& options) const;
  void WriteRows(size_t first, size_t count, Page& page) const;

  TopBy by_;
  bool by_total_ = false;
  bool paused_ = false;
  // The functions whose callers were opened, in turn. The last is shown.
  std::vector<TopRow> callees_;

  std::optional<v1::Profile> profile_;
  std::optional<v1::Profile> held_back_;
  FrameTree tree_;
  std::vector<TopRow> rows_;

  size_t cursor_ = 0;
  // Once the cursor has left the first row, it stays on its function as the order changes.
  std::string followed_key_;
  size_t first_shown_ = 0;
  size_t rows_shown_ = 1;
};

}  // namespace profd

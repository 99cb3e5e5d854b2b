#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// A headless Chromium, driven over its debugging pipe. Input arrives as a user's would. It can
// reach no host but 127.0.0.1. Every call throws if it fails.
class Browser {
 public:
  struct Point {
    double x = 0;
    double y = 0;
  };

  static constexpr int kWidth = 1280;
  static constexpr int kHeight = 900;

  // Whether `chromium` is on PATH.
  static bool IsInstalled();

  // WebGL is drawn in software, which is slow to start.
  explicit Browser(bool with_webgl = false);
  ~Browser();

  // Returns once the page has loaded.
  void Open(const std::string& url);
  // Any command of the DevTools protocol. `parameters` and the result are JSON.
  std::string Send(const std::string& method, const std::string& parameters = "{}");

  // The value of a JavaScript expression or its promise: a string as it is, and all else as JSON.
  std::string Evaluate(const std::string& expression);
  void AwaitTrue(const std::string& expression);
  // The rendered text of each element that matches, or of the first.
  std::vector<std::string> Texts(const std::string& selector);
  std::string Text(const std::string& selector);

  // A point in an element, as fractions of its size. It is scrolled into view.
  Point PointIn(const std::string& selector, Point fractions);
  void Hover(Point point);
  void Click(Point point);
  void Click(const std::string& selector) { Click(PointIn(selector, {0.5, 0.5})); }
  void Drag(Point from, Point to);
  // Waits for an element that has exactly this text, and clicks it.
  void ClickText(const std::string& text);
  // The same, for a button that asks for a file.
  void PickFile(const std::string& button, const std::string& path);
  // A character, or a name such as "Enter" or "ArrowDown".
  void Press(const std::string& key);
  void Type(const std::string& text);

  // Uncaught exceptions, and errors of the browser's own such as a breach of the page's policy.
  const std::vector<std::string>& errors() const;
  // The URLs that it was asked to load, apart from data: ones.
  const std::vector<std::string>& requests() const;

 private:
  class Connection;

  void Mouse(const char* type, Point point, bool pressed);

  Scratch profile_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Subprocess> process_;
};

}  // namespace profd::testing

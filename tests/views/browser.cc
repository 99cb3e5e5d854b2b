#include "tests/views/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace profd::testing {
namespace {

using nlohmann::json;

constexpr int kTimeoutMs = 60'000;

Argv ChromiumCommand(const std::string& profile, bool with_webgl) {
  Argv command = {"chromium",
                  "--headless",
                  "--remote-debugging-pipe",
                  "--user-data-dir=" + profile,
                  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                  "--no-proxy-server",
                  "--no-first-run",
                  "--accept-lang=en-US",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-extensions",
                  "--disable-quic",
                  "--disable-sync",
                  "--disable-dev-shm-usage",
                  "about:blank"};
  // It does not start as root otherwise.
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  return command + (with_webgl ? Argv{"--use-angle=swiftshader", "--enable-unsafe-swiftshader"}
                               : Argv{"--disable-gpu"});
}

std::string Find(const std::string& selector) {
  return "document.querySelector(" + json(selector).dump() + ")";
}

}  // namespace

// Messages are JSON, and end with a null byte.
class Browser::Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  json Call(const std::string& method, const json& parameters) {
    json request = {{"id", ++last_id_}, {"method", method}, {"params", parameters}};
    if (!session.empty() && !method.starts_with("Browser.")) request["sessionId"] = session;
    const std::string text = request.dump();
    send(socket_.get(), text.c_str(), text.size() + 1, MSG_NOSIGNAL);
    json message = Receive();
    while (message.value("id", 0) != last_id_) message = Receive();
    if (message.contains("error"))
      throw std::runtime_error(method + ": " + message["error"].dump());
    return message["result"];
  }

  json Receive() {
    while (unread_.find('\0') == std::string::npos) {
      std::array<char, 1 << 16> bytes;
      pollfd source{socket_.get(), POLLIN};
      const ssize_t size =
          poll(&source, 1, kTimeoutMs) == 1 ? read(source.fd, bytes.data(), bytes.size()) : 0;
      if (size <= 0) throw std::runtime_error("Chromium does not answer");
      unread_.append(bytes.data(), size);
    }
    const size_t end = unread_.find('\0');
    json message = json::parse(unread_.substr(0, end));
    unread_.erase(0, end + 1);
    Note(message.value("method", ""), message["params"]);
    return message;
  }

  std::string session;
  int loads = 0;
  int file_input = 0;
  std::vector<std::string> errors;
  std::vector<std::string> requests;

 private:
  void Note(const std::string& event, json& details) {
    if (event == "Page.loadEventFired") ++loads;
    if (event == "Page.fileChooserOpened") file_input = details["backendNodeId"];
    if (event == "Runtime.exceptionThrown") errors.push_back(details.dump());
    if (event == "Log.entryAdded" && details["entry"]["level"] == "error") {
      errors.push_back(details["entry"]["text"]);
    }
    if (event != "Network.requestWillBeSent") return;
    const std::string url = details["request"]["url"];
    if (!url.starts_with("data:")) requests.push_back(url);
  }

  ScopedFd socket_;
  int last_id_ = 0;
  std::string unread_;
};

bool Browser::IsInstalled() { return RunToEnd({"sh", "-c", "command -v chromium"}).status == 0; }

Browser::Browser(bool with_webgl) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  connection_ = std::make_unique<Connection>(ends[0]);
  const ScopedFd far_end(ends[1]);
  // It reads from descriptor 3 and writes to 4.
  const auto pass_socket = [&] {
    const int copy = fcntl(far_end.get(), F_DUPFD_CLOEXEC, 5);
    dup2(copy, 3);
    dup2(copy, 4);
  };
  process_ = std::make_unique<Subprocess>(
      ChromiumCommand(profile_.path(), with_webgl),
      SpawnOptions{.environment = {"HOME=" + profile_.path(), "TMPDIR=" + profile_.path(),
                                   "LC_ALL=en_US.UTF-8"},
                   .prepare = pass_socket});
  const json target = connection_->Call("Target.createTarget", {{"url", "about:blank"}});
  connection_->session = connection_->Call(
      "Target.attachToTarget", {{"targetId", target["targetId"]}, {"flatten", true}})["sessionId"];
  for (const char* domain : {"Page", "Runtime", "Log", "Network"}) {
    Send(std::string(domain) + ".enable");
  }
  Send("Emulation.setFocusEmulationEnabled", R"({"enabled": true})");
  connection_->Call(
      "Emulation.setDeviceMetricsOverride",
      {{"width", kWidth}, {"height", kHeight}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

Browser::~Browser() = default;

void Browser::Open(const std::string& url) {
  const int loads = connection_->loads;
  connection_->errors.clear();
  connection_->requests.clear();
  connection_->Call("Page.navigate", {{"url", url}});
  while (connection_->loads == loads) connection_->Receive();
}

std::string Browser::Send(const std::string& method, const std::string& parameters) {
  return connection_->Call(method, json::parse(parameters)).dump();
}

std::string Browser::Evaluate(const std::string& expression) {
  json answer = connection_->Call(
      "Runtime.evaluate",
      {{"expression", expression}, {"awaitPromise", true}, {"returnByValue", true}});
  if (answer.contains("exceptionDetails")) {
    throw std::runtime_error(expression + ": " + answer["result"]["description"].dump());
  }
  const json& value = answer["result"]["value"];
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void Browser::AwaitTrue(const std::string& expression) {
  WaitUntil(expression, [&] { return Evaluate("Boolean(" + expression + ")") == "true"; });
}

std::vector<std::string> Browser::Texts(const std::string& selector) {
  return json::parse(Evaluate("[...document.querySelectorAll(" + json(selector).dump() +
                              ")].map((it) => it.innerText)"));
}

std::string Browser::Text(const std::string& selector) {
  return Evaluate(Find(selector) + ".innerText");
}

Browser::Point Browser::PointIn(const std::string& selector, Point fractions) {
  Evaluate(Find(selector) + ".scrollIntoView({block: 'nearest'})");
  const json box = json::parse(Evaluate(Find(selector) + ".getBoundingClientRect().toJSON()"));
  return {box["x"].get<double>() + fractions.x * box["width"].get<double>(),
          box["y"].get<double>() + fractions.y * box["height"].get<double>()};
}

void Browser::Mouse(const char* type, Point point, bool pressed) {
  connection_->Call("Input.dispatchMouseEvent", {{"type", type},
                                                 {"x", point.x},
                                                 {"y", point.y},
                                                 {"button", pressed ? "left" : "none"},
                                                 {"clickCount", pressed ? 1 : 0}});
}

void Browser::Hover(Point point) { Mouse("mouseMoved", point, false); }

void Browser::Click(Point point) {
  Hover(point);
  Mouse("mousePressed", point, true);
  Mouse("mouseReleased", point, true);
}

void Browser::Drag(Point from, Point to) {
  Hover(from);
  Mouse("mousePressed", from, true);
  Mouse("mouseMoved", to, true);
  Mouse("mouseReleased", to, true);
}

void Browser::ClickText(const std::string& text) {
  const std::string find =
      "[...document.querySelectorAll('body *')].findLast((it) => "
      "it.textContent === " +
      json(text).dump() + ")";
  AwaitTrue(find);
  Evaluate(find + ".dataset.target = " + json(text).dump());
  Click("[data-target=" + json(text).dump() + "]");
}

void Browser::PickFile(const std::string& button, const std::string& path) {
  connection_->Call("Page.setInterceptFileChooserDialog", {{"enabled", true}});
  connection_->file_input = 0;
  ClickText(button);
  while (connection_->file_input == 0) connection_->Receive();
  connection_->Call("DOM.setFileInputFiles",
                    {{"files", json::array({path})}, {"backendNodeId", connection_->file_input}});
}

// The browser's own reactions, such as moving the focus, go by the code and not by the name.
void Browser::Press(const std::string& key) {
  const std::map<std::string, int> codes = {{"Backspace", 8},   {"Tab", 9},        {"Enter", 13},
                                            {"Escape", 27},     {"ArrowLeft", 37}, {"ArrowUp", 38},
                                            {"ArrowRight", 39}, {"ArrowDown", 40}};
  const int code = codes.contains(key) ? codes.at(key) : std::toupper(key[0]);
  const std::string text = key == "Enter" ? "\r" : key.size() == 1 ? key : "";
  for (const char* type : {"keyDown", "keyUp"}) {
    connection_->Call(
        "Input.dispatchKeyEvent",
        {{"type", type}, {"key", key}, {"windowsVirtualKeyCode", code}, {"text", text}});
  }
}

void Browser::Type(const std::string& text) {
  connection_->Call("Input.insertText", {{"text", text}});
}

const std::vector<std::string>& Browser::errors() const { return connection_->errors; }

const std::vector<std::string>& Browser::requests() const { return connection_->requests; }

}  // namespace profd::testing

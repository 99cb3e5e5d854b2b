#include "export/html/index_page.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "base/units.h"
#include "export/html/document.h"
#include "export/page.h"
#include "export/summary.h"
#include "export/target_state.h"
#include "profile/kind_names.h"

namespace profd {
namespace {

// A build that forks a compiler for each file leaves thousands.
constexpr size_t kMostTargets = 200;

struct KindChoice {
  v1::Kind kind;
  const char* title;
  const char* help;
};

constexpr auto kKinds = std::to_array<KindChoice>({
    {v1::KIND_CPU, "CPU", "Where running threads spend their time."},
    {v1::KIND_WALL, "Wall clock", "All of each thread's time, running or not."},
    {v1::KIND_OFF_CPU, "Off CPU", "Where threads wait."},
    {v1::KIND_NATIVE_ALLOC, "Live heap",
     "Who holds memory from malloc, once profctl has turned tracking on."},
    {v1::KIND_CLASS_ALLOC, "Objects", "What a runtime allocates, by class."},
});

std::string Fact(const char* label, const std::string& text, bool is_warning = false) {
  return absl::StrCat(is_warning ? "<div class=\"warning\">" : "<div>", "<dt>", label, "</dt><dd>",
                      EscapeHtml(text), "</dd></div>\n");
}

std::string Header(const v1::GetStatusResponse& status) {
  const std::string losses = DescribeLosses(status.losses());
  std::string markup = absl::StrCat(
      "<header><div class=\"heading\"><h1>profd</h1><code>", EscapeHtml(status.version()), ", pid ",
      status.pid(), ", up for ", FormatDuration(Duration(status.uptime_ns())),
      "</code></div>\n<dl class=\"facts\">\n",
      Fact("Samples", FormatCount(status.samples_stored()) + " stored, one per " +
                          FormatDuration(Duration(status.settings().period_ns()))),
      Fact("Lost", losses.empty() ? "nothing" : losses, !losses.empty()));
  for (const std::string& advice : status.advice()) markup += Fact("Advice", advice, true);
  return markup + "</dl></header>\n";
}

std::string TargetRow(const v1::Target& target) {
  std::string markup =
      absl::StrCat("<tr><td class=\"name\"><label><input type=\"checkbox\" name=\"pid\" value=\"",
                   target.pid(), "\"> ", EscapeHtml(target.name()), "</label></td><td>",
                   target.pid(), "</td><td>", FormatCount(target.samples()), "</td><td>",
                   target.samples() == 0 ? "" : Percent(target.complete_stacks(), target.samples()),
                   "</td><td class=\"where\">", StateName(target.state()),
                   target.runtime().empty() ? "" : ", ", EscapeHtml(target.runtime()),
                   "</td><td class=\"where\">", EscapeHtml(target.command_line()), "</td></tr>\n");
  for (const std::string& advice : target.advice()) {
    absl::StrAppend(&markup, "<tr><td class=\"advice\" colspan=\"6\">", EscapeHtml(advice),
                    "</td></tr>\n");
  }
  return markup;
}

std::string Targets(const v1::GetStatusResponse& status) {
  std::string markup = "<fieldset><legend>Targets</legend>\n";
  if (status.targets().empty()) {
    return markup + "<p>None yet. Add one with <code>profctl attach PID</code>.</p></fieldset>\n";
  }
  std::vector<const v1::Target*> targets;
  for (const v1::Target& target : status.targets()) targets.push_back(&target);
  std::ranges::sort(targets, {}, [](const v1::Target* it) {
    return std::tuple(it->state() != v1::Target::RUNNING, ~it->samples(), it->pid());
  });
  targets.resize(std::min(targets.size(), kMostTargets));
  markup +=
      "<table id=\"targets\"><thead><tr><th class=\"name\">Process</th><th>Pid</th><th>Samples</th>"
      "<th>Complete</th><th class=\"where\">State</th><th class=\"where\">Command</th></tr></thead>"
      "<tbody>\n";
  for (const v1::Target* target : targets) markup += TargetRow(*target);
  markup += "</tbody></table>\n<p>With none ticked, the profile is of all.";
  if (const size_t unlisted = status.targets_size() - targets.size(); unlisted > 0) {
    markup += " That includes " + CountOf(unlisted, "quieter target") + " not listed here.";
  }
  return markup + "</p></fieldset>\n";
}

std::string Kinds() {
  std::string markup = "<fieldset><legend>Kind</legend><div class=\"kinds\">\n";
  for (const KindChoice& kind : kKinds) {
    absl::StrAppend(&markup, "<label><input type=\"radio\" name=\"kind\" value=\"",
                    kKindNames[kind.kind], &kind == kKinds.data() ? "\" checked>" : "\">", "<b>",
                    kind.title, "</b><span>", kind.help, "</span></label>\n");
  }
  return markup + "</div></fieldset>\n";
}

// A form sends only the button that was pressed, so a request never has two windows.
std::string WindowButtons(const char* title, const char* name,
                          std::initializer_list<const char*> values) {
  std::string markup = absl::StrCat("<span>", title, "</span>");
  for (const char* value : values) {
    absl::StrAppend(&markup, "<button name=\"", name, "\" value=\"", value, "\" aria-label=\"",
                    title, " ", value, "\">", value, "</button>");
  }
  return markup + "\n";
}

}  // namespace

std::string RenderIndexPage(const v1::GetStatusResponse& status) {
  std::string body =
      "<div class=\"index\">\n" + Header(status) + "<form method=\"get\" action=\"/view\">\n";
  absl::StrAppend(&body, Targets(status), Kinds(),
                  "<fieldset><legend>Show</legend><div class=\"windows\">\n"
                  "<button class=\"primary\">All that is stored</button>\n",
                  WindowButtons("The last", "last", {"10s", "1m", "5m"}),
                  WindowButtons("The next", "duration", {"5s", "10s", "30s"}),
                  "</div></fieldset>\n</form>\n</div>\n");
  return HtmlDocument(PageKind::kForm, "profd", body);
}

}  // namespace profd

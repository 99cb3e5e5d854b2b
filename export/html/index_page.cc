#include "export/html/index_page.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "base/units.h"
#include "export/html/document.h"
#include "export/page.h"
#include "export/report/summary.h"
#include "export/report/target_state.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

// A build that forks a compiler for each file leaves thousands.
constexpr size_t kMaxTargets = 200;

std::string Header(const v1::GetStatusResponse& status) {
  std::vector<Summary::Fact> facts = {
      {"Samples", FormatCount(status.samples_stored()) + " stored, one per " +
                      FormatDuration(Duration(status.settings().period_ns()))},
      FactOnLosses(DescribeLosses(status.losses()))};
  for (const std::string& it : status.advice()) facts.push_back({"Advice", it, Style::kWarning});
  const std::string daemon = absl::StrCat(status.version(), ", pid ", status.pid(), ", up for ",
                                          FormatDuration(Duration(status.uptime_ns())));
  return "<header>" + HeadingMarkup("h1", "profd", daemon) + FactsMarkup(facts) + "</header>\n";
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
  targets.resize(std::min(targets.size(), kMaxTargets));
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
  auto kinds = kKindTraits;
  std::ranges::stable_sort(kinds, {}, &KindTraits::unit);
  for (const KindTraits& kind : kinds) {
    if (kind.button == nullptr) continue;
    absl::StrAppend(&markup, "<label><input type=\"radio\" name=\"kind\" value=\"", kind.flag,
                    &kind == kinds.data() ? "\" checked>" : "\">", "<b>", kind.button, "</b><span>",
                    kind.button_help, "</span></label>\n");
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

#include "export/html/document.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "base/status.h"
#include "base/text.h"

extern "C" const char profd_page_body_start[], profd_page_body_end[];
extern "C" const char profd_page_script_start[], profd_page_script_end[];
extern "C" const char profd_page_script_hash_start[], profd_page_script_hash_end[];
extern "C" const char profd_page_style_start[], profd_page_style_end[];
extern "C" const char profd_page_style_hash_start[], profd_page_style_hash_end[];

namespace profd {
namespace {

std::string Between(const char* start, const char* end) { return {start, end}; }

std::string PolicyFor(PageKind kind) {
  const std::string common =
      "default-src 'none'; base-uri 'none'; img-src data:; style-src 'sha256-" +
      Between(profd_page_style_hash_start, profd_page_style_hash_end) + "'; ";
  if (kind == PageKind::kForm) return common + "form-action 'self'";
  return common + "form-action 'none'; require-trusted-types-for 'script'; script-src 'sha256-" +
         Between(profd_page_script_hash_start, profd_page_script_hash_end) + "'";
}

// Three bars of a flame graph. With an icon of its own, a page makes no request for one.
constexpr const char* kIcon =
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%23e8743b' d='M0 1h16v4H0zM0 6h11v4H0zM0 11h6v4H0z'/%3E%3C/svg%3E";

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string FactsMarkup(const std::vector<Summary::Fact>& facts) {
  std::string markup = "<dl class=\"facts\">\n";
  for (const Summary::Fact& fact : facts) {
    absl::StrAppend(&markup, fact.style == Style::kWarning ? "<div class=\"warning\">" : "<div>",
                    "<dt>", EscapeHtml(fact.label), "</dt><dd>", EscapeHtml(fact.text),
                    "</dd></div>\n");
  }
  return markup + "</dl>\n";
}

std::string HeadingMarkup(const char* element, const std::string& title,
                          const std::string& subtitle) {
  return absl::StrCat("<div class=\"heading\"><", element, ">", EscapeHtml(title), "</", element,
                      "><code>", EscapeHtml(subtitle), "</code></div>\n");
}

std::string HtmlDocument(PageKind kind, std::string_view title, std::string_view body) {
  std::string page = absl::StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"",
      PolicyFor(kind),
      "\">\n<meta name=\"referrer\" content=\"no-referrer\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<link rel=\"icon\" href=\"",
      kIcon, "\">\n<title>", EscapeHtml(title), "</title>\n<style>",
      Between(profd_page_style_start, profd_page_style_end), "</style>\n</head>\n<body>\n",
      ToAbsl(body));
  if (kind == PageKind::kViewer) {
    absl::StrAppend(&page, "<script type=\"module\">",
                    Between(profd_page_script_start, profd_page_script_end), "</script>\n");
  }
  page += "</body>\n</html>\n";
  return page;
}

std::string_view ViewerTemplate() { return {profd_page_body_start, profd_page_body_end}; }

}  // namespace profd

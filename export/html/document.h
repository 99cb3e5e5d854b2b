#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "export/report/summary.h"

namespace profd {

// Any bytes as printable text for an element, or for an attribute in quotes.
std::string EscapeHtml(std::string_view text);

// The parts of a page's header. `element` is "h1" or "h2".
std::string HeadingMarkup(const char* element, const std::string& title,
                          const std::string& subtitle);
std::string FactsMarkup(const std::vector<Summary::Fact>& facts);

enum class PageKind {
  // Runs the viewer's script, and submits nothing.
  kViewer,
  // Runs no script, and may submit a form to its own server.
  kForm,
};

// A whole page around `body`, which is markup. Its Content-Security-Policy admits the built-in
// style and script by their hashes and nothing else, so that even markup that slipped into a name
// could neither run nor reach the network.
std::string HtmlDocument(PageKind kind, std::string_view title, std::string_view body);

// The viewer's body, with {{slots}} to fill.
std::string_view ViewerTemplate();

}  // namespace profd

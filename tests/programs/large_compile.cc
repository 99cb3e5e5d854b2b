// Input for the compiler when that is the profiled program: few lines, and much work.

#include <map>
#include <regex>
#include <string>

template <typename String>
size_t CountMatches(const String& pattern, const String& text) {
  const std::basic_regex<typename String::value_type> expression(pattern);
  std::map<String, size_t> counts;
  using Matches = std::regex_iterator<typename String::const_iterator>;
  for (Matches match(text.begin(), text.end(), expression); match != Matches(); ++match) {
    ++counts[std::regex_replace(match->str(), expression, pattern)];
  }
  return counts.size();
}

template size_t CountMatches(const std::string&, const std::string&);

#ifdef LARGER
template size_t CountMatches(const std::wstring&, const std::wstring&);
template size_t CountMatches(const std::u16string&, const std::u16string&);
template size_t CountMatches(const std::u32string&, const std::u32string&);
template size_t CountMatches(const std::u8string&, const std::u8string&);
#endif

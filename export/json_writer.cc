#include "export/json_writer.h"

#include <absl/strings/str_format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace profd {

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  text_ += ':';
  after_value_ = false;
  return *this;
}

// DEL and the C1 controls are escaped too, because JSON is often shown in a terminal.
void JsonWriter::String(std::string_view text) {
  StartValue();
  const std::string valid = ValidUtf8(text);
  text_ += '"';
  for (size_t at = 0; at < valid.size(); ++at) {
    const auto byte = static_cast<uint8_t>(valid[at]);
    if (byte == 0xc2 && static_cast<uint8_t>(valid[at + 1]) < 0xa0) {
      absl::StrAppendFormat(&text_, "\\u%04x", static_cast<uint8_t>(valid[++at]));
    } else if (byte < 0x20 || byte == 0x7f) {
      absl::StrAppendFormat(&text_, "\\u%04x", byte);
    } else {
      if (byte == '"' || byte == '\\') text_ += '\\';
      text_ += valid[at];
    }
  }
  text_ += '"';
}

void JsonWriter::Number(uint64_t number) {
  StartValue();
  if (number < 10) return text_.push_back(static_cast<char>('0' + number));
  std::array<char, 20> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  text_.append(digits.data(), end - digits.data());
}

void JsonWriter::Decimal(uint64_t number, size_t places) {
  std::string digits = std::to_string(number);
  if (digits.size() <= places) digits.insert(0, places + 1 - digits.size(), '0');
  digits.insert(digits.size() - places, 1, '.');
  while (digits.back() == '0') digits.pop_back();
  if (digits.back() == '.') digits.pop_back();
  Literal(digits);
}

void JsonWriter::Real(double number) {
  std::array<char, 32> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  Literal(std::isfinite(number) ? std::string_view(digits.data(), end) : "null");
}

void JsonWriter::Literal(std::string_view json) {
  StartValue();
  text_ += json;
}

std::string JsonWriter::Finish() && {
  text_ += '\n';
  return std::move(text_);
}

void JsonWriter::Open(char bracket) {
  StartValue();
  text_ += bracket;
  after_value_ = false;
}

void JsonWriter::Close(char bracket) {
  text_ += bracket;
  after_value_ = true;
}

void JsonWriter::StartValue() {
  if (std::exchange(after_value_, true)) text_ += ',';
}

}  // namespace profd

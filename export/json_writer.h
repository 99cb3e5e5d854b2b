#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace profd {

// Writes compact JSON straight to a string: a profile has millions of numbers, too many for a
// document tree. It places the commas, and any bytes make a valid string.
class JsonWriter {
 public:
  JsonWriter& Key(std::string_view key);
  void String(std::string_view text);
  void Number(uint64_t number);
  void SignedNumber(int64_t number) { Literal(std::to_string(number)); }
  // Exactly number / 10^places.
  void Decimal(uint64_t number, size_t places);
  // null unless it is finite.
  void Real(double number);
  void Bool(bool value) { Literal(value ? "true" : "false"); }
  // A value that is already JSON.
  void Literal(std::string_view json);

  // `write` writes the members or the elements.
  template <typename Write>
  void Object(Write write) {
    Open('{');
    write();
    Close('}');
  }
  template <typename Write>
  void Array(Write write) {
    Open('[');
    write();
    Close(']');
  }

  // The document, with a final newline.
  std::string Finish() &&;

 private:
  void Open(char bracket);
  void Close(char bracket);
  void StartValue();

  std::string text_;
  bool after_value_ = false;
};

}  // namespace profd

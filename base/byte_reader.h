#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace profd {

using Bytes = std::span<const uint8_t>;

// Reads untrusted bytes in order. A read past the end gives zero or nothing and clears ok() for
// good, so a parser can read a whole record and check once.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T Read() {
    T value{};
    if (Bytes bytes = Take(sizeof(T)); !bytes.empty()) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }

  Bytes Take(size_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  // Consumes the terminating NUL, and leaves it out of the result.
  std::string_view ReadString() {
    const std::string_view text(reinterpret_cast<const char*>(rest_.data()), rest_.size());
    const size_t length = text.find('\0');
    Take(length == std::string_view::npos ? length : length + 1);
    return ok_ ? text.substr(0, length) : std::string_view();
  }

  bool ok() const { return ok_; }
  size_t remaining() const { return rest_.size(); }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace profd

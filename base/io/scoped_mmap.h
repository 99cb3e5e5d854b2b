#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace profd {

// Owns a memory mapping, or none.
class ScopedMmap {
 public:
  ScopedMmap() = default;
  // If mmap fails the result is empty, and errno says why.
  ScopedMmap(size_t size, int protection, int flags, int fd, off_t offset = 0) {
    void* data = mmap(nullptr, size, protection, flags, fd, offset);
    if (data == MAP_FAILED) return;
    data_ = static_cast<uint8_t*>(data);
    size_ = size;
  }
  ScopedMmap(ScopedMmap&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  ScopedMmap& operator=(ScopedMmap&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~ScopedMmap() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace profd

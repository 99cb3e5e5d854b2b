#include "collector/files/stdio_buffer.h"

#include <fcntl.h>

#include <cstdio>

#include "collector/proc/process_memory.h"

namespace profd {
namespace {

// A writer opens its stream at about the time that it maps the file.
constexpr int kMaxSearches = 20;
constexpr int kMaxStreams = 1024;
constexpr uint64_t kLargestBuffer = uint64_t{4} << 20;
constexpr uint32_t kStreamMagic = 0xFBAD;

// Of a FILE, whose layout is part of glibc's ABI.
struct Stream {
  int fd = -1;
  VirtualAddress next = 0;
  AddressRange unwritten;
  bool is_full = false;

  bool operator==(const Stream&) const = default;
};

std::optional<Stream> ReadStream(const MemoryReader& memory, VirtualAddress address) {
  struct {
    FILE file;
  } copy{};
  const FILE& file = copy.file;
  if (memory.Read(address, {reinterpret_cast<uint8_t*>(&copy), sizeof(copy)}) != sizeof(copy) ||
      static_cast<uint32_t>(file._flags) >> 16 != kStreamMagic) {
    return std::nullopt;
  }
  const auto number = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  return Stream{file._fileno,
                number(file._chain),
                {number(file._IO_write_base), number(file._IO_write_ptr)},
                file._IO_write_ptr == file._IO_buf_end};
}

std::string ReadText(const MemoryReader& memory, AddressRange range) {
  std::string text(range.size(), '\0');
  text.resize(memory.Read(range.start, {reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  return text;
}

bool EndsWith(const TargetFile& file, off_t size, const std::string& bytes) {
  std::string end(bytes.size(), '\0');
  return file.Read(size - std::ssize(end), {reinterpret_cast<uint8_t*>(end.data()), end.size()}) >
             0 &&
         end == bytes;
}

}  // namespace

VirtualAddress StdioBuffer::FindStream(const TargetFile& file) const {
  const ProcessMemory memory(process_->pid());
  const struct stat wanted = file.Info();
  VirtualAddress address = 0;
  memory.Read(stream_list_, {reinterpret_cast<uint8_t*>(&address), sizeof(address)});
  for (int count = 0; count < kMaxStreams; ++count) {
    const std::optional<Stream> stream = ReadStream(memory, address);
    if (!stream) break;
    const std::string link = "fd/" + std::to_string(stream->fd);
    const ScopedFd handle(openat(process_->fd(), link.c_str(), O_PATH | O_CLOEXEC));
    if (const struct stat info = CachedInfo(handle.get());
        info.st_dev == wanted.st_dev && info.st_ino == wanted.st_ino) {
      return address;
    }
    address = stream->next;
  }
  return 0;
}

std::optional<StdioBuffer::Unwritten> StdioBuffer::Peek(const TargetFile& file) {
  if (stream_ == 0 && searches_ < kMaxSearches) {
    ++searches_;
    stream_ = FindStream(file);
  }
  if (stream_ == 0) return std::nullopt;
  const ProcessMemory memory(process_->pid());
  const off_t size = file.Info().st_size;
  const std::optional<Stream> stream = ReadStream(memory, stream_);
  if (!stream || stream->is_full || stream->unwritten.empty() ||
      stream->unwritten.size() > kLargestBuffer) {
    return std::nullopt;
  }
  std::string bytes = ReadText(memory, stream->unwritten);
  // A flush writes the bytes out first, and only then empties the buffer.
  if (ReadStream(memory, stream_) != stream || ReadText(memory, stream->unwritten) != bytes ||
      file.Info().st_size != size || EndsWith(file, size, bytes)) {
    return std::nullopt;
  }
  return Unwritten{static_cast<uint64_t>(size), std::move(bytes)};
}

}  // namespace profd

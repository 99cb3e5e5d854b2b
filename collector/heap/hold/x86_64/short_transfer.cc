#include "collector/heap/hold/x86_64/short_transfer.h"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <climits>
#include <cstring>

#include "collector/heap/hold/descriptor.h"
#include "collector/heap/x86_64/assembler.h"

namespace profd {
namespace {

constexpr uint64_t kCodeBytes = 72;
// The kernel moves no more in one call.
constexpr uint64_t kLargestTransfer = INT_MAX & ~uint64_t{4095};

struct Buffer {
  VirtualAddress address;
  uint64_t size;
};
static_assert(sizeof(Buffer) == sizeof(iovec));

// Whether nothing but a signal, an error or the end of the data makes the call return early.
bool TransfersAll(const ProcDir& process, const user_regs_struct& call) {
  const auto is = [&](Descriptor::Kind kind) {
    const Descriptor file = Descriptor::Of(process, static_cast<int>(call.rdi));
    return file.kind == kind && file.blocks;
  };
  switch (call.orig_rax) {
    case SYS_getrandom:
      return true;
    case SYS_read:
      return is(Descriptor::kEndless);
    case SYS_recvfrom:
      return (call.r10 & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK)) == MSG_WAITALL &&
             is(Descriptor::kStream);
    case SYS_sendto:
      return (call.r10 & MSG_DONTWAIT) == 0 && is(Descriptor::kStream);
    case SYS_sendmsg:
      return (call.rdx & MSG_DONTWAIT) == 0 && is(Descriptor::kStream);
    case SYS_write:
    case SYS_writev:
    case SYS_sendfile:
      return is(Descriptor::kStream);
    default:
      return false;
  }
}

std::vector<Buffer> BuffersLeft(StubSpace& stubs, VirtualAddress list, uint64_t count,
                                uint64_t done) {
  if (count > IOV_MAX) return {};
  const std::vector<uint8_t> bytes = stubs.Read({list, list + count * sizeof(Buffer)});
  std::vector<Buffer> left;
  for (ByteReader reader(bytes); reader.remaining() > 0;) {
    const auto buffer = reader.Read<Buffer>();
    const uint64_t skipped = std::min(done, buffer.size);
    done -= skipped;
    if (skipped < buffer.size) left.push_back({buffer.address + skipped, buffer.size - skipped});
  }
  return left;
}

// Takes `done` bytes off a transfer from or to one buffer. False if none is left.
bool Advance(user_regs_struct& call, uint64_t done) {
  if (call.orig_rax == SYS_sendfile) return std::exchange(call.r10, call.r10 - done) > done;
  const bool is_first = call.orig_rax == SYS_getrandom;
  auto& address = is_first ? call.rdi : call.rsi;
  auto& size = is_first ? call.rsi : call.rdx;
  address += done;
  return std::exchange(size, size - done) > done;
}

void EmitReturn(Assembler& stub, const user_regs_struct& original) {
  stub.Emit({0x0f, 0x05});                                 // syscall
  stub.Emit({0x85, 0xc0, 0x79, 0x02, 0x31, 0xc0});         // An error counts as 0.
  stub.Emit({0x05}, static_cast<uint32_t>(original.rax));  // add $done, %eax
  stub.Set(ZYDIS_REGISTER_RDI, original.rdi);
  stub.Set(ZYDIS_REGISTER_RSI, original.rsi);
  stub.Set(ZYDIS_REGISTER_RDX, original.rdx);
  stub.Set(ZYDIS_REGISTER_R10, original.r10);
  stub.Jump(original.rip);
}

}  // namespace

void FinishShortTransfer(const ProcDir& process, pid_t tid, StubSpace& stubs) {
  user_regs_struct original{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &original) != 0) return;
  const uint64_t done = original.rax;
  if (done == 0 || done >= kLargestTransfer || !TransfersAll(process, original)) return;

  user_regs_struct rest = original;
  const bool is_message = original.orig_rax == SYS_sendmsg;
  msghdr message{};
  std::vector<Buffer> buffers;
  if (is_message) {
    message = ByteReader(stubs.Read({rest.rsi, rest.rsi + sizeof(message)})).Read<msghdr>();
    buffers = BuffersLeft(stubs, reinterpret_cast<VirtualAddress>(message.msg_iov),
                          message.msg_iovlen, done);
  } else if (original.orig_rax == SYS_writev) {
    buffers = BuffersLeft(stubs, rest.rsi, rest.rdx, done);
  }
  const bool has_list = is_message || original.orig_rax == SYS_writev;
  if (has_list ? buffers.empty() : !Advance(rest, done)) return;

  const std::optional<AddressRange> place = stubs.Reserve(
      buffers.size() * sizeof(Buffer) + (is_message ? sizeof(message) : 0) + kCodeBytes);
  if (!place) return;
  Assembler stub(place->start);
  for (const Buffer& buffer : buffers) stub.Emit({}, buffer);
  if (is_message) {
    // The control data went with the first part.
    rest.rsi = stub.here();
    stub.Emit({}, msghdr{.msg_iov = reinterpret_cast<iovec*>(place->start),
                         .msg_iovlen = buffers.size()});
  } else if (has_list) {
    rest.rsi = place->start;
    rest.rdx = buffers.size();
  }
  rest.rip = stub.here();
  rest.rax = std::exchange(rest.orig_rax, -1);
  EmitReturn(stub, original);
  if (stubs.Write(place->start, std::move(stub).Finish()).ok()) {
    ptrace(PTRACE_SETREGS, tid, nullptr, &rest);
  }
}

}  // namespace profd

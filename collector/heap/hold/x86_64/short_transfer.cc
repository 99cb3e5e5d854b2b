#include "collector/heap/hold/short_transfer.h"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <climits>
#include <cstring>

#include "arch/x86_64/assembler.h"
#include "collector/heap/hold/descriptor.h"

namespace profd {
namespace {

constexpr uint64_t kPlainStubBytes = 80;
// The kernel moves no more in one call.
constexpr uint64_t kLargestTransfer = INT_MAX & ~uint64_t{4095};

// Whether nothing but a signal, an error or the end of the data makes the call return early.
bool TransfersAll(const ProcDir& process, const user_regs_struct& call) {
  const auto is = [&](Descriptor::Kind kind) {
    const Descriptor file = Descriptor::Of(process, static_cast<int>(call.rdi));
    return file.kind == kind && file.blocks;
  };
  switch (call.orig_rax) {
    case SYS_getrandom:
    case SYS_copy_file_range:
      return true;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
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
      return is(Descriptor::kStream) || is(Descriptor::kEndless);
    case SYS_sendfile:
      return is(Descriptor::kStream) || is(Descriptor::kWhole);
    default:
      return false;
  }
}

// Takes `done` bytes off a transfer with one buffer, or none. False if nothing is left.
bool Advance(user_regs_struct& call, uint64_t done) {
  const auto shorten = [&](auto& size) { return std::exchange(size, size - done) > done; };
  if (call.orig_rax == SYS_sendfile) return shorten(call.r10);
  if (call.orig_rax == SYS_copy_file_range) return shorten(call.r8);
  const bool is_first = call.orig_rax == SYS_getrandom;
  (is_first ? call.rdi : call.rsi) += done;
  return shorten(is_first ? call.rsi : call.rdx);
}

// A list of buffers that a transfer has got some way into.
struct RestOfList {
  // What is left of the buffer that it was in.
  VirtualAddress address = 0;
  uint64_t size = 0;
  // The entries after that one.
  VirtualAddress later = 0;
  uint64_t later_count = 0;
};

std::optional<RestOfList> FindRest(StubSpace& stubs, VirtualAddress list, uint64_t count,
                                   uint64_t done) {
  if (count > IOV_MAX) return std::nullopt;
  const std::vector<uint8_t> bytes = stubs.Read({list, list + count * sizeof(iovec)});
  ByteReader reader(bytes);
  for (uint64_t read = 1; reader.remaining() > 0; ++read) {
    const auto [address, size] = reader.Read<std::array<uint64_t, 2>>();
    if (done < size)
      return RestOfList{address + done, size - done, list + read * sizeof(iovec), count - read};
    done -= size;
  }
  return std::nullopt;
}

// Adds `done` to a call's result, in which an error counts as 0.
void EmitSum(Assembler& stub, uint64_t done) {
  stub.Emit({0x85, 0xc0, 0x79, 0x02, 0x31, 0xc0});  // test %eax,%eax; jns over; xor %eax,%eax
  stub.Emit({0x05}, static_cast<uint32_t>(done));   // add $done,%eax
}

// Emits the data for two calls, of which `call` becomes the first, and then the code for the
// second.
void EmitList(Assembler& stub, const RestOfList& rest, user_regs_struct& call) {
  const VirtualAddress first = stub.here();
  stub.Emit({}, std::array{rest.address, rest.size});
  // The control data went with the part that is done.
  const auto arguments = [&](VirtualAddress list, uint64_t count) -> std::array<uint64_t, 2> {
    if (call.orig_rax != SYS_sendmsg) return {list, count};
    const VirtualAddress message = stub.here();
    stub.Emit({}, msghdr{.msg_iov = reinterpret_cast<iovec*>(list), .msg_iovlen = count});
    return {message, call.rdx};
  };
  const auto [second_rsi, second_rdx] = arguments(rest.later, rest.later_count);
  std::tie(call.rsi, call.rdx) = std::tuple_cat(arguments(first, 1));

  Assembler second(0);
  second.Set(ZYDIS_REGISTER_RAX, call.orig_rax);
  second.Set(ZYDIS_REGISTER_RSI, second_rsi);
  second.Set(ZYDIS_REGISTER_RDX, second_rdx);
  second.Emit({0x0f, 0x05});
  EmitSum(second, rest.size);
  call.rip = stub.here();
  stub.Emit({0x0f, 0x05});
  if (rest.later_count == 0) return;
  stub.Emit({0x3d}, static_cast<uint32_t>(rest.size));     // cmp $size,%eax
  stub.Emit({0x75}, static_cast<uint8_t>(second.here()));  // jne over the second
  stub.Emit(std::move(second).Finish());
}

}  // namespace

void FinishShortTransfer(const ProcDir& process, pid_t tid, StubSpace& stubs) {
  user_regs_struct original{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &original) != 0) return;
  const uint64_t done = original.rax;
  if (done == 0 || done >= kLargestTransfer || !TransfersAll(process, original)) return;

  user_regs_struct call = original;
  std::optional<RestOfList> rest;
  if (call.orig_rax == SYS_sendmsg) {
    const auto message =
        ByteReader(stubs.Read({call.rsi, call.rsi + sizeof(msghdr)})).Read<msghdr>();
    rest = FindRest(stubs, reinterpret_cast<VirtualAddress>(message.msg_iov), message.msg_iovlen,
                    done);
    if (!rest) return;
  } else if (call.orig_rax == SYS_writev || call.orig_rax == SYS_readv) {
    rest = FindRest(stubs, call.rsi, call.rdx, done);
    if (!rest) return;
  } else if (!Advance(call, done)) {
    return;
  }

  const std::optional<AddressRange> place =
      stubs.Reserve(rest ? kLargestTransferStub : kPlainStubBytes);
  if (!place) return;
  Assembler stub(place->start);
  call.rip = stub.here();
  rest ? EmitList(stub, *rest, call) : stub.Emit({0x0f, 0x05});
  EmitSum(stub, done);
  stub.Set(ZYDIS_REGISTER_RDI, original.rdi);
  stub.Set(ZYDIS_REGISTER_RSI, original.rsi);
  stub.Set(ZYDIS_REGISTER_RDX, original.rdx);
  stub.Set(ZYDIS_REGISTER_R10, original.r10);
  stub.Set(ZYDIS_REGISTER_R8, original.r8);
  stub.Jump(original.rip);
  call.rax = std::exchange(call.orig_rax, -1);
  if (stubs.Write(*place, std::move(stub).Finish()).ok()) {
    ptrace(PTRACE_SETREGS, tid, nullptr, &call);
  }
}

}  // namespace profd

// Has the kernel name one of its addresses. profd runs this itself: it is attached to nothing.

#include <linux/bpf.h>
// The order matters: libbpf's headers need the kernel's types.
#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

// kernel_symbols.cc reads it.
char name[256];

SEC("raw_tp")
int NameAddress(struct bpf_raw_tracepoint_args* context) {
  static const char format[] = "%ps";
  __u64 address = context->args[0];
  bpf_snprintf(name, sizeof(name), format, &address, sizeof(address));
  return 0;
}

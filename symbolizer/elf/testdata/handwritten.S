        .text
#define FUNCTION(name) .globl name; .type name, @function; name:

FUNCTION(unsized_with_fde)
        .cfi_startproc
        .fill 15, 1, 0x90
        ret
        .cfi_endproc

FUNCTION(unsized_without_fde)
        .fill 15, 1, 0x90
        ret

FUNCTION(outer)
        .fill 8, 1, 0x90
FUNCTION(inner)
        .fill 8, 1, 0x90
        .size inner, . - inner
        .fill 7, 1, 0x90
        ret
        .size outer, . - outer
        // No symbol and no FDE covers these bytes.
        .fill 16, 1, 0xcc

// As in musl: no size and no FDE, and a tail call to the stripped function that follows.
FUNCTION(two_ways_out)
        test %edi, %edi
        jz 1f
        ret
1:      jmp first_hidden
first_hidden:
        test %edi, %edi
        jz 1f
        ret
1:      ret
        .nops 4
second_hidden:
        ret

// As in some kernels' vDSOs: one export that only jumps to its body, and two that share one.
#define TRAMPOLINE(name, body) FUNCTION(name) jmp body; .size name, . - name
#define BODY(name) name: .cfi_startproc; .fill 200, 1, 0x90; ret; .cfi_endproc
TRAMPOLINE(read_clock, own_body)
TRAMPOLINE(first_sharer, shared_body)
TRAMPOLINE(second_sharer, shared_body)
BODY(own_body)
BODY(shared_body)

        .section .note.GNU-stack, "", @progbits

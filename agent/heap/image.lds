/* A flat image that runs at any address and has no writable data. */
SECTIONS {
  . = 0;
  .text : { *(.text.start) *(.text*) *(.rodata*) }
  .data : { *(.data*) *(.bss*) *(.got*) }
  /DISCARD/ : { *(.note*) *(.comment) *(.eh_frame*) }
}
ASSERT(SIZEOF(.data) == 0, "the agent may not have writable data or need relocation")
ASSERT(SIZEOF(.text) <= 0x2000, "the agent's image has outgrown its place")

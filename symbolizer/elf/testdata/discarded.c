// Nothing calls this. Once the linker drops it, its debug information claims the addresses from 0
// to well beyond the real code.
void discarded(void) { __asm__(".rept 3000; .loc 1 3; .fill 10, 1, 0x90; .endr"); }

int main(void) { return 0; }

// After a line on stdin, leaks known amounts from four functions. With `--cfg jemalloc` it calls
// jemalloc as the crate tikv-jemallocator does for the usual alignments.

#[cfg(jemalloc)]
mod jemalloc {
    use std::alloc::{GlobalAlloc, Layout};

    extern "C" {
        fn _rjem_malloc(size: usize) -> *mut u8;
        fn _rjem_calloc(count: usize, size: usize) -> *mut u8;
        fn _rjem_realloc(block: *mut u8, size: usize) -> *mut u8;
        fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
    }

    struct Jemalloc;

    // Nothing in its name tells that it is part of the allocator.
    #[inline(never)]
    unsafe fn fetch(size: usize) -> *mut u8 {
        std::ptr::read_volatile(&_rjem_malloc(size))
    }

    unsafe impl GlobalAlloc for Jemalloc {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            std::ptr::read_volatile(&fetch(layout.size()))
        }
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            _rjem_calloc(1, layout.size())
        }
        unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
            _rjem_realloc(block, size)
        }
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            _rjem_sdallocx(block, layout.size(), 0)
        }
    }

    #[global_allocator]
    static ALLOCATOR: Jemalloc = Jemalloc;
}

fn keep<T>(value: T) {
    std::mem::forget(unsafe { std::ptr::read_volatile(&value) });
    std::mem::forget(value);
}

#[inline(never)]
fn keep_zeros() {
    keep(vec![0u8; 400_000]);
}

#[inline(never)]
fn keep_grown() {
    let mut bytes = vec![1u8; 1000];
    bytes.reserve_exact(299_000);
    keep(bytes);
}

#[inline(never)]
fn keep_collected() {
    keep((0..50_000u32).collect::<Vec<_>>());
}

#[inline(never)]
fn keep_copied(text: &str) {
    keep(text.to_string());
}

fn main() {
    let mut line = String::with_capacity(64);
    println!("ready");
    std::io::stdin().read_line(&mut line).unwrap();
    keep_zeros();
    keep_grown();
    keep_collected();
    keep_copied(&"x".repeat(100_000));
    println!("served");
    std::io::stdin().read_line(&mut line).unwrap();
}

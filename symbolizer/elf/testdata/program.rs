mod shop {
    pub struct Ledger(pub u64);

    impl Ledger {
        #[inline(always)]
        fn fold(&self, value: u64) -> u64 {
            (value ^ self.0).wrapping_mul(31) ^ (value >> 7)
        }

        #[inline(never)]
        pub fn settle(&self, count: u64) -> u64 {
            (0..count).fold(0, |total, i| self.fold(total ^ i))
        }
    }
}

fn main() {
    let count = std::env::args().count() as u64;
    std::process::exit(shop::Ledger(count).settle(count * 1000) as i32 & 1);
}

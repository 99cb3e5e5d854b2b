// Browsers have had this since 2023, and Debian's TypeScript is older.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

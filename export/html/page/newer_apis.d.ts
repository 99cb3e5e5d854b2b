// What browsers have gained since Debian's TypeScript was released.

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

interface CanvasRenderingContext2D {
  letterSpacing: string;
  textRendering: string;
}

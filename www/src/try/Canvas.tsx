import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Pixels } from './tensors.ts';

/** An image this small is enlarged as squares, and not blurred. */
const COARSE_SIDE = 100;

export function Canvas({ pixels, label, opacity }: { pixels: Pixels; label: string; opacity?: number }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height, data } = pixels;
  useLayoutEffect(
    () => canvas.current?.getContext('2d')?.putImageData(new ImageData(data, width, height), 0, 0),
    [data],
  );
  const imageRendering = Math.max(width, height) < COARSE_SIDE ? 'pixelated' : 'auto';
  return (
    <canvas
      ref={canvas}
      role="img"
      aria-label={label}
      width={width}
      height={height}
      style={{ opacity, imageRendering }}
    />
  );
}

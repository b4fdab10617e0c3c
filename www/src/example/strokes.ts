export type Point = readonly [x: number, y: number];
export type Stroke = readonly Point[];

/** The width and height of the model's input. */
export const SIDE = 28;
/** MNIST fits each digit into a box of this size, and puts its centre of mass in the middle. */
const BOX = 20;
const PEN_RADIUS = 1.2;

function paint(strokes: readonly Stroke[], place: (point: Point) => Point): Float32Array {
  const pixels = new Float32Array(SIDE * SIDE);
  for (const stroke of strokes) {
    const points = stroke.map(place);
    for (const [index, [x1, y1]] of points.entries()) {
      const [x0, y0] = points[index - 1] ?? [x1, y1];
      const [dx, dy] = [x1 - x0, y1 - y0];
      for (let pixel = 0; pixel < pixels.length; pixel++) {
        const [x, y] = [(pixel % SIDE) - x0, Math.floor(pixel / SIDE) - y0];
        const along = Math.min(Math.max((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0), 1);
        const distance = Math.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2);
        pixels[pixel] = Math.max(pixels[pixel] ?? 0, Math.min(PEN_RADIUS + 0.5 - distance, 1));
      }
    }
  }
  return pixels;
}

function extentOf(values: number[]): { middle: number; length: number } {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return { middle: (low + high) / 2, length: high - low };
}

/** A drawing as MNIST would hold it, wherever and however large it was drawn. */
export function toImage(strokes: readonly Stroke[]): Float32Array {
  const points = strokes.flat();
  const [across, down] = [extentOf(points.map(([x]) => x)), extentOf(points.map(([, y]) => y))];
  const scale = (BOX - 2 * PEN_RADIUS) / Math.max(across.length, down.length, 1);
  const paintAround = (left: number, top: number) =>
    paint(strokes, ([x, y]) => [left + (x - across.middle) * scale, top + (y - down.middle) * scale]);

  const middle = SIDE / 2;
  const boxed = paintAround(middle, middle);
  const sum = (factor: (pixel: number) => number) => boxed.reduce((all, ink, pixel) => all + ink * factor(pixel), 0);
  const mass = sum(() => 1);
  const [x, y] = [sum((pixel) => pixel % SIDE) / mass, sum((pixel) => Math.floor(pixel / SIDE)) / mass];
  return paintAround(2 * middle - x, 2 * middle - y);
}

import type { Stroke } from './strokes.ts';

/** One SVG path for each of 3, 7, 2, 8, 5, 0, 4, 9, 1 and 6, in a square of 100. */
const PATHS = [
  'M33 24C52 10 82 28 47 47C86 52 64 96 29 76',
  'M27 23Q50 25 73 21Q54 48 44 82',
  'M31 33C36 10 76 14 64 43Q52 65 28 78Q52 75 75 79',
  'M64 26C52 8 18 26 49 47C86 72 50 92 36 77C22 60 58 46 64 26',
  'M70 20L39 22L35 47C80 32 78 98 29 76',
  'M53 19C24 20 22 82 48 81C74 80 78 20 50 20',
  'M40 19L27 56L67 54L65 22L62 83',
  'M66 27C50 6 20 36 38 48Q60 55 66 27L58 83',
  'M55 18Q51 50 47 82',
  'M62 18C28 32 24 84 52 81C76 78 72 38 35 60',
];
const STEPS = 60;

export function sampleDigit(index: number): Stroke {
  const path = document.createElementNS('http://www.w3.org/2000/svg', 'path');
  path.setAttribute('d', PATHS[index % PATHS.length] as string);
  return Array.from({ length: STEPS + 1 }, (_, step) => {
    const { x, y } = path.getPointAtLength((step / STEPS) * path.getTotalLength());
    return [x, y];
  });
}

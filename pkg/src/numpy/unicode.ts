// NumPy's arrays of strings. Each string has the same number of UTF-32 code points, and is padded with zeros.
import { checkSize, damaged } from './bytes.ts';

export const CODE_POINT_BYTES = 4;
const LAST_CODE_POINT = 0x10ffff;

function letterOf(point: number): string {
  if (point > LAST_CODE_POINT) throw damaged('the array holds a string that is not Unicode');
  return String.fromCodePoint(point);
}

export function fromCodePoints(points: Uint32Array, width: number): string[] {
  return Array.from({ length: points.length / width }, (_, index) => {
    let end = (index + 1) * width;
    while (end > index * width && points[end - 1] === 0) end--;
    return Array.from(points.subarray(index * width, end), letterOf).join('');
  });
}

export function toCodePoints(strings: readonly string[]): { points: Uint32Array; width: number } {
  const lists = strings.map((text) => Array.from(text, (letter) => letter.codePointAt(0) as number));
  const width = lists.reduce((widest, list) => Math.max(widest, list.length), 1);
  checkSize(lists.length * width * CODE_POINT_BYTES, 'the array');
  const points = new Uint32Array(lists.length * width);
  for (const [index, list] of lists.entries()) points.set(list, index * width);
  return { points, width };
}

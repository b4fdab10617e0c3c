import { softmax } from '../../ui/softmax.ts';
import { type Detector, MAX_SHARE, type Reading } from '../outputs/detector.ts';
import { readerOf } from '../outputs/table.ts';
import type { Frame } from './geometry.ts';
import { addUpToOne, largestAt, sigmoid } from './numbers.ts';
import type { Span } from './resize.ts';

const MAX_BOXES = 100;

type Corners = [left: number, top: number, right: number, bottom: number];

export interface Box {
  /** In pixels of the user's image. */
  corners: Corners;
  score: number;
  index: number;
}

const CORNERS: Record<Reading['coordinates'], (numbers: Corners) => Corners> = {
  corners: (corners) => corners,
  centre: ([x, y, width, height]) => [x - width / 2, y - height / 2, x + width / 2, y + height / 2],
  corner: ([x, y, width, height]) => [x, y, x + width, y + height],
  turned: ([top, left, bottom, right]) => [left, top, right, bottom],
};

const shares = (row: Float64Array) => (addUpToOne(row) ? row : softmax(row));

/** Each gives the probability of each class. */
const SCORES: Record<Reading['scoring'], (row: Float64Array) => Float64Array> = {
  plain: (row) => row,
  objectness: (row) => (row.length > 1 ? row.slice(1).map((score) => score * (row[0] as number)) : row),
  sigmoid: (row) => row.map(sigmoid),
  lastIsNothing: (row) => shares(row).with(-1, 0),
  firstIsNothing: (row) => shares(row).with(0, 0),
};

const areaOf = ([left, top, right, bottom]: Corners) => Math.max(right - left, 0) * Math.max(bottom - top, 0);

function overlapOf(a: Corners, b: Corners): number {
  const shared = areaOf([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
  return shared / (areaOf(a) + areaOf(b) - shared);
}

/** Undoes the crop or the padding, and then the resizing. */
function onImage([left, top, right, bottom]: Corners, isInPixels: boolean, frame: Frame): Corners {
  const back = (value: number, { resized, start, length }: Span, size: number) => {
    const pixel = isInPixels ? value : value * length;
    return Math.min(Math.max(((pixel + start) * size) / resized, 0), size);
  };
  const x = (value: number) => back(value, frame.across, frame.width);
  const y = (value: number) => back(value, frame.down, frame.height);
  return [x(left), y(top), x(right), y(bottom)];
}

export function findBoxes({ detector, reading, frame }: { detector: Detector; reading: Reading; frame: Frame }) {
  const boxAt = readerOf(detector.boxes);
  const scoresAt = readerOf(detector.scores);
  const classAt = detector.classes && readerOf(detector.classes);
  const found: Box[] = [];
  let isInPixels = false;
  let best = 0;
  for (let row = 0; row < detector.boxes.rows; row++) {
    const numbers = [...boxAt(row)] as Corners;
    const scores = SCORES[reading.scoring](scoresAt(row));
    const index = largestAt(scores);
    const score = scores[index] as number;
    if (!numbers.every(Number.isFinite) || Number.isNaN(score)) {
      throw new Error('The boxes or their scores hold NaN or infinity. Look at them under Values.');
    }
    isInPixels ||= numbers.some((value) => value > MAX_SHARE);
    best = Math.max(best, score);
    if (score < reading.threshold) continue;
    found.push({ corners: CORNERS[reading.coordinates](numbers), score, index: classAt?.(row)[0] ?? index });
  }

  const kept: Box[] = [];
  const hides = (a: Box, b: Box) => a.index === b.index && overlapOf(a.corners, b.corners) > reading.overlap;
  for (const box of found.sort((a, b) => b.score - a.score)) {
    if (!kept.some((stronger) => hides(stronger, box))) kept.push(box);
    if (kept.length > MAX_BOXES) break;
  }
  const boxes = kept.slice(0, MAX_BOXES).map((box) => ({ ...box, corners: onImage(box.corners, isInPixels, frame) }));
  return { boxes, hasMore: kept.length > MAX_BOXES, best };
}

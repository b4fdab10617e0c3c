// Recognises the ways in which detectors give their boxes.

import { addUpToOne, areShares, largestAt } from '../tasks/numbers.ts';
import { isFloat, type PlainTensor } from '../tensors.ts';
import { type Columns, sampleOf } from './table.ts';

export const COORDINATES = {
  corners: 'Left, top, right, bottom',
  centre: 'Centre and size',
  corner: 'Left, top and size',
  turned: 'Top, left, bottom, right',
};

export const SCORINGS = {
  plain: 'As they are',
  objectness: 'Times the first',
  sigmoid: 'Sigmoid',
  lastIsNothing: 'Softmax, last is no object',
  firstIsNothing: 'Softmax, first is no object',
};

/** What the user can change. */
export interface Reading {
  coordinates: keyof typeof COORDINATES;
  scoring: keyof typeof SCORINGS;
  threshold: number;
  /** Of two boxes of one class whose intersection over union is above this, the weaker goes. */
  overlap: number;
}

export interface Detector {
  boxes: Columns;
  /** One for each box, or one for each class. */
  scores: Columns;
  classes?: Columns;
  usual: Reading;
  /** Whether the numbers look like boxes, and not like offsets from anchors or like features. */
  isLikely: boolean;
}

type Output = [name: string, tensor: PlainTensor];

/** More rows than this are raw candidates, which overlap. */
const MAX_FINAL_ROWS = 1000;
/** Coordinates up to this are shares of the image, and larger ones are pixels. */
export const MAX_SHARE = 2;
const LEAST_MASKS = 8;
const FINAL = { scoring: 'plain', threshold: 0.5, overlap: 1 } as const;
const YOLO = { threshold: 0.25, overlap: 0.45 };

function tableOf(tensor: PlainTensor, rows: number, width: number, isTransposed = false) {
  return (first: number, count: number): Columns => ({ tensor, rows, width, isTransposed, first, count });
}

const areCorners = (rows: Float64Array[]) => rows.every(([a = 0, b = 0, c = 0, d = 0]) => c >= a && d >= b);
const areSizes = (rows: Float64Array[]) => rows.every(([, , c = 0, d = 0]) => c >= 0 && d >= 0);
const arePixels = (rows: Float64Array[]) => rows.some((row) => row.some((value) => value > MAX_SHARE));
const areWhole = (columns: Columns) => sampleOf(columns).every((row) => row.every(Number.isInteger));

function scoringOf(scores: Columns, labelCount?: number): Reading['scoring'] {
  const rows = sampleOf(scores);
  // Most candidates hold no object, so that class wins most rows.
  const winsMost = (index: number) => rows.filter((row) => largestAt(row) === index).length > rows.length / 3;
  const isActivated = rows.every(areShares);
  if (scores.count === 1 || (isActivated && !rows.every(addUpToOne))) return isActivated ? 'plain' : 'sigmoid';
  if (labelCount === scores.count - 1 && !winsMost(0)) return 'lastIsNothing';
  // Before a sigmoid, nearly all scores are negative, whichever class wins.
  const isNegative = rows.filter((row) => row.every((score) => score < 0)).length > rows.length / 2;
  if (isNegative) return 'sigmoid';
  if (winsMost(scores.count - 1)) return 'lastIsNothing';
  return winsMost(0) ? 'firstIsNothing' : isActivated ? 'plain' : 'sigmoid';
}

/** Boxes in one output and scores in another, as from torchvision and DETR. MMDetection has the score in a fifth column. */
function apart([name, tensor]: Output, others: Output[], labelCount?: number): Detector | undefined {
  const [rows = 0, width = 0] = tensor.dims.slice(-2);
  const shape = tensor.dims.slice(0, -1).join();
  const perBox = others.filter(([, { dims }]) => dims.join() === shape);
  const classes = perBox.find(([name, { type }]) => !isFloat(type) || /label|class(es)?$/i.test(name));
  const score = perBox.find((output) => output !== classes && isFloat(output[1].type));
  const perClass = others.filter(([, { type, dims }]) => isFloat(type) && dims.slice(0, -1).join() === shape);
  const [, table] = score ?? perClass.find(([name]) => /logit|score|prob|conf|cls/i.test(name)) ?? perClass[0] ?? [];
  const count = score ? 1 : (table?.dims.at(-1) ?? 0);
  const own = tableOf(tensor, rows, width);
  const scores = width === 5 ? classes && own(4, 1) : table && tableOf(table, rows, count)(0, count);
  if (!scores) return undefined;

  const sample = sampleOf(own(0, 4));
  const isCentred = /pred_boxes/.test(name) || !areCorners(sample);
  const usual: Reading = {
    ...FINAL,
    coordinates: /detection_boxes/.test(name) ? 'turned' : isCentred ? 'centre' : 'corners',
    scoring: scoringOf(scores, labelCount),
    overlap: rows > MAX_FINAL_ROWS ? YOLO.overlap : 1,
  };
  // One row of four numbers may as well be a classifier's second head.
  const isMeant = (rows !== 1 || classes !== undefined || /box/i.test(name)) && !/regress|delta|offset/i.test(name);
  const isLikely = isMeant && (areCorners(sample) || areSizes(sample));
  return { boxes: own(0, 4), scores, classes: classes && tableOf(classes[1], rows, 1)(0, 1), usual, isLikely };
}

/** A row for each box that is left: its corners, its score and its class. YOLOv7 starts with the image, and ends with the score. */
function finished(tensor: PlainTensor): Detector | undefined {
  const [rows = 0, width = 0] = tensor.dims.slice(-2);
  if ((width !== 6 && width !== 7) || rows > MAX_FINAL_ROWS) return undefined;
  const own = tableOf(tensor, rows, width);
  const [boxes, scores, classes] = width === 6 ? [own(0, 4), own(4, 1), own(5, 1)] : [own(1, 4), own(6, 1), own(5, 1)];
  if (!areWhole(classes) || !sampleOf(scores).every(areShares)) return undefined;
  const usual = { ...FINAL, coordinates: 'corners', threshold: YOLO.threshold } as const;
  return { boxes, scores, classes, usual, isLikely: rows === 0 || arePixels(sampleOf(boxes)) };
}

/** YOLO's candidates: a centre, a size and the score of each class. Before version 8, a score for any object comes first. */
function candidates(tensor: PlainTensor, others: Output[], labelCount?: number): Detector | undefined {
  const [, a = 0, b = 0] = tensor.dims;
  const isLabelled = (width: number) =>
    labelCount !== undefined && (width === labelCount + 4 || width === labelCount + 5);
  const isTransposed = isLabelled(a) === isLabelled(b) ? a < b : isLabelled(a);
  const [rows, width] = isTransposed ? [b, a] : [a, b];
  // A segmenter ends each row with a weight for each of its masks.
  const counts = others.map(([, { dims }]) => (dims.length === 4 ? (dims[1] as number) : 0));
  const masks = counts.find((count) => count >= LEAST_MASKS && count < width - 4) ?? 0;
  const free = width - 4 - masks;
  if (tensor.dims.length !== 3 || free < 1) return undefined;
  const isOld = !isTransposed && rows > MAX_FINAL_ROWS && free > 1 && free !== labelCount;
  const hasObjectness = isOld || (!isTransposed && labelCount === free - 1);
  const own = tableOf(tensor, rows, width, isTransposed);
  // Key points come after the scores of the known classes.
  const known = own(4, Math.min(free, (labelCount ?? free) + Number(hasObjectness)));
  const scores = [own(4, free), known].find((columns) => sampleOf(columns).every(areShares));
  if (!scores) return undefined;
  const sample = sampleOf(own(0, 4));
  const usual = { ...YOLO, coordinates: 'centre', scoring: hasObjectness ? 'objectness' : 'plain' } as const;
  return { boxes: own(0, 4), scores, usual, isLikely: areSizes(sample) && (arePixels(sample) || isLabelled(width)) };
}

/** How to read `output` as boxes, if it can be read so. */
export function detectorOf(output: Output, outputs: Output[], labelCount?: number): Detector | undefined {
  const [name, tensor] = output;
  if (!isFloat(tensor.type) || tensor.dims.length < 2 || tensor.dims.length > 3) return undefined;
  if (/logit|score|prob|hidden/i.test(name)) return undefined;
  const others = outputs.filter(([other, { type }]) => other !== name && type !== 'string');
  const width = tensor.dims.at(-1);
  const withOthers = width === 4 || width === 5 ? apart(output, others, labelCount) : undefined;
  return withOthers ?? finished(tensor) ?? candidates(tensor, others, labelCount);
}

// The option `inputs` as the rows of a form, and back.

import type { ModelInfo, ModelOptions, TensorType } from 'lowtorch';
import type { OpenModel } from '../ui/model.ts';
import { type Size, sizesOf, textOf } from './shapes.ts';

type Input = NonNullable<ModelOptions['inputs']>[number];
type Annotation = ModelInfo['arguments'][number]['type'];

/** `value` is a number, a flag or a string, and `none` is Python's None. */
export type Kind = TensorType | 'value' | 'none';

export interface Argument {
  name: string;
  kind: Kind;
  /** What else it may be. */
  kinds: Kind[];
  /** The sizes with commas between them, or the value. */
  text: string;
  /** The shape that the file gives. */
  stated?: readonly Size[];
  /** Python's name for its type, where that is no tensor. */
  scalar?: string;
  /** The model has a default, so that at the end it can be left out. */
  hasDefault?: boolean;
  /** The list that it is an item of. */
  list?: string;
  isTyped?: boolean;
}

const TENSORS: Kind[] = [
  'float32',
  'float16',
  'bfloat16',
  'float64',
  'int64',
  'int32',
  'int16',
  'int8',
  'uint8',
  'bool',
];
/** A number or a flag can also be an input that each run feeds. */
const FED: Record<string, Kind[]> = { int: ['int64'], float: ['float32'], bool: ['bool'] };

/** A row for each tensor or value in an argument. */
function rowsOf(name: string, { name: type, items }: Annotation, initial: string | null): Argument[] {
  const [item] = items;
  if (type === 'Tuple') return items.flatMap((own, at) => rowsOf(`${name}.${at}`, own, null));
  if (type === 'List' && item) return rowsOf(`${name}.0`, item, null).map((row) => ({ ...row, list: name }));
  if (type === 'Optional' && item) {
    const isNone = initial === null || initial === 'None';
    return rowsOf(name, item, isNone ? null : initial).map((row) => ({
      ...row,
      kinds: [...row.kinds, 'none'],
      kind: isNone && row.scalar ? 'none' : row.kind,
    }));
  }
  if (type === 'NoneType') return [{ name, kind: 'none', kinds: ['none'], text: '' }];
  if (type === 'Tensor') return [{ name, kind: 'float32', kinds: TENSORS, text: '' }];
  return [{ name, kind: 'value', kinds: ['value', ...(FED[type] ?? [])], text: initial ?? '', scalar: type }];
}

export function argumentsOf({ info }: OpenModel): Argument[] {
  const isScript = info.format === 'torchscript';
  if (isScript && info.inputs.length === 0) {
    return info.arguments.flatMap((own) =>
      rowsOf(own.name, own.type, own.default).map((row) => ({ ...row, hasDefault: own.default !== null })),
    );
  }
  return info.inputs.map(({ name, type, dims }) => ({
    name,
    kind: type,
    kinds: isScript ? TENSORS : [type],
    text: textOf(dims),
    stated: dims,
  }));
}

function literalOf({ text, scalar }: Argument): number | boolean | string {
  const word = text.trim();
  if (scalar === 'bool') {
    if (/^(true|false|0|1)$/i.test(word)) return /true|1/i.test(word);
    throw new Error('give True or False.');
  }
  if (scalar === 'str' || scalar === 'Device') return word.replace(/^(["'])(.*)\1$/, '$2');
  const number = word === '' ? NaN : Number(word.replaceAll('_', ''));
  if (scalar === 'int' ? Number.isSafeInteger(number) : !Number.isNaN(number)) return number;
  throw new Error(`give a ${scalar === 'int' ? 'whole ' : ''}number.`);
}

const isBlank = ({ kind, text, scalar }: Argument) => text.trim() === '' && (kind === 'value' || !scalar);

function inputOf(row: Argument): Input {
  const { kind, kinds, text, stated } = row;
  if (kind === 'none' || (isBlank(row) && kinds.includes('none'))) return {};
  if (kind === 'value') return { value: literalOf(row) };
  if (row.scalar) return { type: kind };
  if (isBlank(row) && stated?.length !== 0) throw new Error('give its shape, or () for a scalar.');
  return { type: kind, dims: sizesOf(text, stated) };
}

/** An error names the row. */
export function inputsOf(rows: Argument[], original: Argument[]): Input[] {
  const given = rows.slice(
    0,
    1 +
      rows.findLastIndex(
        (row) => !row.hasDefault || !(isBlank(row) || (row.kind === 'none' && original.includes(row))),
      ),
  );
  return given.map((row) => {
    // What was not touched is left to the file, whose formulas would otherwise be taken for names.
    if (row.stated && original.includes(row)) return {};
    try {
      return inputOf(row);
    } catch (cause) {
      throw new Error(`For ${row.name}, ${(cause as Error).message}`);
    }
  });
}

/** Its sizes, if they can be read and are as many as the file's. */
function wholeShapeOf({ text, stated }: Argument): Size[] | undefined {
  try {
    const sizes = sizesOf(text, stated);
    return sizes.length === stated?.length ? sizes : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Changes one row, and with it the axes of the others that the file gives the same name. One name in an ONNX file is
 * no proof that two sizes are equal, so there `sparesTyped` leaves alone what the user has typed.
 */
export function withRow(rows: Argument[], at: number, next: Argument, sparesTyped: boolean): Argument[] {
  const sizes = wholeShapeOf(next) ?? [];
  const renamed = new Map(sizes.map((size, axis) => [next.stated?.[axis], size]));
  return rows.map((row, index) => {
    if (index === at) return { ...next, isTyped: true };
    const own = sparesTyped && row.isTyped ? undefined : wholeShapeOf(row);
    const follow = (size: Size, axis: number) => {
      const name = row.stated?.[axis];
      return typeof name === 'string' && name !== '?' ? (renamed.get(name) ?? size) : size;
    };
    const changed = own?.map(follow);
    return changed && textOf(changed) !== textOf(own ?? []) ? { ...row, text: textOf(changed) } : row;
  });
}

/** Each dynamic size becomes what it was in the export's example, or else 1. */
export function withFixedSizes(rows: Argument[], { inputs, dynamicSizes }: ModelInfo): Argument[] {
  const fixed = (size: Size) =>
    typeof size === 'number' ? size : (dynamicSizes.find(({ name }) => name === size)?.example ?? 1);
  return rows.map((row) => {
    const dims = row.scalar ? undefined : (wholeShapeOf(row) ?? inputs.find(({ name }) => name === row.name)?.dims);
    return dims?.some((size) => typeof size === 'string') ? { ...row, text: textOf(dims.map(fixed)) } : row;
  });
}

/** Adds an item to a list, or with a `step` of -1 takes the last one away. */
export function withLength(rows: Argument[], list: string, step: 1 | -1): Argument[] {
  const indexOf = ({ name }: Argument) => Number.parseInt(name.slice(list.length + 1), 10);
  const own = rows.filter((row) => row.list === list);
  const lastIndex = Math.max(...own.map(indexOf));
  const last = own.filter((row) => indexOf(row) === lastIndex);
  if (step < 0) return lastIndex === 0 ? rows : rows.filter((row) => !last.includes(row));
  const copies = last.map((row) => ({
    ...row,
    name: row.name.replace(`${list}.${lastIndex}`, () => `${list}.${lastIndex + 1}`),
  }));
  return rows.toSpliced(rows.indexOf(last.at(-1) as Argument) + 1, 0, ...copies);
}

import { widened } from '../cast.ts';
import { elementsFrom, Tensor } from '../tensor.ts';
import { toJson } from './terminal.ts';
import { valuesOf } from './values.ts';

const VALUES_PER_PIECE = 1 << 16;

function* valuePieces({ type, data }: Tensor): Generator<string> {
  yield '[';
  for (let start = 0; start < data.length; start += VALUES_PER_PIECE) {
    const list = toJson(valuesOf({ type, data: elementsFrom(data, start, VALUES_PER_PIECE) }));
    yield `${start > 0 ? ',' : ''}${list.slice(1, -1)}`;
  }
  yield ']';
}

const holdsTensor = (value: unknown): value is object =>
  value instanceof Tensor || (typeof value === 'object' && value !== null && Object.values(value).some(holdsTensor));

/** JSON in pieces, since the values of a large output would not fit in one string. */
export function* jsonPieces(value: unknown): Generator<string> {
  if (value instanceof Tensor) return yield* valuePieces(widened(value));
  if (!holdsTensor(value)) return yield toJson(value);
  const isList = Array.isArray(value);
  yield isList ? '[' : '{';
  for (const [index, [key, item]] of Object.entries(value).entries()) {
    yield `${index > 0 ? ',' : ''}${isList ? '' : `${toJson(key)}:`}`;
    yield* jsonPieces(item);
  }
  yield isList ? ']' : '}';
}

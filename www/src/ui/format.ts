import { cast, type Tensor } from 'lowtorch';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const formatCount = (count: number) => compact.format(count);

export function formatBytes(bytes: number): string {
  if (bytes < 1e3) return `${bytes} bytes`;
  const [unit, size] = bytes >= 1e9 ? ['GB', 1e9] : bytes >= 1e6 ? ['MB', 1e6] : ['kB', 1e3];
  return `${Number((bytes / size).toPrecision(3))} ${unit}`;
}

export const formatShape = (dims: readonly (number | string)[]) => (dims.length > 0 ? dims.join(' × ') : 'scalar');

function leadingValues({ type, data }: Tensor, count: number): Iterable<number | bigint | string> {
  const head = data.slice(0, count) as Tensor.DataType;
  return type.includes('float') ? cast({ type, data: head, dims: [head.length] }, 'float64').data : head;
}

export function formatValues(tensor: Tensor, count = 6): string {
  const text = (value: number | bigint | string) => {
    if (typeof value === 'string') return JSON.stringify(value);
    return tensor.type.includes('float') ? Number(value).toPrecision(4) : `${value}`;
  };
  return Array.from(leadingValues(tensor, count), text).join(', ') + (tensor.size > count ? ', …' : '');
}

/** Four significant digits, or all of a whole number. */
export function formatNumber(value: number): string {
  if (Number.isNaN(value)) return 'NaN';
  if (Number.isSafeInteger(value)) return String(value);
  return value.toPrecision(4);
}

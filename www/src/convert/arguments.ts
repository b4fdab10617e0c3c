// The option `inputs` as the fields of a form, and back.

import type { ModelOptions, TensorType } from 'lowtorch';
import type { OpenModel } from '../ui/model.ts';

type Input = NonNullable<ModelOptions['inputs']>[number];

export interface Argument {
  name: string;
  /** `value` is a number, a flag or a string, and `none` is Python's None. */
  kind: TensorType | 'value' | 'none';
  /** The sizes with commas between them, or the value. */
  text: string;
}

/** TorchScript may state no more than the names. */
export function argumentsOf({ info }: OpenModel): Argument[] {
  if (info.format === 'torchscript' && info.inputs.length === 0) {
    return info.graph.inputs.map((name) => ({ name, kind: 'float32', text: '' }));
  }
  return info.inputs.map(({ name, type, dims }) => ({ name, kind: type, text: dims.join(', ') }));
}

function literalOf(text: string): number | boolean | string {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return text !== '' && Number.isFinite(Number(text)) ? Number(text) : text.replace(/^(["'])(.*)\1$/, '$2');
}

/** Takes a shape as Python, this page or people write it: `(1, 3)`, `[1, 3]`, `1 × 3`, `1x3`. */
function sizesOf(text: string): (number | string)[] {
  const inside = text.replace(/^\[(.*)\]$|^\((.*,.*)\)$/, '$1$2');
  const sizes = inside.split(/[,×](?![^(]*\))|(?<=\d)\s*x\s*(?=\d)|\s+x\s+/).map((size) => size.trim());
  return sizes.filter(Boolean).map((size) => (/^-?\d+$/.test(size) ? Number(size) : size));
}

export function inputOf({ kind, text }: Argument): Input {
  if (kind === 'none') return {};
  return kind === 'value' ? { value: literalOf(text.trim()) } : { type: kind, dims: sizesOf(text.trim()) };
}

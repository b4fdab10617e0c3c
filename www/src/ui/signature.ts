// A model's inputs and outputs for people to read. An ONNX file's own names for sizes say more than inferred formulas.

import type { ValueInfo } from 'lowtorch';
import type { OpenModel } from './model.ts';

type Size = ValueInfo['dims'][number];

export interface Described {
  name: string;
  type: string;
  /** It is null if the shape is not known, and for a value that is no tensor. */
  dims: Size[] | null;
}

export interface Signature {
  inputs: Described[];
  outputs: Described[];
  /** The file's name for each formula that stands for the size of an output. */
  sizeNames: Map<Size, Size>;
}

const UNNAMED = '?';

const byName = (values: ValueInfo[]) => new Map(values.map((value) => [value.name, value]));

export function signatureOf({ info, options }: Pick<OpenModel, 'info' | 'options'>): Signature {
  const sizeNames = new Map<Size, Size>();
  if (!info.onnx) return { inputs: info.inputs, outputs: info.outputs, sizeNames };
  const isLowered = info.flops !== null;
  const isResized = isLowered && options.inputs !== undefined;
  const inferredInputs = byName(isResized ? info.inputs : []);
  const inferredOutputs = byName(isLowered ? info.outputs : []);
  const inputSizes = new Set(info.inputs.flatMap(({ dims }) => dims));

  /** What the user has made of each size that the file names. */
  const resized = new Map<Size, Size>();
  const inputs = info.onnx.inputs.map((declared) => {
    const inferred = inferredInputs.get(declared.name);
    for (const [axis, size] of inferred?.dims.entries() ?? []) resized.set(declared.dims?.[axis] ?? UNNAMED, size);
    return inferred ?? declared;
  });

  const shownSizes = new Set(inputs.flatMap(({ dims }) => dims ?? []));
  function shownSize(declared: Size, inferred: Size): Size {
    if (declared === UNNAMED) return typeof inferred === 'number' || shownSizes.has(inferred) ? inferred : UNNAMED;
    if (typeof inferred === 'number' || inputSizes.has(inferred)) return isResized ? inferred : declared;
    const name = typeof declared === 'string' ? (resized.get(declared) ?? declared) : declared;
    if (!sizeNames.has(inferred)) sizeNames.set(inferred, name);
    return name;
  }
  const outputs = info.onnx.outputs.map((declared): Described => {
    const inferred = inferredOutputs.get(declared.name);
    if (!inferred) return declared;
    if (declared.dims?.length !== inferred.dims.length) return inferred;
    return { ...inferred, dims: inferred.dims.map((size, axis) => shownSize(declared.dims?.[axis] ?? UNNAMED, size)) };
  });
  return { inputs, outputs, sizeNames };
}

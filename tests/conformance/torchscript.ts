// Real models as TorchScript files: where they are, and the `inputs` that their cases imply.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ModelOptions } from 'lowtorch';
import { setUpOracle, setUpWheels } from '../../scripts/setup/python.ts';
import { root, run } from '../../scripts/setup/shell.ts';
import type { Case } from '../support/cases.ts';
import { modelsFolder } from '../support/models.ts';
import table from './torchscript.json' with { type: 'json' };

const rows: Record<string, { forms: string[]; fixed?: number[] }> = table;

/** A model to check. Its paths start from `modelsFolder`. */
export interface Subject {
  name: string;
  source: string;
  optionsFor?(cases: Case[]): ModelOptions;
}

/** An axis is dynamic where the cases differ in it. Axes that differ alike share a name. */
function inputsOf(cases: Case[]): NonNullable<ModelOptions['inputs']> {
  return (cases[0]?.inputs ?? []).map(({ dtype, shape }, input) => {
    const dims = shape.map((size, axis) => {
      const sizes = cases.map(({ inputs }) => inputs[input]?.shape[axis]);
      return sizes.every((other) => other === size) ? size : `size_${sizes.join('_')}`;
    });
    return { type: dtype, dims: cases[0]?.isStream ? dims.slice(1) : dims };
  });
}

/** A filter is a part of a name such as `torchscript/resnet18/traced`. None keeps all. */
export function exportTorchScript(filters: string[]): Subject[] {
  const all = Object.entries(rows).flatMap(([model, { forms, fixed = [] }]) =>
    forms.map((form) => ({
      model,
      name: `torchscript/${model}/${form}`,
      source: `torchscript/${model}/${form}.pt`,
      optionsFor: (cases: Case[]) => ({ inputs: [...inputsOf(cases), ...fixed.map((value) => ({ value }))] }),
    })),
  );
  const kept = all.filter(({ name }) => filters.length === 0 || filters.some((part) => name.includes(part)));
  const missing = kept.filter(({ source }) => !existsSync(join(modelsFolder, source))).map(({ model }) => model);
  if (missing.length > 0) {
    const args = [join(modelsFolder, 'torchscript'), setUpWheels(), ...new Set(missing)];
    run(setUpOracle(), ['-m', 'conformance.export_torchscript', ...args], { cwd: join(root, 'tests') });
  }
  return kept;
}

// Makes PyTorch files that no exporter would write.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { withEntry } from './archives.ts';
import { fixtures } from './fixtures.ts';

export const sample = (name: string) => readFileSync(join(fixtures, 'samples', name));

/** TorchScript whose `forward` takes a tensor `x`, and has these lines. */
export function scripted(...lines: string[]): Buffer {
  const head = 'class Loop(Module):\n  def forward(self: __torch__.Loop, x: Tensor) -> Tensor:';
  return withEntry(sample('torch-2.15/loop.scripted.pt'), '__torch__.py', () => [head, ...lines].join('\n    '));
}

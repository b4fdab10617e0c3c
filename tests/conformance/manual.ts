// Runs the manual's Python, and converts every model that it saves.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { convert } from 'lowtorch';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root } from '../../scripts/setup/shell.ts';
import { blocksIn } from '../support/manual.ts';
import { Project } from '../support/outside.ts';
import { type Check, runChecks } from './checks.ts';

/** What stands for the reader's own model. */
const PRELUDE = `import sys
sys.path.insert(0, ${JSON.stringify(join(root, 'tests'))})
import torch
from record.manual_files import Classifier
model, example = Classifier(), torch.randn(2, 3, 224, 224)
`;

async function runBlock(code: string): Promise<string> {
  const project = new Project();
  project.write('block.py', PRELUDE + code);
  project.run(setUpOracle(), 'block.py');
  const saved = readdirSync(project.folder, { recursive: true, encoding: 'utf8' });
  const models = saved.filter((name) => name.endsWith('.pt2'));
  for (const name of models) await convert(project.path(name));
  return `runs${models.map((name) => `, and ${name} converts`).join('')}`;
}

export function run(filters: string[]): Promise<number> {
  const checks = blocksIn('python').map(({ place, code }): Check => [place, () => runBlock(code)]);
  return runChecks(checks, filters);
}

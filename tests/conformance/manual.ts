// Runs the manual's Python, and converts every model that it saves.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { convert } from 'lowtorch';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { root } from '../../scripts/setup/shell.ts';
import { blocksIn } from '../support/manual.ts';
import { Project } from '../support/outside.ts';

/** What stands for the reader's own model. */
const PRELUDE = `import sys
sys.path.insert(0, ${JSON.stringify(join(root, 'tests'))})
import torch
from record.manual_files import Classifier
model, example = Classifier(), torch.randn(2, 3, 224, 224)
`;

export async function run(filters: string[]): Promise<number> {
  const isKept = (place: string) => filters.length === 0 || filters.some((part) => place.includes(part));
  const python = setUpOracle();
  let failures = 0;
  for (const { place, code } of blocksIn('python').filter(({ place }) => isKept(place))) {
    const project = new Project();
    project.write('block.py', PRELUDE + code);
    try {
      project.run(python, 'block.py');
      const saved = readdirSync(project.folder, { recursive: true, encoding: 'utf8' });
      const models = saved.filter((name) => name.endsWith('.pt2'));
      for (const name of models) await convert(project.path(name));
      console.log(`${place} runs${models.map((name) => `, and ${name} converts`).join('')}`);
    } catch (error) {
      failures++;
      console.log(`${place} FAILED: ${(error as Error).message}`);
    }
  }
  return failures;
}

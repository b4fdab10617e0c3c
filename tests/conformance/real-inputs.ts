// A photograph and a sentence, with what PyTorch makes of them.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setUpOracle, setUpWheels } from '../../scripts/setup/python.ts';
import { root, run } from '../../scripts/setup/shell.ts';

export const SENTENCE = 'Zoë’s unflappable tabby naps in the café, 42 times a day!';
/** "Chelsea" by Stefan van der Walt, CC0, which scikit-image ships. */
const PHOTOGRAPH = 'skimage/data/chelsea.png';

export const folder = join(root, 'target/real-inputs');
export const recorded = (name: string) => JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));

/** Fills `folder`, and gives the path of the photograph. */
export function recordRealInputs(): string {
  const photograph = join(setUpWheels(), PHOTOGRAPH);
  run(setUpOracle(), ['-m', 'conformance.real_inputs', folder, photograph, SENTENCE], { cwd: join(root, 'tests') });
  return photograph;
}

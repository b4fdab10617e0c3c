// A photograph, a sentence and a recording, with what PyTorch makes of them.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setUpOracle, setUpWheels } from '../../scripts/setup/python.ts';
import { root, run } from '../../scripts/setup/shell.ts';

export const SENTENCE = 'Zoë’s unflappable tabby naps in the café, 42 times a day!';
/** "Chelsea" by Stefan van der Walt, CC0, which scikit-image ships. */
const PHOTOGRAPH = 'skimage/data/chelsea.png';
/** A telephone call, which pyannote.audio ships. */
const RECORDING = 'pyannote/audio/sample/sample.wav';

export const folder = join(root, 'target/real-inputs');
export const recorded = (name: string) => JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));

/** Fills `folder`, and gives the path of the photograph. */
export function recordRealInputs(): string {
  const photograph = join(setUpWheels(), PHOTOGRAPH);
  run(setUpOracle(), ['-m', 'conformance.real_inputs', folder, photograph, SENTENCE], { cwd: join(root, 'tests') });
  return photograph;
}

/** Fills the subfolder `name` with a model's companions, and gives what its oracle expects. */
export function recordTask(name: string) {
  const wheels = setUpWheels();
  const args = [name, join(folder, name), join(wheels, PHOTOGRAPH), join(wheels, RECORDING)];
  run(setUpOracle(), ['-m', 'conformance.real_tasks', ...args], { cwd: join(root, 'tests') });
  return { ...recorded(`${name}/expected`), photograph: join(wheels, PHOTOGRAPH) };
}

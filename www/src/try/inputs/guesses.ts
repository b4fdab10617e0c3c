// Guesses what an input beside the token ids is for, where its name does not say.

import type { ModelInfo, ValueInfo } from 'lowtorch';
import { useComputed } from '../../ui/work.ts';
import type { LazySession } from '../session.ts';
import { numbersOf } from '../tasks/numbers.ts';
import type { PlainTensor } from '../tensors.ts';
import { areAlike, type Role, roleByName } from './roles.ts';

/** Such as inputs_1, args_2 or onnx::Cast_1. */
const NUMBERED = /^\D*\d+$/;

function roleByExample(example: PlainTensor): Role | undefined {
  const length = example.dims.at(-1) ?? 1;
  const values = Array.from(numbersOf(example));
  if (length > 2 && values.every((value, index) => value === index % length)) return 'position';
  if (!values.every((value) => value === 0 || value === 1)) return undefined;
  // Token types start at 0 in every row. A mask has a row that starts at 1, even if the others are padded on the left.
  return values.some((value, index) => index % length === 0 && value === 1) ? 'mask' : 'segment';
}

/** Only an exported program has examples. Other files are taken to follow the order of Transformers. */
export function useGuesses({ format, inputs }: ModelInfo, ids: ValueInfo | undefined, session: LazySession) {
  const isOpen = (input: ValueInfo) =>
    ids && input !== ids && input.type !== 'string' && areAlike(input, ids) && !roleByName(input);
  const open = inputs.filter((input) => isOpen(input) && !/ids$/i.test(input.name)).map(({ name }) => name);
  const unfilled = (['mask', 'segment', 'position'] as Role[]).filter((role) => !inputs.map(roleByName).includes(role));
  const needsExamples = format === 'pt2' && open.length > 0;
  const work = useComputed(
    needsExamples ? (controls) => session.use(controls, (own) => own.exampleInputs()) : undefined,
    [session],
  );

  const guesses = new Map<string, Role>();
  for (const name of open) {
    const example = work.result?.[name];
    const role = needsExamples ? example && roleByExample(example) : NUMBERED.test(name) && unfilled[0];
    if (!role || !unfilled.includes(role)) continue;
    guesses.set(name, role);
    unfilled.splice(unfilled.indexOf(role), 1);
  }
  return { guesses, source: needsExamples ? 'its example' : 'the order of the inputs', work };
}

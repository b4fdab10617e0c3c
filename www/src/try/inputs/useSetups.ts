import type { ModelInfo } from 'lowtorch';
import { keyOf } from '../keys.ts';
import type { Kit } from '../kit/kit.ts';
import { cacheOf } from '../language/cache.ts';
import type { LazySession } from '../session.ts';
import { useMap } from '../useMap.ts';
import { type Choice, choiceFor, type Edits, sized } from './choice.ts';
import { useGuesses } from './guesses.ts';
import type { Setup } from './prepare.ts';
import { rangeAt } from './ranges.ts';
import { followersOf, mayHoldIds, roleByName } from './roles.ts';

/** What each input gets, which follows from the model, its files and the user's edits. */
export function useSetups(info: ModelInfo, kit: Kit, session: LazySession) {
  const { inputs, outputs, dynamicSizes } = info;
  const [edits, setEdits] = useMap<Edits>();
  const [sizes, setSize] = useMap<number>();
  const chosen = inputs.map((input) => ({ input, choice: choiceFor(input, info, kit, edits.get(input.name)) }));
  const ids = chosen.find(({ input, choice }) => choice.tokenizer && mayHoldIds(input))?.input;
  const guessing = useGuesses(info, ids, session);
  const cache = new Set(cacheOf(info).map(({ input }) => input));

  const withRoles = chosen.map(({ input, choice }) => {
    const usual = cache.has(input) ? 'cache' : (roleByName(input) ?? guessing.guesses.get(input.name));
    return { input, choice, role: choice.purpose === 'none' ? undefined : (choice.purpose ?? usual) };
  });
  const allFollowers = withRoles.flatMap(({ input, role }) => (role ? [{ input, role }] : []));
  const own = chosen.filter(({ choice }) => choice.kind !== 'example').map(({ input }) => input.name);
  const pooledWidths = outputs
    .filter(({ dims }) => dims.length <= 2 || dims.at(-2) === 1)
    .map(({ dims }) => Number(dims.at(-1)));
  const setups: Setup[] = withRoles.map(({ input, choice, role }) => ({
    input,
    sized: sized(input, sizes),
    ranges: input.dims.map((size) => rangeAt(size, dynamicSizes)),
    choice,
    role,
    followers: role && choice.kind === 'example' ? [] : followersOf(input, allFollowers),
    inputs,
    taken: own.filter((name) => name !== input.name),
    pooledWidths,
  }));

  // The description of a model grows once it is lowered, which must not cancel a run. So that is left out of the key.
  const said = ({ kind, purpose }: Choice) => kind !== 'example' || purpose !== undefined;
  const choices = chosen.filter(({ choice }) => said(choice)).map(({ input, choice }) => [input.name, choice]);
  const key = keyOf([choices, [...sizes], [...guessing.guesses]]);
  const edit = (name: string, more: Edits) => setEdits(name, (last) => ({ ...last, ...more }));
  return { setups, key, edit, sizes, setSize, guessing };
}

export type Setups = ReturnType<typeof useSetups>;

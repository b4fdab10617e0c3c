import type { ModelInfo } from 'lowtorch';
import { useMemo } from 'preact/hooks';
import { CardList } from '../CardList.tsx';
import { useMap } from '../useMap.ts';
import { type Choice, firstChoice, stillSuits } from './choice.ts';
import { InputCard } from './InputCard.tsx';
import type { Setup } from './prepare.ts';

/** What is chosen for each input, and the cards that change it. */
export function useInputs({ inputs, dynamicSizes }: ModelInfo) {
  const [choices, setChoice] = useMap<Choice>();
  const [sizes, setSize] = useMap<number>();
  const [fills, setFills] = useMap<string[]>();
  const firstChoices = useMemo(() => inputs.map(firstChoice), [inputs]);
  const setups: Setup[] = inputs.map((input, index) => {
    const longest = dynamicSizes.find(({ name }) => name === input.dims.at(-1))?.max ?? Infinity;
    const chosen = choices.get(input.name);
    const choice = chosen && stillSuits(chosen, input) ? chosen : (firstChoices[index] as Choice);
    return { input, inputs, sizes, longest, choice };
  });
  const fillers = new Map(
    inputs.flatMap(({ name }) => fills.get(name)?.map((filled) => [filled, name] as const) ?? []),
  );
  const cards = setups.map((setup) => {
    const { name } = setup.input;
    return (
      <InputCard
        key={name}
        {...setup}
        filledBy={fillers.get(name) === name ? undefined : fillers.get(name)}
        onChange={(choice) => setChoice(name, choice)}
        onSize={setSize}
        onFill={(names) => setFills(name, names)}
      />
    );
  });
  const view = (
    <div class="stack">
      <div class="row try-title">
        <h2>Inputs</h2>
      </div>
      {inputs.length === 0 && <p class="try-empty muted">This model takes no input.</p>}
      <CardList cards={cards} />
    </div>
  );
  return { setups, view };
}

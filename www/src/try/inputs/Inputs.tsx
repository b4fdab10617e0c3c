import type { ModelInfo } from 'lowtorch';
import { useMemo, useState } from 'preact/hooks';
import { CardList } from '../CardList.tsx';
import { type Choice, firstChoice } from './choice.ts';
import { InputCard } from './InputCard.tsx';
import type { Setup } from './prepare.ts';

/** A map in a component's state, and a function that sets a key or, given nothing, deletes it. */
function useMap<Value>() {
  const [map, setMap] = useState<ReadonlyMap<string, Value>>(new Map());
  const set = (key: string, value: Value | undefined) =>
    setMap((last) => {
      const next = new Map(last);
      if (value === undefined) next.delete(key);
      else next.set(key, value);
      return next;
    });
  return [map, set] as const;
}

/** What is chosen for each input, and the cards that change it. */
export function useInputs({ inputs, dynamicSizes }: ModelInfo) {
  const [choices, setChoice] = useMap<Choice>();
  const [sizes, setSize] = useMap<number>();
  const [fills, setFills] = useMap<string[]>();
  const firstChoices = useMemo(() => inputs.map(firstChoice), [inputs]);
  const setups: Setup[] = inputs.map((input, index) => {
    const longest = dynamicSizes.find(({ name }) => name === input.dims.at(-1))?.max ?? Infinity;
    return { input, inputs, sizes, longest, choice: choices.get(input.name) ?? (firstChoices[index] as Choice) };
  });
  const fillers = new Map([...fills].flatMap(([filler, names]) => names.map((name) => [name, filler] as const)));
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
      <CardList noun="inputs" cards={cards} />
    </div>
  );
  return { setups, view };
}

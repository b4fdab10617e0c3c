import { CardList } from '../CardList.tsx';
import type { Kit } from '../kit/kit.ts';
import { useMap } from '../useMap.ts';
import { InputCard } from './InputCard.tsx';
import type { Setups } from './useSetups.ts';

export function Inputs({ state, kit }: { state: Setups; kit: Kit }) {
  const { setups, edit, sizes, setSize, guessing } = state;
  const [fills, setFills] = useMap<string[]>();
  const leaders = setups.filter(({ choice }) => choice.kind !== 'example');
  const hasSequence = leaders.some(({ choice }) => choice.kind === 'text' || choice.kind === 'audio');
  const cards = setups.map((setup) => {
    const { name } = setup.input;
    const filler = leaders.find(({ input }) => input.name !== name && fills.get(input.name)?.includes(name));
    return (
      <InputCard
        key={name}
        {...{ setup, kit, sizes, hasSequence }}
        filledBy={filler?.input.name}
        guessedFrom={guessing.guesses.has(name) ? guessing.source : undefined}
        onEdit={(edits) => edit(name, edits)}
        onSize={setSize}
        onFill={(names) => setFills(name, names)}
      />
    );
  });
  return (
    <div class="stack">
      <div class="row try-title">
        <h2>Inputs</h2>
      </div>
      {setups.length === 0 && <p class="try-empty muted">This model takes no input.</p>}
      <CardList cards={cards} />
    </div>
  );
}

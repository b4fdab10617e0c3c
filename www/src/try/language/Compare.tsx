import type { Tensor, ValueInfo } from 'lowtorch';
import { useState } from 'preact/hooks';
import { Status } from '../../ui/Status.tsx';
import { type Controls, useWork } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { SelectField } from '../fields.tsx';
import type { TokenizerFile } from '../inputs/choice.ts';
import { tensorOf } from '../inputs/feeds.ts';
import type { Setup } from '../inputs/prepare.ts';
import type { Range } from '../inputs/ranges.ts';
import { keyOf } from '../keys.ts';
import { fetched, type LazySession } from '../session.ts';
import type { Pooling } from '../tasks/language.ts';

const TITLES = ['First text', 'Second text'];
const POOLINGS = { mean: 'Mean of the tokens', first: 'First token', last: 'Last token' };

interface Props {
  session: LazySession;
  /** Of the token ids. */
  setup: Setup;
  tokenizer: TokenizerFile;
  /** Those that may be an embedding, the likeliest first. */
  outputs: ValueInfo[];
}

export function Compare({ session, setup, tokenizer, outputs }: Props) {
  const [texts, setTexts] = useState(['', '']);
  const [chosen, setChosen] = useState<string>();
  const [pooling, setPooling] = useState<Pooling>('mean');
  const output = outputs.find(({ name }) => name === chosen) ?? (outputs[0] as ValueInfo);
  const { input, ranges, followers, choice } = setup;
  const range = ranges.at(-1) as Range;
  const settings = { tokenizer, padding: choice.padding, input, range, followers, pooledWidths: [] };
  const work = useWork<{ cosine: number; notes: string[] }>([session, keyOf([texts, output.name, pooling, settings])]);

  async function embed(index: number, controls: Controls) {
    const { signal } = controls;
    const { feeds, tokens, notes } = await inBackground(
      'textTensors',
      { ...settings, text: texts[index] ?? '' },
      signal,
    );
    if (!tokens) throw new Error(`${TITLES[index]} is empty. Type two texts to compare.`);
    const tensors = Object.fromEntries(feeds.map(([name, tensor]) => [name, tensorOf(tensor)]));
    const results = await session.use(controls, (own) => own.run(tensors, [output.name], { signal }));
    const { start, count, length } = tokens;
    const { type, data, dims } = await fetched(results[output.name] as Tensor);
    return { tensor: { type, data, dims }, start, count, length, note: `${TITLES[index]}: ${notes.join(' ')}` };
  }

  async function compare(controls: Controls) {
    const first = await embed(0, controls);
    const second = await embed(1, controls);
    const cosine = await inBackground('cosineOf', { first, second, pooling }, controls.signal);
    return { cosine, notes: [first.note, second.note] };
  }

  return (
    <>
      <div class="try-pair">
        {TITLES.map((title, index) => (
          <textarea
            key={title}
            aria-label={title}
            placeholder={title}
            rows={2}
            value={texts[index]}
            onInput={({ currentTarget }) => setTexts(texts.with(index, currentTarget.value))}
          />
        ))}
      </div>
      <div class="row try-fields">
        <button type="button" class="primary" onClick={() => work.start(compare)}>
          Compare
        </button>
        {outputs.length > 1 && (
          <SelectField
            label="Embedding"
            choices={Object.fromEntries(outputs.map(({ name }) => [name, name]))}
            value={output.name}
            onChange={setChosen}
          />
        )}
        {output.dims.length === 3 && (
          <SelectField<Pooling> label="Pooling" choices={POOLINGS} value={pooling} onChange={setPooling} />
        )}
      </div>
      <Status work={work} doing="Comparing" failed="The texts were not compared" />
      {work.result && !work.busy && (
        <div>
          <p class="try-figure">
            Cosine <output aria-label="Cosine">{work.result.cosine.toFixed(4)}</output>
          </p>
          <p class="try-note">The nearer to 1, the more alike. {work.result.notes.join(' ')}</p>
        </div>
      )}
    </>
  );
}

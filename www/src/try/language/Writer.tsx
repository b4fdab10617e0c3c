import { useRef, useState } from 'preact/hooks';
import { counted } from '../../ui/counts.ts';
import { Status } from '../../ui/Status.tsx';
import { type Controls, useWork } from '../../ui/work.ts';
import { NumberField } from '../fields.tsx';
import { keyOf } from '../keys.ts';
import type { LazySession } from '../session.ts';
import { leftPaddingWarning } from './rows.ts';
import { NOTHING_WRITTEN, type Order, promptOf, type Writing, write } from './write.ts';

const USUAL_TOKENS = 100;

interface Props extends Pick<Order, 'plan' | 'tokenizer' | 'facts'> {
  session: LazySession;
  usualTemperature?: number;
}

function Tally({ count, speed, ending }: Writing) {
  return (
    <>
      {counted(count, 'token')}
      {speed !== undefined && `, at ${speed.toFixed(1)} tokens a second`}. <span role="status">{ending}</span>
    </>
  );
}

export function Writer({ session, usualTemperature = 0, ...given }: Props) {
  const [prompt, setPrompt] = useState('');
  const [chosenTemperature, setTemperature] = useState<number>();
  const [maxTokens = USUAL_TOKENS, setMaxTokens] = useState<number>();
  const temperature = chosenTemperature ?? usualTemperature;
  const order = { ...given, prompt, temperature, maxTokens };
  const work = useWork<Writing>([session, keyOf(order)]);
  const [soFar, setSoFar] = useState(NOTHING_WRITTEN);
  const stopper = useRef<AbortController>(undefined);

  /** Unlike a cancellation, Stop keeps what is written. */
  async function writeAll(controls: Controls): Promise<Writing> {
    const stop = new AbortController();
    stopper.current = stop;
    const signal = AbortSignal.any([controls.signal, stop.signal]);
    let last = NOTHING_WRITTEN;
    setSoFar(last);
    try {
      const ids = await promptOf(order, signal);
      await session.use({ ...controls, signal }, async (own) => {
        for await (last of write(own, order, ids, signal)) setSoFar(last);
      });
      return last;
    } catch (error) {
      if (stop.signal.aborted) return { ...last, ending: 'Stopped.' };
      throw error;
    }
  }

  const { plan } = given;
  const writing = work.busy ? soFar : work.result;
  const isPadded = plan.scoresLast && plan.cache.length === 0 && plan.range.min === plan.range.max;
  const warning = isPadded && leftPaddingWarning(plan.followers);
  return (
    <>
      <textarea
        aria-label="Prompt"
        placeholder="Type the start of a text"
        rows={2}
        value={prompt}
        onInput={({ currentTarget }) => setPrompt(currentTarget.value)}
      />
      <div class="row try-fields">
        <button
          type="button"
          class="primary"
          onClick={() => (work.busy ? stopper.current?.abort() : work.start(writeAll))}
        >
          {work.busy ? 'Stop' : 'Write'}
        </button>
        <NumberField label="Temperature" min={0} max={10} step="any" value={temperature} onChange={setTemperature} />
        <NumberField label="Most tokens" min={1} value={maxTokens} onChange={setMaxTokens} />
      </div>
      {warning && <p class="notice warn">{warning}</p>}
      {(work.progress || work.error) && <Status work={work} doing="Writing" failed="The model did not write" />}
      {writing && !work.progress && (
        <>
          <p class="try-text">
            <span class="muted">{prompt}</span>
            <output aria-label="Written text" aria-busy={work.busy}>
              {writing.text}
            </output>
          </p>
          <p class="try-note">{writing.count > 0 || writing.ending ? <Tally {...writing} /> : 'Reading the prompt…'}</p>
        </>
      )}
    </>
  );
}

// What can be done with a model that takes nothing but a text.

import type { ModelInfo } from 'lowtorch';
import type { ComponentChildren } from 'preact';
import { FileButton } from '../../ui/FileButton.tsx';
import { Failure } from '../../ui/Status.tsx';
import { useComputed } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { withFile } from '../inputs/choice.ts';
import type { Setups } from '../inputs/useSetups.ts';
import type { Kit } from '../kit/kit.ts';
import type { LazySession } from '../session.ts';
import { Compare } from './Compare.tsx';
import { embeddingsOf, planOf, textOnly } from './plan.ts';
import { Writer } from './Writer.tsx';

const USUAL_WIDTH = 16;

/** It starts folded if the model is more likely meant for something else. */
function Tool({ title, isLikely, children }: { title: string; isLikely: boolean; children: ComponentChildren }) {
  return (
    <section class="card try-card" aria-label={title}>
      <details class="try-details" open={isLikely}>
        <summary>
          <h2>{title}</h2>
        </summary>
        <div class="stack">{children}</div>
      </details>
    </section>
  );
}

interface Props {
  info: ModelInfo;
  kit: Kit;
  session: LazySession;
  inputs: Setups;
}

export function TextTools({ info, kit, session, inputs }: Props) {
  const setup = textOnly(inputs.setups);
  const tokenizer = setup?.choice.tokenizer;
  const reading = useComputed(tokenizer && (({ signal }) => inBackground('describeTokenizer', tokenizer, signal)), [
    tokenizer?.key,
  ]);
  if (!setup) return null;
  const facts = reading.result;
  const plan = planOf(info, setup, facts?.vocabulary);

  if (plan && tokenizer && facts) {
    const longest = Math.min(plan.longest, kit.maxPositions ?? Infinity);
    return (
      <Tool title="Write a text" isLikely={plan.cache.length > 0 || plan.scoresLast || !facts.fillsGaps}>
        <Writer
          {...{ session, tokenizer }}
          plan={{ ...plan, longest }}
          facts={{ ...facts, endIds: kit.endIds ?? facts.endIds }}
          usualTemperature={kit.temperature}
        />
      </Tool>
    );
  }
  if (plan && (!tokenizer || reading.error)) {
    return (
      <Tool title="Write a text" isLikely>
        {reading.error && <Failure title="This tokenizer cannot be used" error={reading.error} />}
        <div class="row">
          <span>This looks like a language model. It needs its tokenizer to write.</span>
          <FileButton accept=".json" onFiles={([file]) => inputs.edit(setup.input.name, withFile('text', file))}>
            Choose a tokenizer.json
          </FileButton>
        </div>
      </Tool>
    );
  }
  const outputs = embeddingsOf(info);
  const [best] = outputs;
  if (!best || !tokenizer || !facts) return null;
  const width = Number(best.dims.at(-1));
  const isScores = /logit|prob|score|class/i.test(best.name) || kit.labels?.names.length === width;
  return (
    <Tool title="Compare two texts" isLikely={width >= USUAL_WIDTH && !isScores}>
      <Compare {...{ session, setup, tokenizer, outputs }} />
    </Tool>
  );
}

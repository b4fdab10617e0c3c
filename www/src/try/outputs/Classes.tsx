import { formatNumber } from '../../ui/format.ts';
import { useTask } from '../background.ts';
import { SelectField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { Steady } from '../Steady.tsx';
import type { Activation } from '../tasks/classes.ts';
import { useItem } from './item.tsx';
import { LabelsButton, LabelsMismatch, namesFor } from './labels.tsx';
import { useRemembered, type ViewProps } from './props.ts';
import { Ranking } from './Ranking.tsx';
import { scoreDims, scoresTokens } from './views.ts';

const ACTIVATIONS = { softmax: 'Softmax', sigmoid: 'Sigmoid', none: 'As they are' };
const NOTES = { softmax: 'Softmax over', sigmoid: 'A sigmoid for each of', none: "The model's own scores for" };

export function Classes({ name, tensor, context, kit, labels, memory }: ViewProps) {
  const dims = scoreDims(tensor);
  const count = dims.at(-1) as number;
  const tokens = scoresTokens(tensor, context) ? context.tokens : undefined;
  // What follows a text is scored at its last token.
  const lastToken = tokens && dims.at(-2) === tokens.length ? tokens.start + tokens.count - 1 : 0;
  const { index, part, field } = useItem(tensor, count, dims.length === 3 ? 'Position' : 'Row', lastToken);
  const [chosen, setChosen] = useRemembered<Activation>(memory, 'activation');
  const usual = kit.isMultiLabel ? 'sigmoid' : 'softmax';
  const request = { scores: part, tokenizer: tokens?.tokenizer, chosen, areLogits: /logit/i.test(name) };
  const work = useTask('topClasses', { ...request, usual }, [tensor, index, chosen, usual]);
  const { result } = work;
  const names = tokens ? undefined : namesFor(labels, count);
  const entries = result?.classes.map(({ index, token, score }) => ({
    label: names?.[index] || token || `Class ${index}`,
    probability: score,
  }));
  return (
    <>
      <Steady isWaiting={work.busy}>
        {entries && result && (
          <>
            <Ranking entries={entries} format={result.areShares ? undefined : formatNumber} />
            <p class="try-note">
              {NOTES[result.activation]} {count.toLocaleString('en')} {tokens ? 'tokens' : 'classes'}.
            </p>
          </>
        )}
      </Steady>
      <LateStatus work={work} doing="Ranking" failed="There is no ranking" retry={work.retry} />
      {!tokens && <LabelsMismatch labels={labels} count={count} />}
      <div class="row try-fields">
        {field}
        <SelectField<Activation>
          label="Scores"
          choices={ACTIVATIONS}
          value={chosen ?? result?.activation ?? usual}
          onChange={setChosen}
        />
        {!tokens && <LabelsButton labels={labels} />}
      </div>
    </>
  );
}

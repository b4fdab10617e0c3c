import { useTask } from '../background.ts';
import { LateStatus } from '../LateStatus.tsx';
import { useItem } from './item.tsx';
import { LabelsButton, LabelsMismatch, type ViewProps } from './labels.tsx';
import { Ranking } from './Ranking.tsx';
import { scoreDims, scoresTokens } from './views.ts';

export function Classes({ tensor, context, labels }: ViewProps) {
  const dims = scoreDims(tensor);
  const count = dims.at(-1) as number;
  const tokens = scoresTokens(tensor, context) ? context.tokens : undefined;
  // What follows a text is scored at its last token.
  const lastToken = tokens && dims.at(-2) === tokens.length ? tokens.count - 1 : 0;
  const { index, part, field } = useItem(tensor, count, dims.length === 3 ? 'Position' : 'Row', lastToken);
  const work = useTask('topClasses', { scores: part, tokenizer: tokens?.tokenizer }, [tensor, index]);
  const entries = work.result?.classes.map(({ index, token, probability }) => ({
    label: labels.names?.[index] || token || `Class ${index}`,
    probability,
  }));
  return (
    <>
      {entries && <Ranking entries={entries} />}
      <LateStatus work={work} doing="Ranking" failed="There is no ranking" retry={work.retry} />
      {work.result && (
        <p class="try-note">
          {work.result.areProbabilities ? "The model's own probabilities for" : 'Softmax over'}{' '}
          {count.toLocaleString('en')} {tokens ? 'tokens' : 'classes'}.
        </p>
      )}
      <LabelsMismatch labels={labels} count={count} />
      <div class="row try-fields">
        {field}
        {!tokens && <LabelsButton labels={labels} />}
      </div>
    </>
  );
}

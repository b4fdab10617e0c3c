import type { Report } from 'lowtorch';
import { Card } from '../ui/Card.tsx';
import { formatBytes } from '../ui/format.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { Errors } from './Errors.tsx';
import type { Settings } from './settings.ts';

const CHOICES = { unchanged: 'Unchanged', float16: 'float16', int8: 'int8', int4: 'int4' };

function Outcome({ report: { weights, onnxBytes, externalDataBytes } }: { report: Report }) {
  if (!weights) {
    return (
      <p class="muted">
        float16 halves the file, int8 leaves a quarter, and int4 a sixth. Inputs and outputs keep their types.
      </p>
    );
  }
  if (weights.count === 0) return <p class="muted">No weight of this model gets smaller as {weights.type}.</p>;
  const share = (100 * weights.savedBytes) / (onnxBytes + externalDataBytes + weights.savedBytes);
  return (
    <>
      <p>
        This saves <strong>{formatBytes(weights.savedBytes)}</strong>, or {share.toFixed(0)}%.{' '}
        {weights.errors && <span class="muted">The errors are on the example inputs.</span>}
      </p>
      {weights.errors && <Errors errors={weights.errors} />}
      {weights.kept.length > 0 && (
        <p class="notice">Left as they are, since their values do not fit: {weights.kept.slice(0, 20).join(', ')}</p>
      )}
    </>
  );
}

interface Props {
  value: Settings['weights'];
  report: Report | undefined;
  onChange(weights: Settings['weights']): void;
}

export function Shrink({ value, report, onChange }: Props) {
  const choose = (choice: keyof typeof CHOICES) => onChange(choice === 'unchanged' ? undefined : choice);
  const choices = (
    <Segmented label="Type of the weights" choices={CHOICES} value={value ?? 'unchanged'} onChange={choose} />
  );
  return (
    <Card title="Smaller weights" aside={choices}>
      {report && <Outcome report={report} />}
    </Card>
  );
}

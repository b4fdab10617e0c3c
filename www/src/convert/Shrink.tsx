import { type Conversion, verify } from 'lowtorch';
import { useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import { FileButton } from '../ui/FileButton.tsx';
import { formatBytes } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { Status } from '../ui/Status.tsx';
import { type Controls, useComputed } from '../ui/work.ts';
import { Errors } from './Errors.tsx';
import { type Settings, verifying } from './settings.ts';

const CHOICES = { unchanged: 'Unchanged', float16: 'float16', int8: 'int8', int4: 'int4' };

interface Props {
  model: OpenModel;
  settings: Settings;
  conversion: Conversion | undefined;
  onChange(weights: Settings['weights']): void;
}

/** Only a `.pt2` file has examples, and they may no longer fit once its sizes are changed. */
function basisOf({ info, options }: OpenModel): string {
  if (info.format !== 'pt2') return 'The file has no examples, so the errors are on inputs of ones and say little.';
  return `The errors are on the export's example inputs, or on ones if ${options.inputs ? 'those no longer fit' : 'it saved none'}.`;
}

interface OutcomeProps extends Pick<Props, 'model' | 'settings'> {
  conversion: Conversion;
  feeds: File | undefined;
  onFeeds(feeds: File): void;
}

function Outcome({ model, settings, conversion, feeds, onFeeds }: OutcomeProps) {
  const { weights, onnxBytes, externalDataBytes } = conversion.report;
  const measure = (controls: Controls) =>
    verify(model.source, { ...verifying(model, settings, conversion), feeds, ...controls });
  const measured = useComputed(feeds && weights ? measure : undefined, [conversion, feeds]);
  if (!weights) {
    return (
      <p class="muted">
        float16 halves the file, int8 leaves a quarter, and int4 a sixth. Inputs and outputs keep their types.
      </p>
    );
  }
  if (weights.count === 0) return <p class="muted">No weight of this model gets smaller as {weights.type}.</p>;
  const share = (100 * weights.savedBytes) / (onnxBytes + externalDataBytes + weights.savedBytes);
  const errors = feeds ? measured.result?.outputs.map(({ matches: _, ...error }) => error) : weights.errors;
  return (
    <>
      <p>
        This saves <strong>{formatBytes(weights.savedBytes)}</strong>, or {share.toFixed(0)}%.{' '}
        {errors && (
          <span class="muted">{feeds ? `The errors are on the inputs of ${feeds.name}.` : basisOf(model)}</span>
        )}
      </p>
      {errors && <Errors errors={errors} />}
      <Status work={measured} doing="Measuring" failed="The errors could not be measured" retry={measured.retry} />
      <div class="row">
        <FileButton accept=".npz,.npy" onFiles={([file]) => onFeeds(file)}>
          Measure on your own .npz
        </FileButton>
      </div>
      {weights.kept.length > 0 && (
        <p class="notice">Left as they are, since their values do not fit: {weights.kept.slice(0, 20).join(', ')}</p>
      )}
    </>
  );
}

export function Shrink({ model, settings, conversion, onChange }: Props) {
  const [feeds, setFeeds] = useState<File>();
  const choose = (choice: keyof typeof CHOICES) => onChange(choice === 'unchanged' ? undefined : choice);
  const choices = (
    <Segmented
      label="Type of the weights"
      choices={CHOICES}
      value={settings.weights ?? 'unchanged'}
      onChange={choose}
    />
  );
  return (
    <Card title="Smaller weights" aside={choices}>
      {conversion && <Outcome {...{ model, settings, conversion, feeds }} onFeeds={setFeeds} />}
    </Card>
  );
}

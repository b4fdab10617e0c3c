import { counted } from '../../ui/counts.ts';
import { useComputed } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { NumberField } from '../fields.tsx';
import { LateStatus } from '../LateStatus.tsx';
import { partOf } from '../tensors.ts';
import { LabelsButton } from './labels.tsx';
import { useRemembered, type ViewProps } from './props.ts';
import { framesOf } from './views.ts';

export function Transcript({ tensor, kit, memory, ...props }: ViewProps) {
  const labels = { ...props.labels, found: kit.alphabet ?? kit.labels };
  const names = labels.given ?? labels.found?.names;
  const count = tensor.dims.at(-1) as number;
  // The members of a batch are copies of one recording.
  const scores = partOf(tensor, 0, framesOf(tensor) * count);
  const [blank, setBlank] = useRemembered<number>(memory, 'blank');
  const work = useComputed(
    names && (({ signal }) => inBackground('transcribe', { scores, count, names, blank }, signal)),
    [tensor, names, blank],
  );
  const { result } = work;
  return (
    <>
      {!names && <p class="notice">Add the model's vocab.json to read these scores as text.</p>}
      {result && (
        <>
          <p class="try-text">
            <output aria-label="Transcript">{result.text}</output>
            {result.text === '' && <span class="muted">The model found no words.</span>}
          </p>
          <p class="try-note">
            The best class in each of {counted(result.frames, 'frame')}, without repeats and blanks.
          </p>
        </>
      )}
      {result?.fits === false && (
        <p class="notice warn">
          The vocabulary has {names?.length} entries for {count} classes, so the text may be wrong.
        </p>
      )}
      <LateStatus work={work} doing="Reading" failed="There is no transcript" retry={work.retry} />
      <div class="row try-fields">
        {names && (
          <NumberField
            label="Blank class"
            min={0}
            max={count - 1}
            placeholder={`${result?.usualBlank ?? 'Auto'}`}
            value={blank}
            onChange={setBlank}
          />
        )}
        <LabelsButton labels={labels} noun="the vocabulary" />
      </div>
    </>
  );
}

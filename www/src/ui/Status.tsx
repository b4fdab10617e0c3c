import { LowtorchError, type Progress } from 'lowtorch';
import { forPage } from './messages.ts';
import type { Work } from './work.ts';

const STAGES: Record<Progress['stage'], string> = {
  reading: 'Reading the file',
  converting: 'Converting',
  writing: 'Writing ONNX',
  loading: 'Loading the weights',
};

export function Failure({ title, error, retry }: { title: string; error: Error; retry?(): void }) {
  return (
    <div class="notice bad" role="alert">
      <div>
        <strong>{title}</strong> {error instanceof LowtorchError && <code>{error.code}</code>}
      </div>
      <p>{forPage(error.message)}</p>
      {retry && (
        <div class="row">
          <button type="button" onClick={retry}>
            Try again
          </button>
        </div>
      )}
    </div>
  );
}

interface Props {
  work: Work<unknown>;
  /** What it does while it reports no stage. */
  doing: string;
  /** The title of its error. */
  failed: string;
  /** Offered after a cancellation. */
  retry?(): void;
  /** Whether its failure may be over the next time, as that of a download may. Then that offers `retry` too. */
  mayPass?: boolean;
}

/** Progress and Cancel while the work goes on, and its error if it fails. */
export function Status({ work, doing, failed, retry, mayPass }: Props) {
  const { busy, progress, error, cancel, wasCancelled } = work;
  if (error) return <Failure title={failed} error={error} retry={mayPass ? retry : undefined} />;
  if (wasCancelled && retry) {
    return (
      <div class="row">
        <span class="muted" role="status">
          {doing} was cancelled.
        </span>
        <button type="button" onClick={retry}>
          Try again
        </button>
      </div>
    );
  }
  if (!busy) return null;
  const label = progress ? STAGES[progress.stage] : doing;
  return (
    <div class="row progress">
      <span class="muted" role="status">
        {label}…
      </span>
      {progress ? (
        <progress key="known" aria-label={label} value={progress.done} max={Math.max(progress.total, 1)} />
      ) : (
        <progress key="unknown" aria-label={label} />
      )}
      <button type="button" onClick={cancel}>
        Cancel
      </button>
    </div>
  );
}

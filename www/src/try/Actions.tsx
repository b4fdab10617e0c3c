import { LowtorchError } from 'lowtorch';
import { counted } from '../ui/counts.ts';
import { Status } from '../ui/Status.tsx';
import type { Work } from '../ui/work.ts';
import type { Run } from './run.ts';

interface Props {
  running: Work<Run>;
  profiling: Work<unknown>;
  /** Until the settings are known, a run would be thrown away. */
  isReady: boolean;
  /** Whether an input has a field for a size. */
  hasSizes: boolean;
  onRun(): void;
  onProfile(): void;
}

function Timing({ milliseconds, threads, isFirst }: Run) {
  return (
    <>
      Ran in <strong>{milliseconds.toFixed(1)} ms</strong> on {counted(threads, 'thread')}.
      {isFirst && <span class="muted"> The first run is the slowest.</span>}
    </>
  );
}

export function Actions({ running, profiling, isReady, hasSizes, onRun, onProfile }: Props) {
  const error = running.error ?? profiling.error;
  const isRefused = error instanceof LowtorchError && error.code === 'INVALID_INPUT';
  function message() {
    if (running.busy || profiling.busy || error) return null;
    if (running.result) return <Timing {...running.result} />;
    const wasCancelled = running.wasCancelled || profiling.wasCancelled;
    return <span class="muted">{wasCancelled ? 'Cancelled.' : 'It runs here. Nothing is uploaded.'}</span>;
  }
  return (
    <div class="stack try-actions">
      <div class="row">
        <button type="button" class="primary" disabled={!isReady} onClick={onRun}>
          Run the model
        </button>
        <button type="button" disabled={!isReady} onClick={onProfile}>
          Profile
        </button>
        <p role="status">{message()}</p>
      </div>
      <Status work={running} doing="Running" failed="The run failed" />
      {!running.error && <Status work={profiling} doing="Profiling" failed="The run failed" />}
      {isRefused && hasSizes && (
        <p class="try-note">
          If a size is out of range, set it on its input below. Text, sound and images are fitted to it.
        </p>
      )}
    </div>
  );
}

import { LowtorchError, type Progress } from 'lowtorch';

const STAGES: Record<Progress['stage'], string> = {
  reading: 'Reading the file',
  converting: 'Converting',
  writing: 'Writing ONNX',
  loading: 'Loading the weights',
};

export function ProgressBar({ progress, idle }: { progress?: Progress; idle: string }) {
  const label = progress ? STAGES[progress.stage] : idle;
  return (
    <div class="progress" role="status">
      <span class="muted">{label}…</span>
      {progress ? (
        <progress key="known" aria-label={label} value={progress.done} max={Math.max(progress.total, 1)} />
      ) : (
        <progress key="unknown" aria-label={label} />
      )}
    </div>
  );
}

export function Failure({ title, error }: { title: string; error: Error }) {
  return (
    <div class="failure" role="alert">
      <strong>{title}</strong> {error instanceof LowtorchError && <code>{error.code}</code>}
      <p>{error.message}</p>
    </div>
  );
}

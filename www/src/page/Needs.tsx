// What a model still needs from the user before it converts.

import { FileButton } from '../ui/FileButton.tsx';
import type { OpenModel } from '../ui/model.ts';

const LISTED = 4;

export function MissingWeights({ missing, onFiles }: { missing: string[]; onFiles(files: File[]): void }) {
  const others = missing.length - LISTED;
  const names = missing.slice(0, LISTED).join(', ') + (others > 0 ? ` and ${others} more` : '');
  return (
    <div class="notice warn pointer" role="status">
      <span>This model keeps its weights apart. Drop {names} too, or the model's folder.</span>
      <FileButton multiple onFiles={onFiles}>
        Choose the weights
      </FileButton>
    </div>
  );
}

export function Methods({ model: { info, options }, onChange }: { model: OpenModel; onChange(method: string): void }) {
  const method = options.method ?? 'forward';
  const isChosen = info.methods.includes(method);
  if (info.methods.length === 0 || (isChosen && info.methods.length === 1)) return null;
  return (
    <label class={isChosen ? 'row' : 'notice warn pointer'}>
      <span>{isChosen ? 'Method' : 'This model has no forward. Choose a method.'}</span>
      <select value={isChosen ? method : ''} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
        {!isChosen && <option value="" label="Methods" disabled />}
        {info.methods.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </label>
  );
}

export function CheckpointNote() {
  return (
    <p class="muted">
      A checkpoint has weights, but no graph to convert or run. Load it in PyTorch, and save the model with{' '}
      <code>torch.export.save</code>.
    </p>
  );
}

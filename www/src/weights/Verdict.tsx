import type { ModelInfo, WeightStatistics } from 'lowtorch';
import { counted } from '../ui/counts.ts';
import { isSetting, otherWeightsOf } from '../ui/tensors.ts';

const MAX_NAMED = 5;

export const isFaulty = (found?: WeightStatistics) => found !== undefined && found.nans + found.infinities > 0;

function finding(faulty: number, isComplete: boolean): string {
  if (faulty === 0) return `No weight ${isComplete ? '' : 'that was read '}holds a NaN or an infinite value.`;
  const s = faulty === 1 ? 's' : '';
  return `${faulty} of the tensors hold${s} NaN or infinite values, and come${s} first below. Infinities are usual in attention masks.`;
}

/** What the scan found, and what it could not read. */
export function Verdict({ info, scanned }: { info: ModelInfo; scanned: WeightStatistics[] }) {
  const faulty = scanned.filter(isFaulty).length;
  const unread = [
    ...otherWeightsOf(info).map(({ name, type }) => `${name} (${type})`),
    ...scanned.filter(({ error }) => error !== undefined).map(({ name }) => name),
  ];
  const more = unread.length > MAX_NAMED ? `, and ${unread.length - MAX_NAMED} more` : '';
  const settings = info.embeddedTensors.filter((tensor) => isSetting(info, tensor)).length;
  return (
    <div class={`notice weights-verdict ${faulty + unread.length > 0 ? 'warn' : 'good'}`} role="status">
      {unread.length < scanned.length + otherWeightsOf(info).length && (
        <span>{finding(faulty, unread.length === 0)}</span>
      )}
      {settings > 0 && <span>The check took in {counted(settings, 'small constant')} inside nodes.</span>}
      {unread.length > 0 && (
        <span>
          {counted(unread.length, 'tensor')} could not be read: {unread.slice(0, MAX_NAMED).join(', ') + more}.
        </span>
      )}
    </div>
  );
}

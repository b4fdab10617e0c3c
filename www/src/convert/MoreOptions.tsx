import { Segmented } from '../ui/Segmented.tsx';
import type { Settings } from './settings.ts';

const PRECISIONS = { unchanged: 'Unchanged', float32: 'float32', float16: 'float16' };

const LISTS = {
  inputNames: { label: 'Names of the inputs', example: 'pixels' },
  outputNames: { label: 'Names of the outputs', example: 'boxes, scores' },
  cutAt: { label: 'End at these modules or values', example: 'backbone.layer4' },
  exclude: { label: 'Leave out these operators and types', example: 'Erf, float64' },
};

function listOf(text: string): string[] | undefined {
  const items = text.split(',').map((item) => item.trim());
  return items.some(Boolean) ? items.filter(Boolean) : undefined;
}

/** A line without `=` is a key with an empty value. */
function metadataOf(text: string): Record<string, string> | undefined {
  const lines = text.split('\n').filter((line) => line.trim());
  const pairs = lines.map((line) => line.split('=')).map(([key = '', ...rest]) => [key.trim(), rest.join('=').trim()]);
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

export function MoreOptions({ settings, onChange }: { settings: Settings; onChange(settings: Settings): void }) {
  const change = (part: Partial<Settings>) => onChange({ ...settings, ...part });
  const metadata = Object.entries(settings.metadata ?? {}).map((entry) => entry.join('='));
  const precision = (
    <Segmented
      label="Type of the arithmetic"
      choices={PRECISIONS}
      value={settings.precision ?? 'unchanged'}
      onChange={(choice) => change({ precision: choice === 'unchanged' ? undefined : choice })}
    />
  );
  return (
    <>
      <div class="row">
        <span>Arithmetic</span>
        {precision}
      </div>
      <label class="row tick">
        <input
          type="checkbox"
          checked={settings.assumeFinite ?? false}
          onChange={({ currentTarget }) => change({ assumeFinite: currentTarget.checked || undefined })}
        />
        No value is ever NaN or infinite, so the file can have fewer nodes
      </label>
      <details>
        <summary>Names, metadata, and what to leave out</summary>
        <div class="stack more-options">
          {(Object.keys(LISTS) as (keyof typeof LISTS)[]).map((key) => (
            <label key={key} class="argument">
              <span>{LISTS[key].label}</span>
              <input
                key={settings[key]?.join()}
                placeholder={LISTS[key].example}
                spellcheck={false}
                defaultValue={settings[key]?.join(', ')}
                onChange={({ currentTarget }) => change({ [key]: listOf(currentTarget.value) })}
              />
            </label>
          ))}
          <label class="argument">
            <span>Metadata, an entry on each line</span>
            <textarea
              placeholder="licence=MIT"
              spellcheck={false}
              defaultValue={metadata.join('\n')}
              onChange={({ currentTarget }) => change({ metadata: metadataOf(currentTarget.value) })}
            />
          </label>
        </div>
      </details>
    </>
  );
}

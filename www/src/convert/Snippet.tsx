import { useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import type { OpenModel } from '../ui/model.ts';
import { outputNames, type Settings } from './settings.ts';

/** Plain data as people write it in JavaScript. */
function literal(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literal).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const keyOf = (key: string) => (/^[a-z]\w*$/i.test(key) ? key : JSON.stringify(key));
  const entries = Object.entries(value).map(([key, item]) => `${keyOf(key)}: ${literal(item)}`);
  return entries.length > 0 ? `{ ${entries.join(', ')} }` : '{}';
}

interface Props {
  model: OpenModel;
  settings: Settings;
  /** Whether the weights go into a second file. */
  hasSecondFile: boolean;
}

function snippetOf({ model, settings, hasSecondFile }: Props): string {
  const { name, address, info } = model;
  const { inputs, method } = model.options;
  // Beside a link they are found by themselves.
  const isGiven = !address && info.externalData.length > 0;
  const externalData = isGiven ? info.externalData.map((path) => ({ path, data: path })) : undefined;
  const externalDataName = hasSecondFile ? outputNames(model, settings).externalData : undefined;
  const all = { ...settings, method, inputs, externalData, externalDataName };
  const options = Object.entries(all).filter(([, value]) => value !== undefined);
  return [
    'import { convert } from "lowtorch";',
    '',
    '// A URL, a File or bytes. In Node, also a path.',
    `const { onnx, ${hasSecondFile ? 'externalData, ' : ''}report } = await convert(${literal(address ?? name)}, {`,
    ...options.map(([key, value]) => `  ${key}: ${literal(value)},`),
    '});',
  ].join('\n');
}

export function Snippet(props: Props) {
  const code = snippetOf(props);
  const [copied, setCopied] = useState<string>();
  // A page that is served over plain HTTP has no clipboard.
  const copy = isSecureContext && (
    <button type="button" onClick={() => navigator.clipboard.writeText(code).then(() => setCopied(code))}>
      {copied === code ? 'Copied' : 'Copy'}
    </button>
  );
  return (
    <Card title="The same in JavaScript" aside={copy}>
      <pre>{code}</pre>
    </Card>
  );
}

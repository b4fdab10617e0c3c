import { useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import type { OpenModel } from '../ui/model.ts';
import type { Settings } from './settings.ts';

/** Plain data as people write it in JavaScript. */
function literal(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literal).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const keyOf = (key: string) => (/^[a-z]\w*$/i.test(key) ? key : JSON.stringify(key));
  const entries = Object.entries(value).map(([key, item]) => `${keyOf(key)}: ${literal(item)}`);
  return entries.length > 0 ? `{ ${entries.join(', ')} }` : '{}';
}

function snippetOf({ name, options: { inputs } }: OpenModel, settings: Settings): string {
  const options = Object.entries({ ...settings, inputs }).filter(([, value]) => value !== undefined);
  return [
    'import { convert } from "lowtorch";',
    '',
    '// A URL, a File or bytes. In Node, also a path.',
    `const { onnx, report } = await convert(${literal(name)}, {`,
    ...options.map(([key, value]) => `  ${key}: ${literal(value)},`),
    '});',
  ].join('\n');
}

export function Snippet({ model, settings }: { model: OpenModel; settings: Settings }) {
  const code = snippetOf(model, settings);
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

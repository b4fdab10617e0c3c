import type { ModelInfo } from 'lowtorch';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { counted } from '../ui/counts.ts';

/** A longer text, such as a list of labels, starts folded. */
const MAX_UNFOLDED = 240;

function entriesOf({ onnx, metadata }: ModelInfo): [key: string, text: string][] {
  const imports = onnx?.imports.map(({ domain, version }) => `${domain || 'ai.onnx'} ${version}`) ?? [];
  const header = {
    Description: onnx?.description ?? '',
    'Operator sets': onnx?.imports.some(({ domain }) => domain !== '') ? imports.join(', ') : '',
    Functions: onnx?.functions.map(({ name }) => name).join(', ') ?? '',
  };
  return [...Object.entries(header).filter(([, text]) => text), ...Object.entries(metadata)];
}

function Text({ text }: { text: string }) {
  if (text.length <= MAX_UNFOLDED) return <>{text}</>;
  return (
    <details>
      <summary>
        {text.slice(0, 60).replace(/\s+/g, ' ')}… <span class="muted">{counted(text.length, 'character')}</span>
      </summary>
      {text}
    </details>
  );
}

export function Metadata({ info }: { info: ModelInfo }) {
  const entries = entriesOf(info);
  if (entries.length === 0) return null;
  return (
    <Card title="Metadata">
      <Capped items={entries} step={20}>
        {(shown) => (
          <dl class="metadata">
            {shown.map(([key, text], index) => (
              <div key={index}>
                <dt class="muted">{key}</dt>
                <dd>
                  <Text text={text} />
                </dd>
              </div>
            ))}
          </dl>
        )}
      </Capped>
    </Card>
  );
}

import { inspect, type TensorType } from 'lowtorch';
import { useMemo, useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { type Argument, argumentsOf, inputOf } from './arguments.ts';

const TYPES: TensorType[] = [
  'float32',
  'float16',
  'bfloat16',
  'float64',
  'int64',
  'int32',
  'int16',
  'int8',
  'uint8',
  'bool',
];

interface FieldsProps {
  argument: Argument;
  /** Whether the file leaves the type open. */
  isOpen: boolean;
  onChange(argument: Argument): void;
}

function Fields({ argument, isOpen, onChange }: FieldsProps) {
  const { name, kind, text } = argument;
  return (
    <div class="argument">
      <span class="mono">{name}</span>
      {isOpen ? (
        <select
          aria-label={`Type of ${name}`}
          value={kind}
          onChange={({ currentTarget }) => onChange({ ...argument, kind: currentTarget.value as Argument['kind'] })}
        >
          {TYPES.map((type) => (
            <option key={type}>{type}</option>
          ))}
          <option value="value">fixed value</option>
          <option value="none">None</option>
        </select>
      ) : (
        <span class="badge">{kind}</span>
      )}
      <input
        class="mono"
        aria-label={`${kind === 'value' ? 'Value' : 'Shape'} of ${name}`}
        placeholder={{ value: '16000', none: '' }[kind as string] ?? 'batch, 3, 224, 224'}
        disabled={kind === 'none'}
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => onChange({ ...argument, text: currentTarget.value })}
      />
    </div>
  );
}

function advice({ info }: OpenModel): string {
  if (info.format === 'torchscript') return 'Give each argument a type and a shape. A name makes an axis dynamic.';
  if (info.format === 'onnx') {
    if (info.dynamicSizes.length === 0) return 'The file fixes every size.';
    return 'Give a dynamic axis a name of your own, or a number to fix it. The numbers here are fixed by the file.';
  }
  if (info.dynamicSizes.length === 0) return 'The export fixed every size. Export with dynamic_shapes to free some.';
  return 'Give a dynamic axis a name of your own, or a number to fix it. The numbers here were fixed by the export.';
}

/** `original` is the model as its file has it. `onChange` gets it with other inputs, or nothing to go back. */
export function InputEditor({ original, onChange }: { original: OpenModel; onChange(model?: OpenModel): void }) {
  const stated = useMemo(() => argumentsOf(original), [original.info]);
  const [edited, setEdited] = useState<Argument[]>();
  const work = useWork<void>();
  const fields = edited ?? stated;
  const isOpen = original.info.format === 'torchscript';

  function apply(event: Event) {
    event.preventDefault();
    // What was not touched is left to the file, whose formulas would otherwise be taken for names.
    const isStated = (field: Argument, at: number) => original.info.inputs.length > 0 && field === stated[at];
    const options = {
      ...original.options,
      inputs: fields.map((field, at) => (isStated(field, at) ? {} : inputOf(field))),
    };
    work.start(async (controls) => {
      onChange({ ...original, options, info: await inspect(original.source, { ...options, ...controls }) });
    });
  }

  function reset() {
    work.cancel();
    setEdited(undefined);
    onChange();
  }

  return (
    <Card title="Input sizes">
      <p class="muted">{advice(original)}</p>
      <form class="stack" onSubmit={apply}>
        {fields.map((argument, at) => (
          <Fields key={at} argument={argument} isOpen={isOpen} onChange={(next) => setEdited(fields.with(at, next))} />
        ))}
        <div class="row">
          <button type="submit" disabled={!edited}>
            Apply
          </button>
          <button type="button" class="quiet" disabled={!edited} onClick={reset}>
            Reset
          </button>
          {isOpen && original.info.inputs.length === 0 && (
            <>
              <button
                type="button"
                class="quiet"
                onClick={() => setEdited([...fields, { name: `item ${fields.length + 1}`, kind: 'float32', text: '' }])}
              >
                Add an item
              </button>
              <button
                type="button"
                class="quiet"
                disabled={fields.length === 0}
                onClick={() => setEdited(fields.slice(0, -1))}
              >
                Remove the last
              </button>
            </>
          )}
        </div>
      </form>
      <Status work={work} doing="Checking" failed="These inputs do not fit" />
    </Card>
  );
}

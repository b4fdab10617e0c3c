import { Fragment } from 'preact';
import { Card } from '../ui/Card.tsx';
import { lacksInputs, type OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { type Argument, type Kind, withLength, withRow } from './arguments.ts';
import type { InputForm } from './useInputForm.ts';

function labelOf(kind: Kind, { scalar }: Argument): string {
  if (kind === 'none') return 'None';
  if (!scalar) return kind;
  return kind === 'value' ? `fixed ${scalar}` : `${kind}, fed to each run`;
}

function placeholderOf({ kind, kinds, scalar = '', hasDefault }: Argument): string {
  if (kind === 'none' || (scalar && kind !== 'value')) return '';
  if (kinds.includes('none')) return 'Blank for None';
  if (hasDefault) return 'Blank for its default';
  return kind === 'value' ? ({ int: '16000', float: '0.5', bool: 'True' }[scalar] ?? '') : 'batch, 3, 224, 224';
}

function Row({ argument, onChange }: { argument: Argument; onChange(argument: Argument): void }) {
  const { name, kind, kinds, text, scalar } = argument;
  return (
    <div class="argument">
      <span class="mono">{name}</span>
      {kinds.length > 1 ? (
        <select
          aria-label={`Type of ${name}`}
          value={kind}
          onChange={({ currentTarget }) => onChange({ ...argument, kind: currentTarget.value as Kind })}
        >
          {kinds.map((own) => (
            <option key={own} value={own}>
              {labelOf(own, argument)}
            </option>
          ))}
        </select>
      ) : (
        <span class="badge">{labelOf(kind, argument)}</span>
      )}
      <input
        class="mono"
        aria-label={`${scalar ? 'Value' : 'Shape'} of ${name}`}
        placeholder={placeholderOf(argument)}
        disabled={kind === 'none' || (scalar !== undefined && kind !== 'value')}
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

/** `original` is the model as its file has it. */
export function InputEditor({ original, form }: { original: OpenModel; form: InputForm }) {
  const { rows } = form;
  const change = (at: number, next: Argument) => form.edit(withRow(rows, at, next, original.info.format === 'onnx'));
  function submit(event: Event) {
    event.preventDefault();
    form.apply();
  }
  return (
    <Card title="Input sizes">
      <p class="muted">{advice(original)}</p>
      <form class="stack" onSubmit={submit}>
        {rows.map((row, at) => (
          <Fragment key={row.name}>
            <Row argument={row} onChange={(next) => change(at, next)} />
            {row.list !== undefined && rows[at + 1]?.list !== row.list && (
              <div class="row">
                <button type="button" class="quiet" onClick={() => form.edit(withLength(rows, row.list as string, 1))}>
                  Add an item to {row.list}
                </button>
                <button type="button" class="quiet" onClick={() => form.edit(withLength(rows, row.list as string, -1))}>
                  Remove the last<span class="visually-hidden"> of {row.list}</span>
                </button>
              </div>
            )}
          </Fragment>
        ))}
        <div class="row">
          <button
            type="submit"
            class={form.isPending ? 'primary' : undefined}
            disabled={!form.isEdited && !lacksInputs(original)}
          >
            Apply
          </button>
          <button type="button" class="quiet" disabled={!form.isEdited} onClick={form.reset}>
            Reset
          </button>
        </div>
      </form>
      <Status work={form.check} doing="Checking" failed="These inputs do not fit" />
    </Card>
  );
}

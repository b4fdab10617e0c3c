import type { Conversion } from 'lowtorch';
import { Operators } from '../overview/Operators.tsx';
import { Capped } from '../ui/Capped.tsx';
import { Card } from '../ui/Card.tsx';
import { formatShape } from '../ui/format.ts';
import { forPage } from '../ui/messages.ts';
import { lacksInputs, type OpenModel } from '../ui/model.ts';
import { Downloads } from './Downloads.tsx';
import { InputEditor } from './InputEditor.tsx';
import { Opsets } from './Opsets.tsx';
import { Shrink } from './Shrink.tsx';
import { Snippet } from './Snippet.tsx';
import { outputNames, type Settings, withWeights } from './settings.ts';
import { Target } from './Target.tsx';
import type { InputForm } from './useInputForm.ts';
import { Verify } from './Verify.tsx';
import './convert.css';

interface Props {
  /** As its file has it. */
  original: OpenModel;
  /** With the inputs that the user gave. */
  model: OpenModel;
  settings: Settings;
  conversion: Conversion | undefined;
  onSettings(settings: Settings): void;
  form: InputForm;
}

function Result({ model, settings, conversion }: Pick<Props, 'model' | 'settings'> & { conversion: Conversion }) {
  const { warnings, conditions, inputs, outputs, irVersion } = conversion.report;
  const names = outputNames(model, settings);
  const signature = (values: typeof inputs) =>
    values.map(({ name, type, dims }) => `${name}: ${type} ${formatShape(dims)}`).join('\n');
  return (
    <Card title="The ONNX file" aside={<Downloads conversion={conversion} names={names} />}>
      <dl class="report">
        <dt class="muted">Name</dt>
        <dd>{conversion.externalData ? `${names.onnx} and ${names.externalData}. Keep them together.` : names.onnx}</dd>
        <dt class="muted">IR version</dt>
        <dd>{irVersion}</dd>
        <dt class="muted">Inputs</dt>
        <dd class="mono">{signature(inputs)}</dd>
        <dt class="muted">Outputs</dt>
        <dd class="mono">{signature(outputs)}</dd>
        <dt class="muted">Conditions</dt>
        <dd>{conditions.join('\n') || 'None'}</dd>
        <dt class="muted">Warnings</dt>
        <dd>{warnings.length || 'None'}</dd>
      </dl>
      <Capped items={warnings} step={10}>
        {(shown) =>
          shown.map((warning) => (
            <p key={warning} class="notice warn">
              {forPage(warning)}
            </p>
          ))
        }
      </Capped>
    </Card>
  );
}

export function Convert({ original, model, form, settings, conversion, onSettings }: Props) {
  const { opsets } = model.info;
  if (lacksInputs(model)) {
    return (
      <>
        <p class="notice">This file does not say what its inputs are. Fill in Input sizes below, and it converts.</p>
        <InputEditor original={original} form={form} />
      </>
    );
  }
  return (
    <>
      <Target {...{ model, form, settings }} onChange={onSettings} />
      <Opsets opsets={opsets} value={settings.opset} onChange={(opset) => onSettings({ ...settings, opset })} />
      <div class="columns">
        <InputEditor original={original} form={form} />
        <Shrink
          {...{ model, settings, conversion }}
          onChange={(weights) => onSettings(withWeights(settings, weights))}
        />
      </div>
      {conversion && <Result model={model} settings={settings} conversion={conversion} />}
      <div class="columns">
        <Verify model={model} settings={settings} conversion={conversion} />
        {!form.isPending && (
          <Snippet model={model} settings={settings} hasSecondFile={Boolean(conversion?.externalData)} />
        )}
      </div>
      {conversion && <Operators title="Operators after conversion" operators={conversion.report.operators} />}
    </>
  );
}

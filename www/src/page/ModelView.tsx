import { type Conversion, convert, LowtorchError } from 'lowtorch';
import { useLayoutEffect, useState } from 'preact/hooks';
import { Convert } from '../convert/Convert.tsx';
import { Downloads } from '../convert/Downloads.tsx';
import { IntoFolder } from '../convert/IntoFolder.tsx';
import { DEFAULT_SETTINGS, optionsFor, outputNames } from '../convert/settings.ts';
import { GraphView } from '../graph/GraphView.tsx';
import { Overview } from '../overview/Overview.tsx';
import { TryIt } from '../try/TryIt.tsx';
import { formatBytes } from '../ui/format.ts';
import { FORMAT_NAMES, type OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { type ModelFile, useOpenModel } from '../ui/useOpenModel.ts';
import { type Controls, useWork } from '../ui/work.ts';
import { Weights } from '../weights/Weights.tsx';

export type TabName = 'Overview' | 'Graph' | 'Weights' | 'Convert' | 'Try it';

interface Props {
  /** What is shown until the model is open. */
  title: string;
  find(controls: Controls): Promise<ModelFile>;
  tab: TabName;
  onTab(tab: TabName): void;
}

const lacksInputs = ({ info, options }: OpenModel) =>
  info.format === 'torchscript' && !options.inputs && info.inputs.length === 0 && info.graph.inputs.length > 0;

export function ModelView({ title, find, tab, onTab }: Props) {
  const { model: original, opening, open } = useOpenModel(find);
  const [adjusted, setAdjusted] = useState<OpenModel>();
  const [settings, setSettings] = useState(DEFAULT_SETTINGS);
  const converting = useWork<Conversion>();
  const model = adjusted ?? original;
  const lowered = model?.info.opsets.length ? model : undefined;
  const conversion = converting.busy ? undefined : converting.result;

  function startConverting() {
    if (lowered)
      converting.start((controls) => convert(lowered.source, { ...optionsFor(lowered, settings), ...controls }));
  }
  // Not deferred, so that no frame between opening and converting looks finished.
  useLayoutEffect(startConverting, [lowered, settings]);

  const panels = model &&
    original && {
      Overview: <Overview model={model} />,
      ...(model.info.format !== 'checkpoint' && { Graph: <GraphView model={model} opset={settings.opset} /> }),
      Weights: <Weights model={original} />,
      ...(model.info.format !== 'checkpoint' && {
        Convert: (
          <Convert {...{ original, model, settings, conversion }} onSettings={setSettings} onModel={setAdjusted} />
        ),
        'Try it': <TryIt model={model} />,
      }),
    };
  const { error } = converting;
  const asksForInputs =
    lowered && lacksInputs(lowered) && error instanceof LowtorchError && error.code === 'INVALID_INPUT';
  const warnings = conversion?.report.warnings.length ?? 0;
  const pointer = (text: string) =>
    tab !== 'Convert' && (
      <div class="notice warn pointer">
        <span>{text}</span>
        <button type="button" onClick={() => onTab('Convert')}>
          Go to Convert
        </button>
      </div>
    );
  return (
    <>
      <section class="stack" aria-label="Model">
        <div class="row spread title">
          <div>
            <h1>{model?.name ?? title}</h1>
            {model && (
              <p class="muted">
                {FORMAT_NAMES[model.info.format]}, {formatBytes(model.info.size)}
              </p>
            )}
          </div>
          {model && conversion && <Downloads conversion={conversion} names={outputNames(model, settings)} />}
          <Status work={opening} doing="Opening" failed="This file did not open" retry={open} />
          {!asksForInputs && (
            <Status work={converting} doing="Converting" failed="This file did not convert" retry={startConverting} />
          )}
        </div>
        {asksForInputs &&
          pointer('This TorchScript file does not say what its inputs are. Describe them to convert and run it.')}
        {lowered && error instanceof LowtorchError && error.code === 'LIMIT' && (
          <IntoFolder model={lowered} settings={settings} />
        )}
        {warnings > 0 && pointer(`It converted with ${warnings === 1 ? 'a warning' : `${warnings} warnings`}.`)}
      </section>
      {panels && <Tabs<TabName> panels={panels} current={tab in panels ? tab : 'Overview'} onChange={onTab} />}
    </>
  );
}

import { convert, LowtorchError } from 'lowtorch';
import { useContext, useEffect, useMemo, useState } from 'preact/hooks';
import { Convert } from '../convert/Convert.tsx';
import { Downloads } from '../convert/Downloads.tsx';
import { IntoFolder } from '../convert/IntoFolder.tsx';
import { DEFAULT_SETTINGS, optionsFor, outputNames } from '../convert/settings.ts';
import { useInputForm } from '../convert/useInputForm.ts';
import { GraphView } from '../graph/GraphView.tsx';
import { Overview } from '../overview/Overview.tsx';
import { TryIt } from '../try/TryIt.tsx';
import { Arrivals } from '../ui/arrivals.ts';
import type { Given } from '../ui/companions.ts';
import { formatBytes } from '../ui/format.ts';
import { FORMAT_NAMES, lacksInputs } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { isComplete } from '../ui/useOpenModel.ts';
import { useComputed } from '../ui/work.ts';
import { Weights } from '../weights/Weights.tsx';
import { CheckpointNote, Methods, MissingWeights } from './Needs.tsx';
import type { Visit } from './useVisit.ts';
import { useVisited } from './useVisited.ts';

export type TabName = 'Overview' | 'Graph' | 'Weights' | 'Convert' | 'Try it';

interface Props {
  visit: Visit;
  files: Given[];
  tab: TabName;
  onTab(tab: TabName): void;
  onFiles(files: File[]): void;
}

export function ModelView({ visit, files, tab, onTab, onFiles }: Props) {
  const { original, companions, opening, setMethod } = useVisited(visit, files);
  const form = useInputForm(original);
  const [settings, setSettings] = useState(DEFAULT_SETTINGS);
  const sized = form.applied ?? original;
  const model = useMemo(() => sized && { ...sized, companions }, [sized, companions]);

  const isCheckpoint = model?.info.format === 'checkpoint';
  const isRunnable = model !== undefined && !isCheckpoint && isComplete(model);
  const lowered = isRunnable && model.info.opsets.length > 0 ? model : undefined;
  const asksForInputs = lowered !== undefined && lacksInputs(lowered);
  const converting = useComputed(
    lowered && !asksForInputs
      ? (controls) => convert(lowered.source, { ...optionsFor(lowered, settings), ...controls })
      : undefined,
    [sized, settings],
  );
  // While the form says something else than the file was made from, there is no file.
  const conversion = form.isPending || converting.busy ? undefined : converting.result;

  useEffect(() => {
    if (isCheckpoint) onTab('Weights');
  }, [isCheckpoint]);
  const arrival = useContext(Arrivals);
  useEffect(() => {
    if (!isRunnable && !opening.busy) arrival?.settle(arrival.files);
  }, [arrival, isRunnable, opening.busy]);

  const panels = model &&
    original && {
      Overview: <Overview model={model} />,
      ...(!isCheckpoint && { Graph: <GraphView model={model} opset={settings.opset} /> }),
      ...(!model.missing?.length && { Weights: <Weights model={original} /> }),
      ...(isRunnable && {
        Convert: <Convert {...{ original, model, form, settings, conversion }} onSettings={setSettings} />,
        'Try it': <TryIt model={model} onDescribeInputs={() => onTab('Convert')} />,
      }),
    };
  const { error } = converting;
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
            <h1>{model?.name ?? visit.link ?? visit.dropped?.model.file.name}</h1>
            {model && (
              <p class="muted">
                {FORMAT_NAMES[model.info.format]}, {formatBytes(model.info.size)}
              </p>
            )}
          </div>
          {model && conversion && <Downloads conversion={conversion} names={outputNames(model, settings)} />}
          {form.isPending && !asksForInputs && <p class="muted">Apply or reset the input sizes to download.</p>}
          <Status
            work={opening}
            doing="Opening"
            failed="This file did not open"
            retry={opening.retry}
            mayPass={visit.link !== undefined}
          />
          <Status work={converting} doing="Converting" failed="This file did not convert" retry={converting.retry} />
        </div>
        {isCheckpoint && <CheckpointNote />}
        {model?.missing?.length ? <MissingWeights missing={model.missing} onFiles={onFiles} /> : null}
        {model && <Methods model={model} onChange={setMethod} />}
        {asksForInputs &&
          pointer('This TorchScript file does not say what its inputs are. Describe them to convert and run it.')}
        {lowered && !form.isPending && error instanceof LowtorchError && error.code === 'LIMIT' && (
          <IntoFolder model={lowered} settings={settings} />
        )}
        {warnings > 0 && pointer(`It converted with ${warnings === 1 ? 'a warning' : `${warnings} warnings`}.`)}
      </section>
      {panels && <Tabs<TabName> panels={panels} current={tab in panels ? tab : 'Overview'} onChange={onTab} />}
    </>
  );
}

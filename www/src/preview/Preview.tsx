import { GraphView } from '../graph/GraphView.tsx';
import { Overview } from '../overview/Overview.tsx';
import { TryIt } from '../try/TryIt.tsx';
import { modelAt } from '../ui/remote.ts';
import { Status } from '../ui/Status.tsx';
import { Tabs } from '../ui/Tabs.tsx';
import { useOpenModel } from '../ui/useOpenModel.ts';
import type { PreviewTab } from './types.js';

export const TITLES: Record<PreviewTab, string> = { overview: 'Overview', graph: 'Graph', try: 'Try it' };
const TABS = Object.keys(TITLES) as PreviewTab[];
const OPSET = 18;

export function Preview({ src, tab, onTab }: { src: string; tab: PreviewTab; onTab(tab: PreviewTab): void }) {
  const { model, opening } = useOpenModel((controls) => modelAt(src, controls, { byRanges: true }));
  const panels = model && {
    [TITLES.overview]: <Overview model={model} />,
    ...(model.info.format !== 'checkpoint' && {
      [TITLES.graph]: <GraphView model={model} opset={OPSET} />,
      [TITLES.try]: <TryIt model={model} />,
    }),
  };
  return (
    <div class="lowtorch-preview">
      <div class="row preview-title">
        <strong class="preview-name">{model?.name ?? 'Model preview'}</strong>
        <Status work={opening} doing="Opening" failed="This model did not open" retry={opening.retry} mayPass />
      </div>
      {panels && (
        <Tabs<string>
          panels={panels}
          current={TITLES[tab] in panels ? TITLES[tab] : TITLES.overview}
          onChange={(title) => onTab(TABS.find((name) => TITLES[name] === title) ?? tab)}
        />
      )}
    </div>
  );
}
